"""The combined forecast beside what happened."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from hedgerow import checks
from hedgerow.method.intervals import column
from hedgerow.report import axes
from hedgerow.report.focus import Focus, Plottable, joined
from hedgerow.report.lettering import shortened
from hedgerow.report.palette import COMBINED, NEUTRAL
from hedgerow.report.thinning import Bins, gaps

LAST = 150
_POINTS = 600
_FAN = (0.95, 0.8, 0.5)
_CLASSES = 12
Bands = dict[str, tuple[str, str]]  # from a label to the columns of its ends, widest first


def plot_forecast(
    result: Plottable,
    series: Any = None,
    horizon: int | None = None,
    quantile: float | None = None,
    *,
    last: int | None = LAST,
    ax: Axes | None = None,
) -> Axes:
    """The forecast and the outcome, with any intervals, or with a fan for quantile forecasts.

    Unless a horizon is chosen, each time shows the freshest forecast for it, so the line runs on into the
    future. For class probabilities, it shows the probability that was given to the class that happened.

    Args:
        result: What `combine` returned, or one of its `parts`.
        series, horizon, quantile: What to show. By default a series in which combining did middling
            well, its shortest horizon, and the quantile nearest 0.5.
        last: How many of the latest times to show. None shows all, averaged if they are too many to draw.
        ax: Where to draw. By default, on a new figure.
    """
    last = None if last is None else checks.whole("last", last, 1)
    return draw_forecast(Focus(result, series, horizon, quantile), ax, last)


def draw_forecast(focus: Focus, ax: Axes | None, last: int | None = LAST) -> Axes:
    if not focus.key:
        return axes.blank(axes.framed(ax, "Forecast and outcome"), "The table has no rows.")
    is_classes = focus.evaluation.kind == "classes"
    rows = focus.rows.filter(pl.col("horizon") == pl.col("horizon").min().over("time"))
    which = focus.words("series", "horizon")
    if rows["horizon"].n_unique() > 1:
        which = joined(focus.words("series"), "freshest forecasts")
    if is_classes and not (rows["y"] == 1).any():
        return _draw_latest_classes(rows, focus.words("series"), ax)
    rows = rows.filter(y=1) if is_classes else rows
    times = rows["time"].unique().sort()
    shown = len(times) if last is None else min(last, len(times))
    table, bands = _lines_and_bands(focus, rows.filter(pl.col("time").is_in(times.tail(shown).implode())))
    bins = Bins(table["time"], _POINTS)
    extent = f"latest {shown:,} of {len(times):,}" * (shown < len(times))
    title = "Probability given to what happened" if is_classes else "Forecast and outcome"
    ax = axes.framed(ax, title, joined(which, extent, "averaged" * bins.is_coarse))

    pauses = gaps(bins.last)
    x = np.insert(bins.last, pauses, bins.last[pauses])

    def curve(name: str) -> Any:
        return np.insert(bins.means(table[name].to_numpy()), pauses, np.nan)

    combined = curve("combined")
    is_missing = np.pad(np.isnan(combined), 1, constant_values=True)
    alone = is_missing[:-2] & is_missing[2:] & ~is_missing[1:-1]  # no line would reach these
    line = ax.plot(x, combined, color=COMBINED, linewidth=1.4)[0]
    ax.plot(x[alone], combined[alone], "_", color=COMBINED, markersize=10, mew=1.4)
    entries: axes.Entries = [
        (line, f"{focus.key['quantile']:g} quantile" if "quantile" in focus.key else "combined")
    ]
    if is_classes:
        entries.append(
            (ax.plot(x, curve("mean"), ".--", color=NEUTRAL, lw=1, ms=3, zorder=1.9)[0], "plain mean")
        )
        ax.set_ylim(0, 1.02)
    elif table["y"].count():
        ink, size = ax.xaxis.label.get_color(), 4 if len(x) <= 40 else 2.6 if len(x) <= 2 * LAST else 1.4
        entries.insert(0, (ax.plot(x, curve("y"), "o", color=ink, markersize=size, mew=0)[0], "outcome"))
    for depth, (label, (low, high)) in enumerate(bands.items(), 1):
        style: dict[str, Any] = {"color": COMBINED, "alpha": 0.06 + 0.24 * depth / max(len(bands), 2)}
        if len(bins.last) == 1:
            entries.append((ax.vlines(x, curve(low), curve(high), linewidth=10, **style), label))
        else:
            entries.append((ax.fill_between(x, curve(low), curve(high), linewidth=0, **style), label))
    axes.time_axis(ax, x, focus.time_name)
    axes.legend(ax, entries)
    return ax


def _lines_and_bands(focus: Focus, rows: pl.DataFrame) -> tuple[pl.DataFrame, Bands]:
    """A row for each time, and the bands among its columns."""
    if focus.evaluation.kind != "quantile":
        levels = sorted(focus.evaluation.levels, reverse=True)
        return rows, {f"{level:g}% interval": (column("lo", level), column("hi", level)) for level in levels}
    levels = focus.rows["quantile"].unique().sort().to_list()
    pairs = [(low, high) for low, high in zip(levels, reversed(levels), strict=True) if low < high]
    if len(pairs) > len(_FAN):
        pairs = sorted({min(pairs, key=lambda pair: abs(pair[1] - pair[0] - width)) for width in _FAN})
    wanted = {"combined": focus.key["quantile"]} | {str(level): level for pair in pairs for level in pair}
    columns = {name: pl.col("combined").filter(quantile=level).mean() for name, level in wanted.items()}
    bands = {f"{low:g} to {high:g}": (str(low), str(high)) for low, high in pairs}
    return rows.group_by("time").agg(pl.col("y").mean(), **columns), bands


def _draw_latest_classes(rows: pl.DataFrame, which: str, ax: Axes | None) -> Axes:
    latest = rows.filter(pl.col("time") == pl.col("time").max())
    latest = latest.sort("combined", descending=True, nulls_last=True).head(_CLASSES)
    ax = axes.framed(ax, "Latest probabilities", which)
    ax.barh(range(len(latest)), latest["combined"].to_numpy(), color=COMBINED, height=0.6)
    axes.name_rows(ax, [shortened(name) for name in latest["class"]])
    ax.set_xlim(0, 1)
    return ax
