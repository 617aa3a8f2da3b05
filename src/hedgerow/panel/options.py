"""What the caller says about a table, together with what an earlier schema remembers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hedgerow import checks
from hedgerow.files.loaded import Reading
from hedgerow.panel.columns import NAMED_ROLES, Columns, Roles, as_names
from hedgerow.panel.schema import Schema
from hedgerow.panel.times import Timekeeper

_KNOWN = {*NAMED_ROLES, "experts", "by", "outcomes", "unit", "dayfirst", "sheet", "decimal", "encoding"}
_KNOWN |= {"issued", "bounds"}


@dataclass(frozen=True)
class Options:
    """The arguments of `read`, sorted by what they are for.

    Attributes:
        columns: The roles of columns whose names do not say.
        named: Those of them that a schema remembers.
        files: How to open files.
        unit: The unit of horizons, such as "month" or "15 minutes". Inferred if None.
        dayfirst: Whether 01/02/2024 is in February. Needed only if no date settles it.
        issued: How often forecasts without an origin are issued. Inferred if None.
        bounds: The percentage that an interval covers, where its columns do not say.
    """

    columns: Columns
    named: Roles
    files: Reading
    unit: str | int | None
    dayfirst: bool | None
    earlier: Schema | None
    issued: str | int | None = None
    bounds: float | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any], earlier: Schema | None = None) -> "Options":
        """From `combine`'s keywords for reading, and `by`."""
        for name in sorted(given.keys() - _KNOWN)[:1]:
            raise TypeError(f"unexpected keyword argument {name!r}")
        remembered = earlier.named if earlier else {}
        named = remembered | {role: names for role in NAMED_ROLES if (names := as_names(given.get(role)))}
        columns = Columns(
            named | {role: as_names(given.get(role)) for role in ("experts", "by")},
            optional=[role for role, names in remembered.items() if named[role] == names],
            familiar=earlier.experts if earlier else [],
            left_out=earlier.left_out if earlier else [],
        )
        files = Reading(None, given.get("sheet"), given.get("decimal"), given.get("encoding"), columns.is_id)
        unit, dayfirst, issued = map(given.get, ("unit", "dayfirst", "issued"))
        bounds = earlier.bounds if earlier else None
        if given.get("bounds") is not None:
            bounds = checks.number("bounds", given["bounds"], 1, 100, "[)")
        return cls(columns, named, files, unit, dayfirst, earlier, issued, bounds)

    def keeper(self) -> Timekeeper:
        """A fresh reader of times."""
        return Timekeeper(self.earlier.clock if self.earlier else None, self.unit, self.dayfirst)
