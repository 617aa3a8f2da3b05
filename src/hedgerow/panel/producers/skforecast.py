"""skforecast: `pred`, with `lower_bound` and `upper_bound` or `q_0.1`; `level` for the series; and `fold`."""

import re

from hedgerow.panel.nixtla import Bound
from hedgerow.panel.options import Options
from hedgerow.panel.producers.shape import Shape, Source, is_one_model, is_stacked, unlabelled_ends

_QUANTILE = re.compile(r"q_(0\.\d*[1-9]\d*)")
_MODEL = "estimator_id"


def describe(source: Source, options: Options) -> Shape | None:
    """The predictors that a back-test may return beside `pred` are no forecasts."""
    table, names = source.table, source.table.frame.columns
    quantiles = [Bound(m[0], "", float(m[1]), m[0]) for m in map(_QUANTILE.fullmatch, names) if m]
    if not (quantiles or {"pred", "lower_bound"} & set(names)):
        return None
    own = ["pred", "lower_bound", "upper_bound", "fold", *(bound.column for bound in quantiles)]
    is_alone = len(set(own) & set(names)) > 1 and is_one_model(source, options, own)
    if not (is_alone or is_stacked(source, options, _MODEL)):
        return None
    ends, notes = unlabelled_ends(table, "lower_bound", "upper_bound", 90, options)
    roles = {"series": ["level"], "expert": [_MODEL], "forecast": ["pred"], "fold": ["fold"]}
    return Shape("skforecast", table, roles, quantiles + ends, notes=notes)
