"""What every call shares: its progress, its warnings and its help."""

import inspect
import shutil
import sys
import textwrap
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeVar

from . import _native
from .errors import KepflowWarning, NotFinalWarning

Function = TypeVar("Function", bound=Callable[..., Any])

# A job that is over within so many seconds shows no progress.
QUIET_SECONDS = 0.5
HELP_WIDTH = 110


class Progress:
    """A line on standard error, which is cleared at the end. By default it shows in a terminal and in a notebook."""

    def __init__(self, shown: bool | None) -> None:
        self._shown = shown
        self._start = time.monotonic()
        self._width = 0

    def __call__(self, text: str) -> None:
        seconds = time.monotonic() - self._start
        if seconds < QUIET_SECONDS or sys.stderr is None:
            return
        if self._shown is None:
            self._shown = "ipykernel" in sys.modules or sys.stderr.isatty()
        if self._shown:
            self._write(f"{seconds:3.0f}s {text}"[: shutil.get_terminal_size().columns - 1])

    def _write(self, line: str) -> None:
        print("\r" + line.ljust(self._width), end="" if line else "\r", file=sys.stderr, flush=True)
        self._width = len(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._write("")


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
