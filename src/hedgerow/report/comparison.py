"""Rules ranked beside the plain mean."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from hedgerow.errors import InputError
from hedgerow.report import axes
from hedgerow.report.palette import COMBINED, NEUTRAL
from hedgerow.results import Comparison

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
    faces, edges = zip(*(_FILLS[kind] for kind in ranking["kind"]), strict=True)
    stars = [" *" * (p is not None and p < _LEVEL) for p in ranking["p_value"]]
    axes.change_bars(ax, ranking["name"].to_list(), change, stars, color=faces, edgecolor=edges)
    if any(stars):
        ax.set_xlabel(f"* unlikely to be chance (p < {_LEVEL})")
    kinds = [kind for kind in KINDS if kind in ranking["kind"]]
    axes.legend(ax, [(Patch(facecolor=_FILLS[k][0], edgecolor=_FILLS[k][1]), KINDS[k]) for k in kinds])
    return ax
