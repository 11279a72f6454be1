"""What every call shares: its progress, its warnings and its help."""

import inspect
import sys
import textwrap
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

from . import _native
from .errors import KepflowWarning, NotFinalWarning

if TYPE_CHECKING:
    from tqdm import tqdm

Function = TypeVar("Function", bound=Callable[..., Any])

# A job that is over within so many seconds shows no progress.
QUIET_SECONDS = 0.5
HELP_WIDTH = 110


class Progress:
    """A line on standard error, which is cleared at the end. By default it shows in a terminal and in a notebook."""

    def __init__(self, shown: bool | None) -> None:
        self._shown = shown
        self._start = time.monotonic()
        self._line: tqdm[NoReturn] | None = None

    def __call__(self, text: str) -> None:
        seconds = time.monotonic() - self._start
        if seconds < QUIET_SECONDS or self._shown is False:
            return
        if self._line is None:
            from tqdm import tqdm

            # Given None, tqdm shows itself only on a terminal.
            disable = False if self._shown or "ipykernel" in sys.modules else None
            self._line = tqdm(bar_format="{desc}", leave=False, disable=disable, dynamic_ncols=True)
        self._line.set_description_str(f"{seconds:3.0f}s {text}", refresh=False)
        self._line.update()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._line is not None:
            self._line.close()


def call(command: str, inputs: Iterable[object], keywords: Mapping[str, Any]) -> _native.Reply:
    """Runs a command."""
    keywords = dict(keywords)
    with Progress(keywords.pop("progress", None)) as progress:
        reply = _native.call(command, list(inputs), keywords, progress)
    warn(reply)
    return reply


def warn(reply: _native.Reply) -> None:
    for note in reply.notes:
        warnings.warn(note, KepflowWarning, stacklevel=_levels_to_user())
    if reply.unfinished:
        warnings.warn(reply.unfinished, NotFinalWarning, stacklevel=_levels_to_user())


def _levels_to_user() -> int:
    frame, levels = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, levels = frame.f_back, levels + 1
    return levels


def with_keywords(command: str) -> Callable[[Function], Function]:
    """Adds a command's help for its flags to a function's docstring."""

    def document(function: Function) -> Function:
        lines = [inspect.getdoc(function) or "", "", "Keywords:"]
        for name, text in _native.keywords(command):
            lines += textwrap.wrap(f"{name}: {text}", HELP_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8)
        function.__doc__ = "\n".join(lines)
        return function

    return document
