"""Long tables made for plotting, in which the outcomes pose as a model called "actual"."""

import polars as pl

from hedgerow.panel import values
from hedgerow.panel.columns import DEFAULT_NAMES, Picker, fold
from hedgerow.panel.options import Options
from hedgerow.panel.producers.shape import Shape, Source
from hedgerow.panel.table import Table

OUTCOME = "actual"
_NAMES = {*DEFAULT_NAMES["outcome"], "observations", "truth"}


def describe(source: Source, options: Options) -> Shape | None:
    """Only a long table without a column of outcomes is searched for such rows."""
    table, picker, named = source.table, Picker(source.table), options.columns.named

    def columns(role: str) -> list[str]:
        return [name for one in named(role) for name in picker.matches(one)] or picker.candidates(role)

    experts, forecasts = columns("expert"), columns("forecast")
    if len(experts) != 1 or len(forecasts) != 1 or columns("outcome"):
        return None
    if table.frame[experts[0]].dtype not in (pl.String, pl.Categorical, pl.Enum):
        return None
    wanted = set(map(fold, named("outcome"))) or _NAMES
    if len(found := [n for n in values.distinct_names(table, experts[0]) if fold(n) in wanted]) != 1:
        return None
    is_actual = table.frame[experts[0]].cast(pl.String).str.strip_chars().eq_missing(found[0])
    rest, outcomes = split(table, is_actual, forecasts[0])
    roles = {"expert": experts, "forecast": forecasts}
    return Shape(
        "long", rest, roles, outcomes=outcomes, notes=[f"The rows of {found[0]!r} are the outcomes."]
    )


def split(table: Table, is_actual: pl.Series, column: str) -> tuple[Table, Table | None]:
    """The rows of forecasts, and the other rows with the numbers in `column` as `OUTCOME`."""
    if not is_actual.any():
        return table, None
    actual = table.subset(is_actual.arg_true())
    frame = actual.frame.with_columns(values.numbers(actual, column).alias(OUTCOME))
    return table.subset((~is_actual).arg_true()), Table(frame, table.name, actual.place)
