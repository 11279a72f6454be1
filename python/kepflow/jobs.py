"""The jobs of kidney exchange. A pool may be a `Pool`, a path, a DataFrame or a kep_solver `Instance`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack, overload

from . import _native
from ._calls import call, with_keywords
from .flags import (
    CompareFlags,
    CrossmatchFlags,
    DrawFlags,
    ExplainFlags,
    GenerateFlags,
    LotteryFlags,
    Path,
    SampleFlags,
    SimulateFlags,
    SolveFlags,
)
from .pool import Pool, PoolLike, argument, file_or_table
from .results import Comparison, Crossmatch, Draw, Explanation, Lottery, Result, Sample, Solution, Study

if TYPE_CHECKING:
    from pandas import DataFrame


@with_keywords("solve")
def solve(pool: PoolLike, **flags: Unpack[SolveFlags]) -> Solution:
    """Finds one proved optimal plan or, with `all=True`, lists them. It needs no adapter."""
    return Solution(_on_pool("solve", pool, flags))


@with_keywords("sample")
def sample(pool: PoolLike, **flags: Unpack[SampleFlags]) -> Sample:
    """Draws from all the optimal plans, and gives each recipient's chance. It works without an adapter too."""
    return Sample(_on_pool("sample", pool, flags))


@with_keywords("lottery")
def lottery(pool: PoolLike, **flags: Unpack[LotteryFlags]) -> Lottery:
    """Builds a fair lottery over the optimal plans."""
    return Lottery(_on_pool("lottery", pool, flags))


@with_keywords("explain")
def explain(pool: PoolLike, **flags: Unpack[ExplainFlags]) -> Explanation:
    """Says why a recipient is never matched, and what matching them would cost."""
    return Explanation(_on_pool("explain", pool, flags))


@with_keywords("draw")
def draw(lottery: Lottery | Path, seed: str | int, **flags: Unpack[DrawFlags]) -> Draw:
    """Picks one plan of a lottery, or of a saved one, the same on any machine."""
    return Draw(call("draw", [_saved(lottery)], {"seed": seed, **flags}))


@with_keywords("crossmatch")
def crossmatch(donors: DataFrame | Path, recipients: DataFrame | Path, **flags: Unpack[CrossmatchFlags]) -> Crossmatch:
    """Builds a pool from a laboratory's tables. Every job takes the result as a pool."""
    tables = [file_or_table(donors, "donors"), file_or_table(recipients, "recipients")]
    return Crossmatch(call("crossmatch", tables, flags))


@with_keywords("simulate")
def simulate(pool: PoolLike | None = None, **flags: Unpack[SimulateFlags]) -> Study:
    """Follows a programme over many match runs, under several policies. With no pool, the arrivals are generated."""
    shards = flags.get("merge")
    if isinstance(shards, Iterable) and not isinstance(shards, str):
        keywords = {**flags, "merge": [_saved(shard) for shard in shards]}
    else:
        keywords = dict(flags)
    return Study(call("simulate", [] if pool is None else [argument(pool)], keywords))


@with_keywords("compare")
def compare(*pools: PoolLike | list[Pool] | list[Path], **flags: Unpack[CompareFlags]) -> Comparison:
    """Sets the paper's methods side by side, on some pools or a list of them. It needs an adapter."""
    each = [one for given in pools for one in (given if isinstance(given, list | tuple) else [given])]
    return Comparison(call("compare", map(argument, each), flags))


@overload
def generate(*, count: None = None, **flags: Unpack[GenerateFlags]) -> Pool: ...
@overload
def generate(*, count: int, **flags: Unpack[GenerateFlags]) -> list[Pool]: ...
@with_keywords("generate")
def generate(*, count: int | None = None, **flags: Unpack[GenerateFlags]) -> Pool | list[Pool]:
    """Makes a random pool or, given a `count`, a list of them."""
    pools = [Pool(pool) for pool in call("generate", [], {"count": count, **flags}).pools]
    return pools[0] if count is None else pools


def devices() -> DataFrame:
    """The adapters that can run the shaders, best first. It raises `NoAdapterError` if there is none."""
    import pandas

    return pandas.DataFrame(json.loads(call("devices", [], {}).document)["devices"])


def _on_pool(command: str, pool: PoolLike, flags: Mapping[str, Any]) -> _native.Reply:
    return call(command, [argument(pool)], {**flags, "keep": _saved(flags.get("keep"))})


def _saved(source: object) -> object:
    """A result, in place of the file that its `out` would have written."""
    if isinstance(source, Result):
        return _native.File(type(source).__name__, source._saved)
    return source
