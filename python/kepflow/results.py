"""Results. Each field of the command's JSON is an attribute, and its lists are DataFrames, made when first used."""

from __future__ import annotations

import html
import json
import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from . import _native
from ._calls import Progress
from .pool import Pool

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray
    from pandas import DataFrame

ROWS_SHOWN = 20


class Estimate(NamedTuple):
    """A value with its standard error."""

    value: float
    stderr: float


class Result:
    """What a job gives. It is final only if its `outcome` is "done"."""

    outcome: Literal["done", "time-limit", "interrupted", "inconclusive"]
    settings: dict[str, Any]
    sha256: str | None
    version: str

    # The fields that sum the result up, and the table that is shown under them.
    _summary: ClassVar[tuple[str, ...]] = ()
    _table: ClassVar[str]
    # The fields that the JSON leaves out where they do not apply.
    _optional: ClassVar[tuple[str, ...]] = ()

    def __init__(self, reply: _native.Reply) -> None:
        self._reply = reply

    @cached_property
    def document(self) -> dict[str, Any]:
        """What `--json` prints, but for the plans of `sample`, all but the first of `solve`, and any `fallbacks`."""
        document: dict[str, Any] = json.loads(self._reply.document)
        return document

    @cached_property
    def _saved(self) -> str:
        with Progress(None) as watch:
            return self._reply.saved(watch)

    @property
    def notes(self) -> list[str]:
        """What the job warned of."""
        return self._reply.notes

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_") and (name in self.document or name in self._optional):
                return self.document.get(name)
            raise AttributeError(f"this {type(self).__name__} has no {name!r}")

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self.document, *self._optional}

    def _frame(self, field: str) -> DataFrame:
        import pandas

        return pandas.DataFrame(self.document.get(field, []))

    def _facts(self) -> dict[str, str]:
        facts = {name: getattr(self, name, None) for name in ("outcome", *self._summary)}
        return {name: repr(value) for name, value in facts.items() if value is not None}

    def _shown(self) -> DataFrame:
        table: DataFrame = getattr(self, self._table)
        return table

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={text}' for name, text in self._facts().items())})"

    def _repr_html_(self) -> str:
        facts = "; ".join(f"{name} <code>{html.escape(text)}</code>" for name, text in self._facts().items())
        warning = f"<p><b>Not final:</b> {html.escape(why)}</p>" if (why := self._reply.unfinished) else ""
        return f"<p><b>{type(self).__name__}:</b> {facts}</p>{warning}{self._shown().to_html(max_rows=ROWS_SHOWN)}"


class _Plans(Result):
    """A result with plans, which are numbered from 1."""

    @cached_property
    def plans(self) -> DataFrame:
        """A row for each transplant: `plan`, `exchange`, `kind`, `step`, `donor`, `recipient` and `score`."""
        import pandas

        return pandas.DataFrame(
            _transplants(self._reply.columns(0, self._reply.plan_count), pandas.Categorical.from_codes)
        )

    @cached_property
    def values(self) -> NDArray[numpy.float64]:
        """A row for each plan, with its value at each level of the objective."""
        count = self._reply.plan_count
        return self._reply.values().reshape(count, -1 if count else 0)


class _OnePlan(_Plans):
    @cached_property
    def plan(self) -> DataFrame:
        """The theatre list of the first plan: `exchange`, `kind`, `step`, `donor`, `recipient` and `score`."""
        import pandas

        columns = _transplants(self._reply.columns(0, 1), lambda codes, names: [names[code] for code in codes.tolist()])
        del columns["plan"]
        return pandas.DataFrame(columns)

    @property
    def waiting_list_donors(self) -> list[str]:
        """The donors whom that plan leaves: one at each chain's end, and the unused altruists."""
        return (self._reply.details(0) or ([], None))[0]

    @property
    def expected_transplants(self) -> float | None:
        """How many of its transplants are expected to go ahead, if any chance of failure is known."""
        return (self._reply.details(0) or ([], None))[1]


class _Optimal(_Plans):
    optimum: float
    optima: list[float]
    proved: bool
    bound: float | None
    bound_level: int | None
    gap: float | None

    _optional: ClassVar[tuple[str, ...]] = ("bound", "bound_level", "gap")

    @cached_property
    def pool(self) -> Pool:
        """The pool that the plans are of, after any exclusions."""
        return Pool(self._reply.pools[0])

    @cached_property
    def donors(self) -> NDArray[numpy.int32]:
        """A row for each plan and a column for each of `pool.recipients`: their donor's row in `pool.donors`, or -1."""
        import numpy

        columns = self._reply.columns(0, self._reply.plan_count)
        donors = numpy.full((self._reply.plan_count, len(columns["recipients"])), -1, numpy.int32)
        donors[columns["plan"] - 1, columns["recipient"]] = columns["donor"]
        return donors

    @cached_property
    def matched(self) -> NDArray[numpy.bool_]:
        """A row for each plan and a column for each of `pool.recipients`: whether they are matched."""
        return self.donors >= 0

    @cached_property
    def groups(self) -> DataFrame:
        """With `by`: the `name`, `recipients` and `transplants` of each value of that attribute."""
        return self._frame("groups")


class _Chances(_Optimal):
    _table = "chances"

    @cached_property
    def chances(self) -> DataFrame:
        """A row for each recipient: `recipient`, `chance`, `stderr` and `status`."""
        return self._frame("chances")


