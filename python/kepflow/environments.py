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

    `can_undo` and `undo` may have fewer `backward_actions` of their own. To condition the policy on a vector, give as
    `conditions` its size and a function that draws one with a NumPy generator. It is then the last words of each
    state, as `states[:, -size:].view(numpy.float32)`.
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
        conditions: tuple[int, Callable[[numpy.random.Generator], ArrayLike]] | None = None,
        backward_actions: int | None = None,
        move_loops: int | None = None,
        test_loops: int | None = None,
        name: str = "environment.wgsl",
    ) -> None:
        import numpy

        table = numpy.ravel(data)
        if table.dtype.kind == "f":
            table = table.astype(numpy.float32).view(numpy.uint32)
        sizes = {"words": words, "actions": actions, "steps": steps, "features": features, "slots": slots}
        optional = {"backward_actions": backward_actions, "move_loops": move_loops, "test_loops": test_loops}
        sizes |= {key: size for key, size in optional.items() if size is not None}
        seeded: tuple[int, Callable[[int], list[float]]] | None = None
        if conditions is not None:
            size, draw = conditions
            seeded = (size, lambda seed: flat(draw(numpy.random.default_rng(seed))))
        self._native = _native.Environment(name, wgsl, sizes, dict(constants or {}), table.tolist(), seeded)
        if reward is not None:
            self._native = self.with_reward(reward)._native

    def with_reward(self, reward: Reward) -> Self:
        """The same environment, with a function in place of the WGSL's `log_reward`.

        It takes an array with a row for each final state, and returns their log rewards as an array, a list or a
        tensor. It runs on the job's own thread. A model remembers its answers, so they must not change.
        """
        changed = copy.copy(self)
        changed._native = self._native.with_reward(lambda states: flat(reward(states)))
        return changed

    @property
    def words(self) -> int:
        """The length of a state, with its condition if it has one."""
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


class BitSequence(Environment):
    """Strings of bits, with the reward exp(-beta x the distance to the nearest mode). A state decodes to its bits."""

    def __init__(self, bits: int, token_bits: int, modes: int, *, beta: float = 1, seed: int = 0) -> None:
        """A string is built `token_bits` at a time. The usual benchmark has 120 bits and 60 random modes."""
        self._strings = _native.BitSequence(bits, token_bits, modes, beta, seed)
        self._native = self._strings.environment()

    @property
    def modes(self) -> States:
        """The final state of each mode."""
        return self._strings.modes()

    def test_set(self, seed: int = 0) -> States:
        """Each mode with 0, 1, 2 and so on of its bits flipped at random."""
        return self._strings.test_set(seed)


def flat(numbers: Any) -> list[float]:
    import numpy

    # A tensor gives a list even if it is on a GPU, or needs a gradient.
    listed: list[float] = numpy.ravel(numbers.tolist() if hasattr(numbers, "tolist") else numbers).tolist()
    return listed


def rows(table: ArrayLike) -> list[Any]:
    import numpy

    listed: list[Any] = numpy.atleast_2d(table).tolist()
    return listed
