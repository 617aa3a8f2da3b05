"""Everything that is guessed about a table, as one value."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

import polars as pl

from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import NAMED_ROLES, Roles, fold
from hedgerow.panel.panel import Kind

Layout = Literal["wide", "long", "outcomes", "hubverse"]


@dataclass(frozen=True)
class Header:
    """What the columns of one table hold.

    Attributes:
        roles: For each role ("outcome", "time", "series", "ignored", ...), its columns. In a long table,
            "experts" has the experts' names.
        classes: The classes that the outcome column may name. None if it holds numbers or indicators.
    """

    roles: Roles = field(default_factory=dict)
    classes: list[str] | None = None


@dataclass(frozen=True)
class Schema:
    """How to read a table. The attributes before `layout` carry over from one table to the next.

    Attributes:
        clock: What times mean.
        named: The columns that the user named, by role. Experts are left out, since they come and go.
        experts: Every expert so far, in the spelling in which each was first met.
        shortest: The shortest horizon so far, which rows without an origin get. None if no table had origins.
        issued: How often forecasts without an origin are issued: "step", or a period such as "day". None
            until a table has held forecasts.
        events: If rows that share a series and a time are separate events, the expert whose forecasts tell
            them apart.
        left_out: Every column of numbers so far that was judged to be no forecast.
        layout: A column for each expert, a row for each, outcomes alone, or hubverse model output.
        kind: What the main panel forecasts.
        table: The table's own columns.
        outcomes: Those of the second table, of outcomes, if there is one.
        notes: Sentences that the summary shows, such as which output types were skipped.
        producers: The libraries whose output was recognised, such as "skforecast".
        bounds: The percentage that the user said an unlabelled interval covers. It too carries over.
    """

    clock: Clock
    named: Roles = field(default_factory=dict)
    experts: list[str] = field(default_factory=list)
    shortest: int | None = None
    layout: Layout = "wide"
    kind: Kind = "point"
    table: Header = field(default_factory=Header)
    outcomes: Header | None = None
    notes: list[str] = field(default_factory=list)
    issued: str | None = "step"
    events: str | None = None
    left_out: list[str] = field(default_factory=list)
    producers: list[str] = field(default_factory=list)
    bounds: float | None = None

    @property
    def roles(self) -> Roles:
        """The columns that took each role, with the outcome's from the second table if there is one."""
        apart = self.outcomes.roles if self.outcomes else {}
        return self.table.roles | {role: apart[role] for role in ("outcome", "as_of") if role in apart}

    def to_json(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        return asdict(self)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Schema":
        """The inverse of `to_json`, needing only `clock`. Raises ValueError or TypeError on anything else."""
        headers = {key: Header(**saved[key]) for key in ("table", "outcomes") if saved.get(key) is not None}
        fields: dict[str, Any] = {**saved, **headers, "clock": Clock.from_json(saved.get("clock", {}))}
        schema = cls(**fields)
        lists = [schema.experts, schema.notes, schema.left_out, schema.producers]
        lists += [*(header.classes or [] for header in headers.values())]
        for roles in (schema.named, *(header.roles for header in headers.values())):
            lists += dict.values(roles)
        if not (
            all(isinstance(names, list) and all(isinstance(n, str) for n in names) for names in lists)
            and schema.named.keys() <= set(NAMED_ROLES)
            and isinstance(schema.shortest, int | None)
            and isinstance(schema.issued, str | None)
            and isinstance(schema.events, str | None)
            and isinstance(schema.bounds, float | None)
            and schema.layout in get_args(Layout)
            and schema.kind in get_args(Kind)
        ):
            raise ValueError("not a schema")
        return schema


def respelled(names: list[str], known: list[str]) -> list[str]:
    """Names of columns, in which a new one is the absent expert whose name differs only by case or spaces."""
    familiar, given = set(known), set(names)
    absent = {fold(name): name for name in known if name not in given}
    return [name if name in familiar else absent.pop(fold(name), name) for name in names]


def carried_shortest(earlier: Schema | None, clock: Clock) -> int | None:
    """An earlier schema's shortest horizon, in the unit of a clock that may since have been settled."""
    if earlier is None or earlier.shortest is None or earlier.clock.unit == clock.unit:
        return earlier.shortest if earlier else None
    time = pl.Series([earlier.clock.seen[0][0]])
    return int(clock.horizon(earlier.clock.shift(time, -earlier.shortest), time).item())


def shortest_horizon(keys: pl.DataFrame, clock: Clock, earlier: int | None) -> int | None:
    """`Schema.shortest` after these rows."""
    if "origin" not in keys.columns:
        return earlier
    own = clock.horizon(keys["origin"], keys["time"]).min()
    return min((steps for steps in (earlier, own) if isinstance(steps, int)), default=1)