class Solution(_OnePlan, _Optimal):
    """What `solve` found: `plan` or, with `all=True`, `plans`."""

    complete: bool | None

    _optional = (*_Optimal._optional, "complete")
    _summary = ("optimum", "proved", "bound", "complete", "expected_transplants")
    _table = "plan"


class Sample(_Chances):
    """What `sample` found: `chances`, and draws as `plans`, `matched` and `donors`. With `raw`, only draws."""

    method: Literal["exact", "flow", "tempering"] | None
    converged: bool
    drawn: bool
    exhausted: bool
    diagnostics: dict[str, Any]

    _summary = ("optimum", "proved", "bound", "method", "log_z")

    @property
    def log_z(self) -> Estimate | None:
        """The natural log of the target's normaliser: of the number of plans, for the uniform targets."""
        found = self.document.get("log_z")
        return Estimate(found["value"], found["stderr"]) if isinstance(found, dict) else found

    def _shown(self) -> DataFrame:
        return self.chances if "chances" in self.document else self.plans


class Lottery(_Chances):
    """What `lottery` built: `chances`, and `plans` with their `probabilities`. `draw` picks one."""

    least_chance: float
    expected_value: float

    _summary = ("optimum", "proved", "bound", "least_chance", "expected_value")

    @cached_property
    def probabilities(self) -> NDArray[numpy.float64]:
        """Each plan's probability, likeliest first."""
        import numpy

        return numpy.array([plan["probability"] for plan in self.document["plans"]], numpy.float64)


class Draw(_OnePlan):
    """The `plan` that `draw` picked, with its `number` in the lottery and each step for an auditor."""

    number: int
    seed_sha256: str
    ticket: int
    tickets: int
    proved: bool

    _summary = ("number", "probability", "ticket", "sha256")
    _table = "plan"

    @property
    def probability(self) -> float:
        """The plan's probability in the lottery."""
        return float(self.document["plan"]["probability"])


class Explanation(Result):
    """What `explain` found."""

    optima: list[float]

    _summary = ("optima",)
    _table = "recipients"

    @cached_property
    def recipients(self) -> DataFrame:
        """A row for each: `recipient`, `status` and, if that is "never", the `reason` and the `cost` at each level."""
        table = self._frame("recipients")
        return table.reindex(columns=table.columns.union(["recipient", "status", "reason", "cost"], sort=False))


class Crossmatch(Pool):
    """The pool that `crossmatch` built."""

    def __init__(self, reply: _native.Reply) -> None:
        super().__init__(reply.pools[0])
        self._reply = reply

    @property
    def why(self) -> DataFrame:
        """A row for each pair that `why` asked about: `donor`, `recipient` and the `obstacles` between them."""
        import pandas

        return pandas.DataFrame(json.loads(self._reply.document)["why"], columns=["donor", "recipient", "obstacles"])


class Study(Result):
    """What `simulate` found. `simulate(merge=[...])` joins the studies of several shards."""

    converged: bool
    shard: list[int] | None

    _summary = ("shard",)
    _table = "outcomes"

    @cached_property
    def outcomes(self) -> DataFrame:
        """A row for each group and policy. A figure is a mean, and `_low` and `_high` are its 95% interval."""
        import pandas

        rows = []
        for outcomes in self.document["outcomes"]:
            row: dict[str, Any] = {}
            for name, field in outcomes.items():
                if isinstance(field, str):
                    row[name] = field
                    continue
                for part, suffix in [("mean", ""), ("low", "_low"), ("high", "_high")]:
                    figure = field and field.get(part)
                    row[name + suffix] = math.nan if figure is None else figure
            rows.append(row)
        return pandas.DataFrame(rows)

    @cached_property
    def replicates(self) -> DataFrame:
        """A row for each `replicate`, `policy` and `group`, with its counts."""
        import pandas

        groups = list(dict.fromkeys(row["group"] for row in self.document["outcomes"]))
        rows = []
        for replicate in self.document["replicates"]:
            for policy, tallies in replicate["tallies"]:
                for group, tally in zip(groups, tallies, strict=True):
                    rows.append({"replicate": replicate["number"], "policy": policy, "group": group, **tally})
        return pandas.DataFrame(rows)


class Comparison(Result):
    """What `compare` found."""

    floor: float
    converged: bool

    _summary = ("floor",)
    _table = "methods"

    @cached_property
    def methods(self) -> DataFrame:
        """A row for each method, with its means over the pools."""
        return self._frame("methods")

    @cached_property
    def pools(self) -> DataFrame:
        """A row for each `pool`, counted from 1, and method."""
        import pandas

        pools = enumerate(self.document["pools"], start=1)
        return pandas.DataFrame({"pool": number, **row} for number, pool in pools for row in pool["methods"])


def _transplants(columns: dict[str, Any], named: Callable[[Any, Any], Any]) -> dict[str, Any]:
    """`named` makes a column of codes and their names."""
    return {
        "plan": columns["plan"].astype("int32"),
        "exchange": columns["exchange"].astype("int32"),
        "kind": named(columns["is_chain"], ["cycle", "chain"]),
        "step": columns["step"].astype("int32"),
        "donor": named(columns["donor"], columns["donors"]),
        "recipient": named(columns["recipient"], columns["recipients"]),
        "score": columns["score"],
    }
