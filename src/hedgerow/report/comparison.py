"""Rules ranked beside the plain mean."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from hedgerow.errors import InputError
from hedgerow.report import axes
from hedgerow.report.lettering import shortened
from hedgerow.report.markup import percent
from hedgerow.report.palette import COMBINED, NEUTRAL
from hedgerow.tables.comparison import Comparison

KINDS = {"rule": "rule", "baseline": "baseline", "oracle": "in hindsight"}
_FILLS = {"rule": (COMBINED, COMBINED), "baseline": (NEUTRAL, NEUTRAL), "oracle": ("none", NEUTRAL)}
_LEVEL = 0.05


def height_for(comparison: Comparison) -> float:
    return 1.9 + 0.24 * max(len(comparison.ranking), 4)


def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each rule's score beside the plain mean's, best first. A star marks p < 0.05 against the mean."""
    if not isinstance(comparison, Comparison):
        raise InputError(f"expected the result of compare, not {type(comparison).__name__}")
    ranking, size = comparison.ranking, (axes.SIZE[0], height_for(comparison))
    ax = axes.framed(ax, "Beside the plain mean", f"{comparison.metric}; lower is better", size)
    change = ranking["ratio"].cast(float).to_numpy() - 1
    if not np.isfinite(change).any():
        return axes.blank(ax, "No score can be set beside the mean's.")
    finite = change[np.isfinite(change)]
    # One rule that failed badly must not flatten the rest: its bar is cut, and its label tells the truth.
    lengths = np.nan_to_num(change).clip(max=max(3 * abs(finite.min()), 3 * np.median(abs(finite)), 0.05))
    faces, edges = zip(*(_FILLS[kind] for kind in ranking["kind"]), strict=True)
    bars = ax.barh(range(len(ranking)), lengths, height=0.62, color=faces, edgecolor=edges)
    labels = [
        ""
        if np.isnan(share)
        else "… " * bool(share > length) + percent(share) + " *" * (p is not None and p < _LEVEL)
        for share, length, p in zip(change, lengths, ranking["p_value"], strict=True)
    ]
    ax.bar_label(bars, labels, padding=3, fontsize=8.5)
    ax.axvline(0, color=NEUTRAL, linewidth=0.8)
    low, high = min(lengths.min(), 0), max(lengths.max(), 0)
    room = 0.42 * (high - low) or 0.01
    ax.set_xlim(low - room * (1 if low < 0 else 0.05), high + room * (1 if high > 0 else 0.6))
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    axes.name_rows(ax, [shortened(name, 22) for name in ranking["name"]])
    if any("*" in label for label in labels):
        ax.set_xlabel(f"* unlikely to be chance (p < {_LEVEL})")
    kinds = [kind for kind in KINDS if kind in ranking["kind"]]
    axes.legend(ax, [(Patch(facecolor=_FILLS[k][0], edgecolor=_FILLS[k][1]), KINDS[k]) for k in kinds])
    return ax
