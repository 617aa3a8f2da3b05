"""Has something gone wrong with the forecasts' quality? Each check gives a reason, or None.

A period's rows share their shocks, so a period counts as one observation however many rows it has. A change
must be both large enough to matter and far outside the job's own ups and downs.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from hedgerow.arrays import Floats
from hedgerow.daily.history import RECENT, History
from hedgerow.results.wording import change, count, figure, spelled

_SPANS = (7, 14, 28, 56)  # periods: a gross fault shows in the first, and a mild one in the last
_PAST = range(14, 366)  # the fewest and the most periods that a span is set against
_STANDARD_ERRORS = 3.5
_WORSE = 1.1  # times the mean's score
_LEAN = 0.5  # of the mean absolute error
_UNCOVERED = 0.15
_ROUNDING = 1e-9  # of the outcomes' size
_JUMP, _JUMP_SPAN = 5.0, 3


def drifts(history: History) -> dict[str, str]:
    """The reasons for a person to look, by their kind."""
    periods = history.periods().tail(_PAST.stop + _SPANS[-1])
    checks = {"jump": _jump, "worse": _worse, "bias": _bias, "coverage": _coverage}
    with np.errstate(all="ignore"):
        return {kind: reason for kind, check in checks.items() if (reason := check(history, periods))}


def _jump(history: History, periods: pl.DataFrame) -> str | None:
    """Errors of a size never seen, as from a change of unit. The mean has them too, so `_worse` is blind."""
    miss, size = (_per_row(periods, name) for name in ("miss", "size"))
    for at in range(max(len(miss) - _JUMP_SPAN, _PAST.start), len(miss)):
        largest = max(miss[:at].max(), _ROUNDING * size[:at].max())
        if miss[at] > _JUMP * largest > 0:
            time = spelled(history.clock.times(periods["time"])[at])
            return (
                f"The mean absolute error for {time} is {figure(miss[at])}, where the largest before was "
                f"{figure(miss[:at].max())}: check the forecasts and outcomes for that time."
            )
    return None


def _worse(history: History, periods: pl.DataFrame) -> str | None:
    ours, theirs = _per_row(periods, "loss"), _per_row(periods, "mean_loss")
    excess = _tamed(ours - theirs, abs(ours) + abs(theirs))
    for span, past, recent in _splits(excess):
        if recent.mean() > _STANDARD_ERRORS * _standard_error(past, recent):
            lately = history.over(periods.tail(span))
            score, mean = lately["score"], lately["mean_score"]
            if score - mean > (_WORSE - 1) * abs(mean):
                against = change(score, mean, "the plain mean's")
                return f"{_over(lately['times'])}, {history.metric} is {figure(score)}, {against}."
    return None


def _bias(history: History, periods: pl.DataFrame) -> str | None:
    """Only a new one: a median of skewed outcomes, or a high quantile, is meant to lean."""
    periods = periods.filter(pl.col("central") > 0)
    error, miss = (periods["error"] / periods["central"]).to_numpy(), _per_row(periods, "miss")
    for span, past, recent in _splits(_tamed(error, miss)):
        side = np.sign(recent.mean())
        shift = side * recent.mean() - max(side * past.mean(), 0)
        is_large = (
            side * error[-span:].sum()
            > _LEAN * miss[-span:].sum()
            > _ROUNDING * _per_row(periods, "size")[-1]
        )
        if is_large and shift > _STANDARD_ERRORS * _standard_error(past, recent):
            lately, before = history.over(periods.tail(span)), history.over(periods[:-span].tail(len(past)))
            return (
                f"{_over(lately['times'])}, forecasts are too {'high' if side > 0 else 'low'} by "
                f"{figure(abs(lately['bias']))} on average; the bias before was {figure(before['bias'])}."
            )
    return None


def _coverage(history: History, periods: pl.DataFrame) -> str | None:
    """Only too little: round outcomes that are mostly 0, an interval must cover more than it states."""
    for level in history.levels:
        stated, tried = float(level) / 100, periods.filter(pl.col(f"tries-{level}") > 0)
        if tried.is_empty() or tried["time"][-1] != periods["time"][-1]:
            continue
        hits, tries = (tried[f"{name}-{level}"].to_numpy() for name in ("hits", "tries"))
        for span, past, recent in _splits(stated - hits / tries):
            covered, trials = hits[-span:].sum() / tries[-span:].sum(), tries[-span:].sum()
            # The normal curve overstates how rare a few misses are, hence the allowance of one.
            error = max(_standard_error(past, recent), (stated * (1 - stated) / trials) ** 0.5)
            if stated - covered > _UNCOVERED and recent.mean() - 1 / trials > _STANDARD_ERRORS * error:
                times = history.over(tried.tail(span))["times"]
                return f"{_over(times)}, the {level}% interval held {covered:.0%} of the outcomes."
    return None


def _over(times: int) -> str:
    return f"Over the latest {count(times, 'time')}"


def _per_row(periods: pl.DataFrame, name: str) -> Floats:
    return (periods[name] / periods["mass"]).to_numpy()


def _tamed(values: Floats, sizes: Floats) -> Floats:
    """`values` ÷ the size that was usual then, or their own if larger, so that no one period decides."""
    usual = pl.Series(sizes).rolling_median(RECENT, min_samples=1).to_numpy()
    tamed: Floats = np.nan_to_num(values / np.maximum(sizes, 2 * usual))
    return tamed


def _splits(values: Floats) -> Iterator[tuple[int, Floats, Floats]]:
    """Each span that has enough of a past, with that past and its own values."""
    for span in _SPANS:
        if len(values) - span >= _PAST.start:
            yield span, values[:-span][-_PAST[-1] :], values[-span:]


def _standard_error(past: Floats, recent: Floats) -> float:
    """Of the recent average less the past one, if nothing has changed.

    Neighbouring periods are alike. That is allowed for by their correlation, and by how much averages over
    such a span have varied, whichever gives more.
    """
    centred, span = past - past.mean(), len(recent)
    likeness = np.nan_to_num(centred[1:] @ centred[:-1] / (centred @ centred)) + 2 / len(past)
    likeness = np.clip(likeness, 0, 0.9)
    variance = max(past.var(ddof=1), recent.var(ddof=1)) * (1 + likeness) / (1 - likeness) / span
    if len(past) > span:
        variance = max(variance, np.convolve(past, np.ones(span) / span, "valid").var())
    return float(np.sqrt(variance * (1 + span / len(past))))
