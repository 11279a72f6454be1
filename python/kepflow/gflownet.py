"""GFlowNets, which learn to build each object with a probability in proportion to its reward. They need an adapter.

model = GFlowNet(Hypergrid(side=16), loss="tb", width=64)
model.fit(until=0.05)
states, log_rewards = model.sample(1000)
"""

from __future__ import annotations

import html
import itertools
import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, Unpack

from . import _native
from ._calls import Progress, with_keywords
from .environments import (
    BayesianNetwork,
    BitSequence,
    Checked,
    Environment,
    Hypergrid,
    IndependentSet,
    Smiley,
    States,
    flat,
    rows,
)
from .errors import KepflowWarning
from .flags import ModelFlags, Path
from .results import Estimate

if TYPE_CHECKING:
    import numpy
    from numpy.typing import ArrayLike, NDArray
    from pandas import DataFrame

__all__ = [
    "Batch", "BayesianNetwork", "BitSequence", "Checked", "Correlation", "CustomLoss", "Environment", "Evaluation",
    "Fit", "GFlowNet", "Hypergrid", "IndependentSet", "LogZEstimate", "Objects", "Smiley", "States",
]  # fmt: skip

T = TypeVar("T")


class Objects(NamedTuple):
    """Final states, a row each, and their log rewards."""

    states: States
    log_rewards: NDArray[numpy.float64]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A policy beside its target, exactly. `target` and `learned` are the probabilities of each of `states`."""

    total_variation: float
    jensen_shannon: float
    log_z: float
    modes: int
    modes_found: int
    states: States = field(repr=False)
    target: NDArray[numpy.float64] = field(repr=False)
    learned: NDArray[numpy.float64] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Fit:
    """A run's `curve`, with a row for each step, its last `evaluation`, and any sign that it has `not_learned`."""

    curve: DataFrame = field(repr=False)
    evaluation: Evaluation | None
    not_learned: str | None

    def _repr_html_(self) -> str:
        return f"<p><code>{html.escape(repr(self))}</code></p>{self.curve.to_html(max_rows=10)}"


@dataclass(frozen=True, eq=False)
class Batch:
    """What one step learned from. The policy drew the first `drawn` of the states, and the rest were replayed."""

    metrics: dict[str, float]
    states: States = field(repr=False)
    log_rewards: NDArray[numpy.float64] = field(repr=False)
    losses: NDArray[numpy.float64] = field(repr=False)
    drawn: int


class LogZEstimate(NamedTuple):
    """What the policy's draws say of log Z: the ELBO, the importance-sampling estimate and the draws' worth."""

    lower_bound: Estimate
    importance: Estimate
    effective_share: float


class Correlation(NamedTuple):
    """That of log rewards and log-probabilities."""

    pearson: float
    spearman: float


@dataclass(frozen=True)
class CustomLoss:
    """A loss of one's own: WGSL that defines `trajectory_loss`, and reads `parameter` as `args.parameter`."""

    wgsl: str = field(repr=False)
    parameter: float = 0
    name: str = "loss.wgsl"

    def check(self, *, device: str | None = None) -> None:
        """Compares its gradients with finite differences, and raises `ShaderError` at a wrong one."""
        _native.check_loss((self.name, self.wgsl, self.parameter), device, Progress(False))


