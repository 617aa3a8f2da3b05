"""Columns that measure something other than the outcome. A poor model is not one of them."""

from collections.abc import Container

import numpy as np

from hedgerow.arrays import Floats
from hedgerow.panel.vetting.sample import FEWEST_ROWS, Sample, correlation
from hedgerow.panel.vetting.words import is_called_a_forecast

_WORSE = 5  # times the best column's error
_OTHER_SIZE = 3
_FOLLOWS, _UNRELATED = 0.7, 0.4  # correlations with the outcome


def among(sample: Sample, new: Container[str]) -> dict[str, str]:
    """The `new` columns that vary, are far worse than the best, and have no place among the outcomes."""
    misses = {name: np.abs(x - y).mean() for name, x, y in sample.pairs()}
    if len(misses) < 2:
        return {}
    best, found = sample.columns[min(misses, key=misses.__getitem__)], {}
    for name, column in sample.columns.items():
        rows = ~np.isnan(column + best)
        if name not in new or is_called_a_forecast(name) or rows.sum() < FEWEST_ROWS:
            continue
        x, y, model = column[rows], sample.y[rows], best[rows]
        if np.ptp(x) and (why := _strangeness(x, y, model)):
            found[name] = why
    return found


def _strangeness(x: Floats, y: Floats, model: Floats) -> str | None:
    is_event = np.isin(y, (0, 1)).all() and np.ptp(y) > 0 and ((model >= 0) & (model <= 1)).all()
    if is_event and np.mean(x >= 2) > 0.25:
        return f"reaches {x.max():g}, and the outcome is 0 or 1"
    if np.median(np.abs(x - y)) <= _WORSE * np.abs(model - y).mean():
        return None
    size, sizes = np.median(np.abs(x)), np.abs(y)
    levels = f"is about {np.median(x):.3g} where the outcome is about {np.median(y):.3g}"
    if size > _OTHER_SIZE * sizes.max() > 0 or size * _OTHER_SIZE < np.quantile(sizes, 0.05):
        return levels
    is_elsewhere = abs(x.mean() - y.mean()) > max(sizes.mean() / 3, x.std())
    if is_elsewhere and correlation(model, y) > _FOLLOWS and correlation(x, y) < _UNRELATED:
        return f"{levels}, and does not follow it"
    return None
