"""The spectrum and the scores of a screened set."""

import numpy as np
from matplotlib.axes import Axes

from hedgerow.errors import InputError
from hedgerow.report import axes
from hedgerow.report.palette import ALERT, COMBINED, NEUTRAL
from hedgerow.results.wording import count, figure
from hedgerow.robust import Screening

_BARS = 60


def _check(screening: Screening) -> None:
    if not isinstance(screening, Screening):
        raise InputError(f"expected the result of screen, not {type(screening).__name__}")


def plot_spectrum(screening: Screening, *, ax: Axes | None = None) -> Axes:
    """The leading eigenvalues after whitening, beside the largest that clean rows account for."""
    _check(screening)
    ax = axes.framed(ax, "Spectrum", "variance by direction, relative to clean rows")
    values, limit = screening.spectrum, screening.threshold
    ranks, is_high = np.arange(len(values)) + 1, values > limit * (1 + 1e-9)
    entries: axes.Entries = []
    for chosen, marker, colour, label in (
        (~is_high, "o", COMBINED, "ordinary"),
        (is_high, "D", ALERT, "raised"),
    ):
        if chosen.any():
            entries.append((ax.plot(ranks[chosen], values[chosen], marker, color=colour, ms=4.5)[0], label))
    entries.append(
        (ax.axhline(limit, color=NEUTRAL, ls="--", linewidth=1.1), f"clean limit: {figure(limit)}")
    )
    if values.max() > 30 * limit > 0:
        axes.log_axis(ax, "y")
        ax.set_ylim(max(min(values.min(), limit), limit / 100) / 2, 2 * values.max())
    else:
        ax.set_ylim(0, 1.1 * max(values.max(), limit) or 1)
    ax.set(xlim=(0.3, len(values) + 0.7), ylabel="eigenvalue")
    axes.counting_axis(ax, "direction")
    axes.legend(ax, entries)
    return ax


def plot_scores(screening: Screening, *, ax: Axes | None = None) -> Axes:
    """A histogram of the rows' scores, with the suspects and the cutoff marked."""
    _check(screening)
    ax = axes.framed(ax, "Scores", "higher is more suspect")
    scores = screening.scores.clip(max=1e300)
    floor = float(np.median(scores)) / 30
    is_wide = scores.max() > 600 * floor > 0
    scores = scores.clip(min=floor) if is_wide else scores
    edges = (
        np.geomspace(scores.min(), scores.max(), _BARS) if is_wide else np.histogram_bin_edges(scores, _BARS)
    )
    is_suspect = np.zeros(len(scores), bool)
    is_suspect[screening.suspects] = True
    entries: axes.Entries = []
    for chosen, colour, noun in ((~is_suspect, COMBINED, "ordinary row"), (is_suspect, ALERT, "suspect")):
        if chosen.any():
            bars = ax.stairs(
                np.histogram(scores[chosen], edges)[0], edges, fill=True, color=colour, alpha=0.85
            )
            entries.append((bars, count(int(chosen.sum()), noun)))
    if screening.contaminated:
        line = ax.axvline(screening.cutoff, color=NEUTRAL, linestyle="--", linewidth=1.1)
        entries.append((line, f"cutoff: {figure(screening.cutoff)}"))
    ax.set_ylim(0.6, 1.5 * max(ax.get_ylim()[1], 2))
    axes.log_axis(ax, "y")
    if is_wide:
        axes.log_axis(ax, "x")
    ax.set(xlabel="score", ylabel="rows")
    axes.legend(ax, entries)
    return ax
