"""The types of the keywords, for editors and type checkers. Their meanings, defaults and checks are the command's.

A keyword that is None is left out. A list stands for a flag that is repeated, or for values with commas between.
"""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict

from ._native import Exchange

if TYPE_CHECKING:
    from .results import Draw, Solution, Study

Path: TypeAlias = str | PathLike[str]
Level: TypeAlias = str | Callable[[Exchange], float | None]


class Common(TypedDict, total=False):
    progress: bool | None
    verbose: int


class Reading(Common, total=False):
    format: str | None
    column: dict[str, str | None] | Iterable[str] | None
    sheet: str | None
    index_base: Literal[0, 1] | None


class Rules(Reading, total=False):
    max_cycle: int | None
    max_chain: int | Literal["unlimited"] | None
    objective: Level | Sequence[Level] | None
    time_limit: float | None
    seed: int | None


class Question(Rules, total=False):
    require: str | Iterable[str] | None
    exclude: str | Iterable[str] | None
    keep: "Path | Draw | Solution | None"
    failure: float | None
    waiting_list: bool


class Files(Common, total=False):
    csv: Path | None
    report: Path | None


class DrawFlags(Files, total=False):
    out: Path | None


class SolveFlags(Question, DrawFlags, total=False):
    by: str | None
    all: bool
    limit: int | None
    by_recipients: bool


class SampleFlags(Question, Files, total=False):
    by: str | None
    plans: int | None
    precision: float | None
    slack: float | None
    beta: float | None
    distinct: bool
    by_recipients: bool
    method: str | None
    policy: str | None
    model: Path | None
    raw: bool
    device: str | None


class LotteryFlags(Question, DrawFlags, total=False):
    by: str | None
    rule: str | None
    slack: float | None
    precision: float | None
    device: str | None


class ExplainFlags(Question, total=False):
    recipient: str | Iterable[str] | None


class CrossmatchFlags(Common, total=False):
    out: Path | None
    why: tuple[str, str] | Iterable[tuple[str, str]] | None
    partial_typing: bool
    column: dict[str, str | None] | Iterable[str] | None
    sheet: str | Iterable[str] | None


class Demography(Common, total=False):
    model: str | None
    patient_groups: Sequence[float] | None
    donor_groups: Sequence[float] | None
    altruist_groups: Sequence[float] | None
    pra_shares: Sequence[float] | None
    crossmatch: Sequence[float] | None
    female: float | None
    spouse: float | None
    donor_counts: Sequence[float] | None
    rule: str | None


class GenerateFlags(Demography, total=False):
    pairs: int | None
    altruists: int | None
    poisson: bool
    ages: bool
    scores: bool
    out: Path | None
    seed: int | None


class SimulateFlags(Rules, Demography, total=False):
    replay: bool
    rounds: int | None
    arrivals: float | None
    altruists: float | None
    departure: float | None
    failure: float | None
    no_recourse: bool
    to_first_failure: bool
    bridge_donors: bool
    policies: str | Iterable[str] | None
    replicates: int | None
    shard: str | None
    merge: "Iterable[Path | Study] | None"
    out: Path | None
    csv: Path | None
    device: str | None


class CompareFlags(Rules, total=False):
    methods: str | Iterable[str] | None
    plans: int | None
    embedding: str | None
    weights: str | None
    order: Literal[1, 2] | None
    model: Path | Iterable[Path] | None
    plot: Path | None
    device: str | None


class GridFlags(TypedDict, total=False):
    dims: int
    side: int
    r0: float
    r1: float
    r2: float
    reward: str


class ModelFlags(Common, total=False):
    resume: Path | None
    device: str | None
    loss: str | None
    plain: bool
    forward_looking: bool
    log_z: str | None
    lambda_: float | None
    flow_epsilon: float | None
    backward: str | None
    layers: int | None
    width: int | None
    batch: int | None
    schedule: int | None
    learning_rate: float | None
    log_z_rate: float | None
    epsilon: float | None
    temperature: float | None
    reward_temperature: float | None
    heat: float | None
    auto_heat: bool | None
    centre: bool | None
    clip: float | None
    replay: int | None
    seed: int | None
