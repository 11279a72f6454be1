"""Pools, from files, DataFrames and kep_solver."""

from __future__ import annotations

import html
import numbers
from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Unpack

from . import _native
from ._calls import call, with_keywords
from .flags import Path, Reading

if TYPE_CHECKING:
    from pandas import DataFrame


class Instance(Protocol):
    """kep_solver's `Instance`."""

    def activeDonors(self) -> Iterable[Any]: ...
    def activeRecipients(self) -> Iterable[Any]: ...


class Pool:
    """Recipients, donors, and who can give to whom. It cannot be changed.

    Make one with `read_pool`, `generate`, `crossmatch`, `Pool.from_dataframe` or `Pool.from_kep_solver`.
    """

    def __init__(self, native: _native.Pool) -> None:
        self._native = native

    @staticmethod
    @with_keywords("read")
    def from_dataframe(frame: DataFrame, **flags: Unpack[Reading]) -> Pool:
        """Reads a table with a spreadsheet's columns, such as `donor`, `paired_recipient`, `recipient` and `score`.

        It is checked as a CSV file would be, so messages count its header as line 1. The index is a column too,
        unless it is only unnamed numbers.
        """
        return Pool(call("read", [table(frame, "DataFrame")], {"format": "csv", **flags}).pools[0])

    @staticmethod
    def from_kep_solver(instance: Instance) -> Pool:
        """Converts a kep_solver `Instance`. People's `property` entries become attributes.

        Like kep_solver, it leaves out those who are not in the pool now, and the transplants that are known to fail.
        """
        from kep_solver.entities import KEPDataValidationException

        def known(person: Any, name: str) -> Any:
            try:
                return getattr(person, name)
            except KEPDataValidationException:
                return None

        def group(person: Any) -> str | None:
            return (found := known(person, "bloodGroup")) and str(found)

        def attributes(person: Any) -> dict[str, Any]:
            return {str(key): value for key, value in person.property.items() if isinstance(value, str | numbers.Real)}

        ids = {recipient.id: str(recipient.id) for recipient in instance.activeRecipients()}
        recipients = [
            (ids[one.id], group(one), known(one, "cPRA"), attributes(one)) for one in instance.activeRecipients()
        ]
        donors = []
        arcs: list[tuple[str, str, float, None]] = []
        for donor in instance.activeDonors():
            name, paired = str(donor.id), None if donor.NDD else str(donor.recipient.id)
            donors.append((name, paired, group(donor), known(donor, "age"), attributes(donor)))
            for gift in donor.transplants():
                if not gift.known_to_fail and (recipient := ids.get(gift.recipient.id)) is not None:
                    arcs.append((name, recipient, gift.weight, None))
        return _from_rows(recipients, donors, arcs)

    @property
    def recipients(self) -> DataFrame:
        """A row for each: `recipient`, `blood_group`, `pra` as a fraction, and the attributes."""
        rows = (((one.id, one.blood_group, one.pra), one.attributes) for one in self._native.recipients())
        return _with_attributes(["recipient", "blood_group", "pra"], rows)

    @property
    def donors(self) -> DataFrame:
        """A row for each: `donor`, `paired_recipient` (none for an altruist), `blood_group`, `age` and attributes."""
        people = self._native.donors()
        rows = (((one.id, one.paired_recipient, one.blood_group, one.age), one.attributes) for one in people)
        return _with_attributes(["donor", "paired_recipient", "blood_group", "age"], rows)

    @property
    def arcs(self) -> DataFrame:
        """A row for each possible gift: `donor`, `recipient`, `score` and the attributes."""
        return _with_attributes(["donor", "recipient", "score"], ((arc[:3], arc[3]) for arc in self._native.arcs()))

    @property
    def notes(self) -> list[str]:
        """What the input holds that is ignored or implausible."""
        return self._native.notes

    @property
    def sha256(self) -> str | None:
        """The SHA-256 of the file or the table that it was read from."""
        return self._native.sha256

    def write(self, path: Path) -> None:
        """Writes the format that the name gives, and warns of what that format cannot hold."""
        call("convert", [self._native, path], {})

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle has the people and the arcs, and nothing of the file."""
        recipients = [(one.id, one.blood_group, one.pra, one.attributes) for one in self._native.recipients()]
        people = self._native.donors()
        donors = [(one.id, one.paired_recipient, one.blood_group, one.age, one.attributes) for one in people]
        return _from_rows, (recipients, donors, self._native.arcs())

    def __repr__(self) -> str:
        return f"<Pool of {self._native.size}>"

    def _repr_html_(self) -> str:
        return f"<p><b>Pool</b> of {html.escape(self._native.size)}</p>{self.recipients.to_html(max_rows=10)}"


PoolLike: TypeAlias = "Pool | Path | DataFrame | Instance"


@with_keywords("read")
def read_pool(path: Path, **flags: Unpack[Reading]) -> Pool:
    """Reads a pool in any of the command's formats, and warns of what in it is ignored or implausible."""
    return Pool(call("read", [path], flags).pools[0])


def argument(pool: PoolLike) -> object:
    """Any kind of pool, as a command's input."""
    if isinstance(pool, Pool):
        return pool._native
    if hasattr(pool, "activeDonors"):
        return Pool.from_kep_solver(pool)._native  # type: ignore[arg-type]
    return file_or_table(pool, "DataFrame")


def file_or_table(source: Any, name: str) -> object:
    return source if isinstance(source, str | PathLike) else table(source, name)


def table(frame: DataFrame, name: str) -> _native.File:
    """A DataFrame as a CSV file in memory."""
    import pandas

    if not isinstance(frame, pandas.DataFrame):
        raise TypeError(f"expected a pandas DataFrame or a path, not {type(frame).__name__}")
    index = frame.index
    only_counts = index.name is None and pandas.api.types.is_integer_dtype(index)
    repeats_a_column = any(level in frame.columns for level in index.names)
    return _native.File(name, frame.to_csv(index=not (only_counts or repeats_a_column)))


def _from_rows(recipients: list[Any], donors: list[Any], arcs: list[Any]) -> Pool:
    return Pool(_native.Pool(recipients, donors, arcs))


def _with_attributes(columns: list[str], rows: Iterable[tuple[tuple[Any, ...], dict[str, Any]]]) -> DataFrame:
    import pandas

    rows = list(rows)
    fixed = pandas.DataFrame([cells for cells, _ in rows], columns=columns)
    more = pandas.DataFrame([attributes for _, attributes in rows])
    return fixed.join(more.rename(columns={name: f"{name}_attribute" for name in columns}))