class GFlowNet:
    """A policy for an environment, with its loss and optimiser. After Ctrl-C or a reward's exception, it can go on."""

    @with_keywords("gflownet")
    def __init__(
        self, environment: Environment, *, custom_loss: CustomLoss | None = None, **flags: Unpack[ModelFlags]
    ) -> None:
        """An untrained model, with the environment's settings as the keywords change them, or one to `resume`."""
        keywords = dict(flags)
        self.environment = environment
        self._progress = flags.get("progress")
        keywords.pop("progress", None)
        loss = custom_loss and (custom_loss.name, custom_loss.wgsl, custom_loss.parameter)
        self._native = self._run(_native.Model, environment._native, loss, keywords)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings in force."""
        return dict(self._status()["settings"])

    @property
    def steps(self) -> int:
        """The steps taken so far."""
        return int(self._status()["steps"])

    @property
    def trajectories(self) -> int:
        """The trajectories in those steps."""
        return int(self._status()["trajectories"])

    @property
    def log_z(self) -> float:
        """The model's log Z at its last step."""
        return float(self._status()["log_z"])

    def fit(
        self,
        trajectories: int | None = None,
        *,
        until: float | None = None,
        evaluate: bool = False,
        evaluate_every: int | None = None,
        out: Path | None = None,
    ) -> Fit:
        """Trains to the end of the schedule, or until it has trained on so many `trajectories` in all.

        With `evaluate`, the policy is evaluated exactly on the way and at the end. `evaluate_every` gives the
        trajectories between evaluations, and `until` a total variation to stop at; either implies `evaluate`. A
        checkpoint is written to `out` every minute, and when the run ends or is interrupted.
        """
        goal = (trajectories, evaluate or until is not None or evaluate_every is not None, evaluate_every, until)
        curve, evaluation, not_learned = self._run(self._native.fit, goal, out)
        if not_learned:
            warnings.warn(not_learned, KepflowWarning, stacklevel=2)
        return Fit(_table(curve), Evaluation(**evaluation) if evaluation else None, not_learned)

    def train(self, steps: int) -> DataFrame:
        """Takes so many more steps, and gives a row for each: its `loss`, `log_z`, `log_reward` and `length`."""
        return _table(self._run(self._native.train, steps, None))

    def train_on(self, states: ArrayLike, share: float, steps: int) -> DataFrame:
        """Like `train`, but this `share` of each batch retraces objects picked from these final states."""
        return _table(self._run(self._native.train, steps, (rows(states), share)))

    def batches(self, steps: int | None = None) -> Iterator[Batch]:
        """Takes a step for each batch that is asked for, up to `steps`. The model may be used between them."""
        for _ in itertools.count() if steps is None else range(steps):
            metrics, (states, log_rewards), losses, drawn = self._run(self._native.step)
            yield Batch(json.loads(metrics), states, log_rewards, losses, drawn)

    def sample(self, count: int, seed: int = 0) -> Objects:
        """Draws objects from the policy. The same seed gives the same draws, and training is not disturbed."""
        return Objects(*self._run(self._native.sample, count, seed))

    def log_probabilities(self, states: ArrayLike) -> NDArray[numpy.float64]:
        """The exact log-probability that the policy builds each of these final states."""
        return self._run(self._native.log_probabilities, rows(states))

    def log_rewards(self, states: ArrayLike) -> NDArray[numpy.float64]:
        """The log reward of each of these final states."""
        return self._run(self._native.log_rewards, rows(states))

    def estimate_log_probabilities(self, states: ArrayLike, trajectories: int, seed: int = 0) -> DataFrame:
        """Each log-probability's `value` and `stderr`, from so many backward walks. It works at any size."""
        import pandas

        found = self._run(self._native.estimate_log_probabilities, rows(states), trajectories, seed)
        return pandas.DataFrame(found, columns=list(Estimate._fields))

    def estimate_log_z(self, draws: int, seed: int = 0) -> LogZEstimate:
        """The lower bound on log Z and its estimate, from so many of the policy's draws."""
        lower_bound, importance, share = self._run(self._native.estimate_log_z, draws, seed)
        return LogZEstimate(Estimate(*lower_bound), Estimate(*importance), share)

    def log_z_upper_bound(self, states: ArrayLike, seed: int = 0) -> Estimate:
        """The EUBO, which is a bound only if these final states are drawn from the target."""
        return Estimate(*self._run(self._native.log_z_upper_bound, rows(states), seed))

    def correlation(self, states: ArrayLike, trajectories: int, seed: int = 0) -> Correlation:
        """Over a test set, with each log-probability estimated from so many backward walks."""
        return Correlation(*self._run(self._native.correlation, rows(states), trajectories, seed))

    def set_condition(self, condition: ArrayLike) -> None:
        """Sets the condition under which a conditional policy samples and is evaluated. Training draws its own."""
        self._run(self._native.set_condition, flat(condition))

    def predicted_log_z(self) -> float:
        """The network's log Z, under the condition that is set."""
        return self._run(self._native.predicted_log_z)

    def evaluate(self) -> Evaluation:
        """The policy's exact distribution beside the target. It raises `LimitError` if there are too many states."""
        return Evaluation(**self._run(self._native.evaluate))

    def save(self, path: Path) -> None:
        """Writes a checkpoint, which `resume` and the command's `--resume` take."""
        self._run(self._native.save, path)

    def __repr__(self) -> str:
        return f"<GFlowNet on {type(self.environment).__name__}: {self.steps} steps, log Z {self.log_z:.4f}>"

    def _status(self) -> Any:
        return json.loads(self._run(self._native.status))

    def _run(self, method: Callable[..., T], *arguments: object) -> T:
        with Progress(self._progress) as watch:
            return method(*arguments, watch)


def _table(records: str) -> DataFrame:
    import pandas

    return pandas.DataFrame(json.loads(records))
