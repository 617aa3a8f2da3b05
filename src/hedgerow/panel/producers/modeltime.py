"""modeltime: `.model_id`, `.model_desc`, `.key`, `.index`, `.value`, and perhaps `.conf_lo`, `.conf_hi`."""

from dataclasses import replace

import polars as pl

from hedgerow.panel import values
from hedgerow.panel.options import Options
from hedgerow.panel.producers.actual_rows import split
from hedgerow.panel.producers.shape import Shape, Source, unlabelled_ends
from hedgerow.panel.table import Table

_NAME, _NUMBER = ".model_desc", ".model_id"


def describe(source: Source, options: Options) -> Shape | None:
    """The rows whose key is "actual" are the outcomes."""
    table = source.table
    if not {_NAME, ".key", ".index", ".value"} <= set(table.frame.columns):
        return None
    is_actual = values.labels(table, ".key").cast(pl.String).eq_missing("actual")
    forecasts, outcomes = split(_told_apart(table), is_actual, ".value")
    bounds, notes = unlabelled_ends(forecasts, ".conf_lo", ".conf_hi", 95, options)
    roles = {"time": [".index"], "series": ["id"], "expert": [_NAME], "forecast": [".value"]}
    return Shape("modeltime", forecasts, roles, bounds, outcomes=outcomes, notes=notes)


def _told_apart(table: Table) -> Table:
    """Models of one kind share a description, and then get their number after it."""
    if _NUMBER not in table.frame.columns:
        return table
    frame = table.frame.with_columns(values.labels(table, n).cast(pl.String) for n in (_NAME, _NUMBER))
    is_shared = pl.col(_NUMBER).drop_nulls().n_unique().over(_NAME) > 1
    name = pl.when(is_shared).then(pl.concat_str(_NAME, _NUMBER, separator="_")).otherwise(_NAME)
    return replace(table, frame=frame.with_columns(name.alias(_NAME)))
