"""Columns that measure something other than the outcome. A poor model is not one of them."""

from collections.abc import Container

import numpy as np

from hedgerow.arrays import Floats
from hedgerow.panel.vetting.sample import FEWEST_ROWS, Sample, correlation
from hedgerow.panel.vetting.words import are_siblings, is_called_a_forecast

_WORSE = 5  # times the best column's error
_BIAS, _BIAS_SCATTER = 25, 3  # the same, for a biased model's offset and for its errors about that
_OTHER_SIZE = 3
_FOLLOWS, _UNRELATED = 0.7, 0.4  # correlations with the outcome


def among(sample: Sample, new: Container[str]) -> dict[str, str]:
    """The `new` columns that are far worse than the best, and have no place among the outcomes."""
    misses = {name: np.abs(x - y).mean() for name, x, y in sample.pairs()}
    if len(misses) < 2:
        return {}
    leader = min(misses, key=misses.__getitem__)
    best, found = sample.columns[leader], {}
    for name, column in sample.columns.items():
        rows = ~np.isnan(column + best)
        if (
            name not in new
            or is_called_a_forecast(name)
            or are_siblings(name, leader)
            or rows.sum() < FEWEST_ROWS
        ):
            continue
        x, y, model = column[rows], sample.y[rows], best[rows]
        if why := _strangeness(x, y, model):
            found[name] = why
    return found


def _strangeness(x: Floats, y: Floats, model: Floats) -> str | None:
    is_event = np.isin(y, (0, 1)).all() and np.ptp(y) > 0 and ((model >= 0) & (model <= 1)).all()
    if is_event and np.mean(x >= 2) > 0.25:
        return f"reaches {x.max():g}, and the outcome is 0 or 1"
    if not np.ptp(x):
        return None  # a baseline
    miss, usual = np.median(np.abs(x - y)), np.abs(model - y).mean()
    is_biased = np.std(x - y) < _BIAS_SCATTER * np.std(model - y) and miss < _BIAS * usual
    if miss <= _WORSE * usual or is_biased:
        return None
    levels = f"is about {np.median(x):.3g} where the outcome is about {np.median(y):.3g}"
    if _is_of_another_size(x, y):
        return levels
    if correlation(model, y) > _FOLLOWS and correlation(x, y) < _UNRELATED and _lies_elsewhere(x, y):
        return f"{levels}, and does not follow it"
    return None


def _is_of_another_size(x: Floats, y: Floats) -> bool:
    """Whether nearly all its values are several times larger than any outcome, or smaller than nearly all."""
    (low, high), sizes = np.quantile(np.abs(x), [0.1, 0.9]), np.abs(y)
    return bool(low > _OTHER_SIZE * sizes.max() > 0 or high * _OTHER_SIZE < np.quantile(sizes, 0.05))


def _lies_elsewhere(x: Floats, y: Floats) -> bool:
    """A naive forecast may be far off too, but it stays among the outcomes, and holds still for many rows."""
    margin, size = np.ptp(y) / 4, np.abs(y).mean()
    if abs(x.mean() - y.mean()) <= max(size / 3, x.std()):
        return False
    if np.mean((x < y.min() - margin) | (x > y.max() + margin)) > 0.8:
        return True
    is_restless = np.mean(np.diff(x) != 0) > 0.7 or np.isin(x, (0, 1)).all()
    return bool(is_restless and not size / _OTHER_SIZE < np.abs(x).mean() < size * _OTHER_SIZE)
