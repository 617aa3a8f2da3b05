"""AutoGluon and Chronos: `item_id`, `timestamp`, `mean` or `predictions`, and `0.1` to `0.9`."""

import re

from hedgerow.panel import values
from hedgerow.panel.nixtla import Bound
from hedgerow.panel.options import Options
from hedgerow.panel.producers.shape import Shape, Source, is_one_model, is_stacked

_LEVEL = re.compile(r"0\.\d*[1-9]\d*")
_TARGET = "target_name"


def describe(source: Source, options: Options) -> Shape | None:
    """Chronos puts the user's own id and time before `target_name`. Several targets are so many series."""
    table, names = source.table, source.table.frame.columns
    points = [name for name in names if name in ("mean", "predictions")][:1]
    bounds = [Bound(name, "", float(name), name) for name in names if _LEVEL.fullmatch(name)]
    has_own_keys = bool({"timestamp", _TARGET} & set(names))
    if not (bounds or (points and has_own_keys)):
        return None
    own = points + [bound.column for bound in bounds]
    if not (is_stacked(source, options) or (bounds and is_one_model(source, options, own))):
        return None
    roles = {"series": [name for name in names if name in ("item_id", "id")][:1], "forecast": points}
    if names[2:3] == [_TARGET]:
        roles |= {"series": names[:1], "time": names[1:2]}
    targets = values.distinct_names(table, _TARGET) if _TARGET in names else set()
    if len(targets) > 1:
        roles["series"].append(_TARGET)
    response = targets.pop() if len(targets) == 1 else None
    producer = "Chronos" if "predictions" in points else "AutoGluon"
    return Shape(producer, table, roles, bounds, response, forecasts_at_once=has_own_keys)
