"""Environments for a GFlowNet: the shipped ones, and one's own from WGSL."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, Unpack

from . import _native
from ._calls import Progress, with_keywords
from .flags import GridFlags, Path

if TYPE_CHECKING:
    import numpy
    from numpy.typing import ArrayLike, NDArray

States: TypeAlias = "NDArray[numpy.uint32]"
Reward: TypeAlias = "Callable[[States], Any]"


class Checked(NamedTuple):
    """How many states keep the rules, and whether those are all that there are."""

    states: int
    exhaustive: bool


class Environment:
    """A way of building objects step by step, and their rewards. `docs/environments.md` says what the WGSL defines.

    A state is a row of `words` unsigned integers. A trajectory has at most `steps` actions, numbered up to `actions`,
    and a state sets `slots` of the network's `features` inputs. The WGSL can read `constants` by their names, and
    `data` as `array<u32>`, in which real numbers are the bits of an `f32`. `move_loops` and `test_loops` are the most
    loop iterations in its functions. `reward` is as for `with_reward`, and `name` is the file's, for messages.
    """

    def __init__(
        self,
        wgsl: str,
        *,
        words: int,
        actions: int,
        steps: int,
        features: int,
        slots: int,
        constants: Mapping[str, int] | None = None,
        data: ArrayLike = (),
        reward: Reward | None = None,
        move_loops: int | None = None,
        test_loops: int | None = None,
        name: str = "environment.wgsl",
    ) -> None:
        import numpy

        table = numpy.ravel(data)
        if table.dtype.kind == "f":
            table = table.astype(numpy.float32).view(numpy.uint32)
        sizes = {"words": words, "actions": actions, "steps": steps, "features": features, "slots": slots}
        loops = {"move_loops": move_loops, "test_loops": test_loops}
        sizes |= {key: most for key, most in loops.items() if most is not None}
        self._native = _native.Environment(name, wgsl, sizes, dict(constants or {}), table.tolist())
        if reward is not None:
            self._native = self.with_reward(reward)._native

    def with_reward(self, reward: Reward) -> Self:
        """The same environment, with a function in place of the WGSL's `log_reward`.

        It takes an array with a row for each final state, and returns their log rewards as an array, a list or a
        tensor. It runs on the job's own thread. A model remembers its answers, so they must not change.
        """
        import numpy

        def as_list(states: States) -> list[float]:
            found = reward(states)
            # A tensor gives a list even if it is on a GPU, or needs a gradient.
            numbers: list[float] = numpy.ravel(found.tolist() if hasattr(found, "tolist") else found).tolist()
            return numbers

        changed = copy.copy(self)
        changed._native = self._native.with_reward(as_list)
        return changed

    @property
    def words(self) -> int:
        """The length of a state."""
        return self._native.words

    def decode(self, states: ArrayLike) -> list[Any]:
        """What each of these final states stands for. Each shipped environment says what that is."""
        return self._native.decode(rows(states))

    def check(self, *, device: str | None = None, progress: bool | None = None) -> Checked:
        """Tests that the rules agree with each other, and raises `RuleError` with a state that breaks one."""
        with Progress(progress) as watch:
            return Checked(*_native.check(self._native, device, watch))


class Smiley(Environment):
    """Faces, which have twice the reward if they smile. One decodes to (smiles, left brow is up, right brow is up)."""

    def __init__(self) -> None:
        self._native = _native.Environment.smiley()


class Hypergrid(Environment):
    """The hypergrid of Bengio and others (2021). A state starts with its cell's coordinates, and decodes to them."""

    @with_keywords("grid")
    def __init__(self, **flags: Unpack[GridFlags]) -> None:
        """The grid of `kepflow hypergrid`."""
        self._native = _native.Environment.hypergrid(dict(flags))


class IndependentSet(Environment):
    """A graph's independent sets, with the reward exp(size). A state decodes to the vertices of its set."""

    def __init__(self, vertices: int, edges: Iterable[tuple[int, int]]) -> None:
        """The vertices are numbered from 1, as in a DIMACS file."""
        self._native = _native.Environment.independent_set(vertices, list(edges))

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads a graph as `kepflow mis` does."""
        environment = cls.__new__(cls)
        environment._native = _native.Environment.read_independent_set(path)
        return environment


class BayesianNetwork(Environment):
    """The posterior over a Bayesian network's structures. A state decodes to its edges, each as (parent, child)."""

    def __init__(self, data: ArrayLike) -> None:
        """`data` has a column for each variable, and gives the BGe score."""
        self._native = _native.Environment.bayesian_network(rows(data))


def rows(table: ArrayLike) -> list[Any]:
    import numpy

    listed: list[Any] = numpy.asarray(table).tolist()
    return listed
