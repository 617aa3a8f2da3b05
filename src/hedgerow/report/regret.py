"""Regret under its bound."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from hedgerow.errors import InputError
from hedgerow.report import axes
from hedgerow.report.focus import NOTHING_NEW, Focus, Plottable, evaluation_of, joined
from hedgerow.report.palette import ALERT, COMBINED, NEUTRAL
from hedgerow.report.trace import regret_path
from hedgerow.results.evaluation import Evaluation
from hedgerow.results.wording import count, figure

_POINTS = 600


def plot_regret(
    result: Plottable,
    series: Any = None,
    horizon: int | None = None,
    quantile: float | None = None,
    *,
    every: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The regret against the best expert so far, under its proven bound if there is one.

    With `every`, it shows a dot for each stream, that is, each set of weights: its final regret as a share
    of its bound. The other arguments are `plot_forecast`'s.
    """
    if not every:
        return draw_regret(Focus(result, series, horizon, quantile), ax)
    if any(choice is not None for choice in (series, horizon, quantile)):
        raise InputError("every=True shows all streams, so it takes no series, horizon or quantile")
    return draw_every_regret(evaluation_of(result), ax)


def draw_regret(focus: Focus, ax: Axes | None) -> Axes:
    evaluation = focus.evaluation
    words = focus.sharing_words(evaluation.combination.streams.columns)
    ax = axes.framed(ax, "Regret against the best expert", words)
    if focus.trace is None:
        return axes.blank(ax, NOTHING_NEW)
    if not len(regret := regret_path(evaluation, focus.trace.stream)):
        return axes.blank(ax, axes.NO_OUTCOMES)
    certified, bound = evaluation.streams.select("rounds", "bound").row(focus.trace.stream)
    shown = np.unique(np.linspace(0, len(regret) - 1, _POINTS).round().astype(int))
    ax.axhline(0, color=NEUTRAL, linewidth=0.8)
    line = ax.plot(shown + 1, regret[shown], "o-", color=COMBINED, linewidth=2, markevery=[-1], markersize=4)
    entries: axes.Entries = [
        (line[0], f"regret: {figure(regret[-1])}" + " (no bound is proven)" * (bound is None))
    ]
    if bound is not None and certified == len(regret):  # else it is a daily job's, over more than these rows
        limit = ax.axhline(bound, linestyle="--", color=ALERT, linewidth=1.4)
        entries.append((limit, f"bound at the end: {figure(bound)}"))
    axes.counting_axis(ax, "outcomes scored")
    axes.legend(ax, entries)
    return ax


def draw_every_regret(evaluation: Evaluation, ax: Axes | None) -> Axes:
    streams = evaluation.streams.filter(pl.col("rounds") > 0)
    bounded = streams.filter(pl.col("bound").is_finite(), pl.col("bound") > 0)
    proven = streams.filter(pl.col("bound").is_not_null())
    under = int((proven["regret"] <= proven["bound"]).sum())
    tally = f"{under:,} of {len(proven):,} within their bound" if len(proven) else "no bound is proven"
    ax = axes.framed(ax, "Regret of every set of weights", joined(tally * bool(len(streams))))
    if streams.is_empty():
        return axes.blank(ax, axes.NO_OUTCOMES)
    crowd = len(streams) > 500
    style: dict[str, Any] = {"color": COMBINED, "mew": 0, "rasterized": crowd}
    style |= {"markersize": 2.5 if crowd else 5, "alpha": 0.3 if crowd else 0.7}
    ax.axhline(0, color=NEUTRAL, linewidth=0.8)
    if bounded.is_empty():
        ax.plot(np.arange(len(streams)) + 1, streams["regret"].sort().to_numpy(), "o", **style)
        axes.counting_axis(ax, "sets of weights, from least regret to most")
        return ax
    bound = bounded["bound"].to_numpy()
    dots = ax.plot(bound, bounded["regret"].to_numpy() / bound, "o", **style)[0]
    limit = ax.axhline(1, color=ALERT, linestyle="--", linewidth=1.4)
    if bound.max() > 10 * bound.min():
        axes.log_axis(ax, "x")
    else:
        ax.locator_params(axis="x", nbins=5)
    ax.set(xlabel="bound", ylabel="regret as a share of the bound")
    axes.percent_axis(ax.yaxis)
    axes.legend(ax, [(dots, f"{count(len(bounded), 'set')} of weights"), (limit, "proven bound")])
    return ax
