"""AutoGluon and Chronos: `item_id`, `timestamp`, `mean` or `predictions`, and `0.1` to `0.9`."""

import re

from hedgerow.panel import values
from hedgerow.panel.nixtla import Bound
from hedgerow.panel.options import Options
from hedgerow.panel.producers.shape import Shape, Source, is_stacked

_LEVEL = re.compile(r"0\.\d*[1-9]\d*")
_TARGET = "target_name"


def describe(source: Source, options: Options) -> Shape | None:
    """Chronos names what it forecast in `target_name`; several such names are so many series."""
    table, names = source.table, source.table.frame.columns
    points: list[str] = [name for name in ("mean", "predictions") if name in names]
    bounds = [Bound(name, "", float(name), name) for name in names if _LEVEL.fullmatch(name)]
    if not ((bounds or (points and "timestamp" in names)) and is_stacked(source, options)):
        return None
    series: list[str] = [name for name in ("item_id", "id") if name in names][:1]
    targets = values.distinct_names(table, _TARGET) if _TARGET in names else set()
    if len(targets) > 1:
        series.append(_TARGET)
    response = targets.pop() if len(targets) == 1 else None
    producer = "Chronos" if "predictions" in points else "AutoGluon"
    return Shape(producer, table, {"series": series, "forecast": points[:1]}, bounds, response)
