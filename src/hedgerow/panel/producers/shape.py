"""What passes between the producers and the code that they share."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from hedgerow.panel.columns import DEFAULT_NAMES, NAMED_ROLES, Picker, Roles, option
from hedgerow.panel.nixtla import Bound, end_level
from hedgerow.panel.options import Options
from hedgerow.panel.table import Table

EXPERT, FORECAST, LEVEL = "expert", "forecast", "quantile"  # the columns of a translated table


@dataclass(frozen=True)
class Source:
    """One of the tables given.

    Attributes:
        model: The name that it was given under. None for a table that came alone.
        is_window: Whether all its forecasts of a series were made at once.
    """

    table: Table
    model: str | None = None
    is_window: bool = False


@dataclass(frozen=True)
class Shape:
    """What a producer knows of one table. The user's names come first, and default names fill the gaps.

    Attributes:
        table: The rows of forecasts.
        roles: Columns by role, which the table may lack. "fold" numbers the windows.
        bounds: The columns of quantiles.
        response: What was forecast, and so the likely name of a second table's column of outcomes.
        outcomes: Outcomes that were among the rows.
        forecasts_at_once: Whether one call of the library gives all the steps of a series from one origin.
    """

    producer: str
    table: Table
    roles: Roles = field(default_factory=dict)
    bounds: list[Bound] = field(default_factory=list)
    response: str | None = None
    outcomes: Table | None = None
    notes: list[str] = field(default_factory=list)
    forecasts_at_once: bool = False


@dataclass(frozen=True)
class Translation:
    """A plain long table, with `EXPERT`, `FORECAST` and perhaps `LEVEL`, which is null for a point forecast.

    Attributes:
        like: The table whose kind the result has.
        given: The names of the columns of all the user's tables.
        roles: What to tell the plain reader about the other columns.
        shown: What the summary says instead, in the user's names.
        bounds: Further columns of quantiles, which are columns of the result too.
        unit: The unit of horizons, if the format declares it.
        carried: Columns without a role that `arrange` needs.
        arrange: Gives the combined rows the producer's own form. It must pickle.
    """

    producers: list[str]
    table: Table
    outcomes: Table | None
    like: Table
    given: list[str]
    roles: Roles
    shown: Roles
    notes: list[str]
    bounds: list[Bound] = field(default_factory=list)
    unit: str | None = None
    carried: tuple[str, ...] = ()
    arrange: Callable[[pl.DataFrame], pl.DataFrame] | None = None


def column_names(sources: list[Source], outcomes: Table | None) -> list[str]:
    """`Translation.given`."""
    tables = [source.table for source in sources] + ([] if outcomes is None else [outcomes])
    return list(dict.fromkeys(name for table in tables for name in table.frame.columns))


def unlabelled_ends(
    table: Table, lower: str, upper: str, usual: float, options: Options
) -> tuple[list[Bound], list[str]]:
    """An interval whose columns do not say what it covers, and a note if that had to be assumed."""
    if not all(name in table.frame.columns and table.frame[name].count() for name in (lower, upper)):
        return [], []
    width = options.bounds or usual
    ends = [Bound(name, "", end_level(width, upper=name == upper), name, True) for name in (lower, upper)]
    note = (
        f"{lower!r} and {upper!r} are taken for a {usual:g}% interval, their library's default. "
        f"If they are not, pass {option('bounds')}."
    )
    return ends, [] if options.bounds else [note]


def is_stacked(source: Source, options: Options, *models: str) -> bool:
    """Whether a table holds a model at a time: it came under a name, or a column names each row's model.

    Otherwise a column called `pred` or `mean` is one expert of a wide table.
    """
    if source.model is not None:
        return True
    picker, columns = Picker(source.table), options.columns
    if columns.named("forecast") or picker.candidates("forecast"):
        return False
    wanted = columns.named("expert") or [*models, *DEFAULT_NAMES["expert"]]
    found = [name for one in wanted for name in picker.matches(one) if name not in columns.named("series")]
    return any(not source.table.frame[name].dtype.is_numeric() for name in found)


def is_one_model(source: Source, options: Options, own: list[str]) -> bool:
    """Whether a table's only numbers, beside its keys and outcomes, are in the columns of one model."""
    picker, named = Picker(source.table), options.columns.named
    if named("experts") or named("expert"):
        return False
    known = {name for role in NAMED_ROLES for one in named(role) for name in picker.fitting(one)}
    known |= {name for role in ("outcome", "time", "origin", "series") for name in picker.candidates(role)}
    known |= {*own, "item_id", "id", "level"}
    return not any(column.dtype.is_numeric() for column in source.table.frame if column.name not in known)
