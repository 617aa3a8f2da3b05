"""fable: the keys, `.model`, the time, a distribution named after the response, and `.mean`."""

import re

import polars as pl

from hedgerow.panel.dates import looks_like_dates
from hedgerow.panel.nixtla import Bound, end_level
from hedgerow.panel.options import Options
from hedgerow.panel.producers.shape import Shape, Source
from hedgerow.panel.roles import is_row_index

_END = re.compile(r"(\d\d?(?:\.\d+)?)%_(lower|upper)")  # from unpack_hilo
_DISTRIBUTION = r"^\w*[(\[].*[)\]]"


def describe(source: Source, options: Options) -> Shape | None:
    """`.id` numbers the folds. A distribution is printed to two digits, so only its name is used."""
    frame, names = source.table.frame, source.table.frame.columns
    if not {".model", ".mean"} <= set(names) or (source.model is None and options.columns.named("forecast")):
        return None
    before = [n for n in names[: names.index(".mean")] if n not in (".model", ".id")]
    before = [name for name in before if not is_row_index(frame[name])]
    response = before.pop() if before and _is_distribution(frame[before[-1]]) else None
    dated = [name for name in before if looks_like_dates(frame[name])]
    time = (dated or [name for name in before if frame[name].dtype.is_integer()])[-1:]
    leading = names[: names.index(".model")]
    keys = [n for n in before if n not in dated + time and (n in leading or not frame[n].dtype.is_numeric())]
    bounds = [
        Bound(end[0], "", end_level(float(end[1]), upper=end[2] == "upper"), end[0], True)
        for end in map(_END.fullmatch, names)
        if end
    ]
    roles = {"time": time, "series": keys, "expert": [".model"], "forecast": [".mean"], "fold": [".id"]}
    return Shape("fable", source.table, roles, bounds, response, forecasts_at_once=True)


def _is_distribution(column: pl.Series) -> bool:
    return column.dtype == pl.String and bool(column.drop_nulls().head(100).str.contains(_DISTRIBUTION).any())
