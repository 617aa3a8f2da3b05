"""What all plots share: their frame, titles, legends and axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import NDArray

from hedgerow.report.lettering import literal, percent, shortened
from hedgerow.report.palette import NEUTRAL

SIZE = (6.4, 4.2)
NO_OUTCOMES = "No forecast has an outcome yet."
Entries = list[tuple[Any, str]]


def new_figure(size: tuple[float, float]) -> Figure:
    """A figure that `pyplot.show` and notebooks know of. Pages do without, so they never load a backend."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.12))


def framed(ax: Axes | None, title: str, subtitle: str = "", size: tuple[float, float] = SIZE) -> Axes:
    ax = new_figure(size).add_subplot() if ax is None else ax
    ax.set_title(title, loc="left", fontsize=11, fontweight="bold", pad=19 if subtitle else 8)
    if subtitle:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        ax.annotate(subtitle, (0, 1), (0, 6), fontsize=9, alpha=0.75, **place, **literal(subtitle))
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(NEUTRAL)
    ax.tick_params(labelsize=9, color=NEUTRAL)
    ax.grid(axis="y", color=NEUTRAL, alpha=0.18, linewidth=0.6)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(9)
        axis.set_major_formatter(_Numbers())
    return ax


class _Numbers(ticker.ScalarFormatter):
    """Ticks that each read in full, with no multiplier in the corner where the subtitle is."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        low, high = sorted(self.axis.get_view_interval()) if self.axis else (x, x)
        size = max(abs(low), abs(high))
        x = 0.0 if abs(x) < 1e-12 * size else x
        if 1e5 <= size < min(1e15, 20 * (high - low)):
            return str(ticker.EngFormatter(sep="")(x))
        return self.fix_minus(f"{x:,.10g}")

    def get_offset(self) -> str:
        return ""


def blank(ax: Axes, reason: str) -> Axes:
    """Say why there is nothing to draw."""
    ax.text(0.5, 0.5, reason, transform=ax.transAxes, ha="center", va="center", color=NEUTRAL)
    ax.set(xticks=[], yticks=[])
    return ax


def legend(ax: Axes, entries: Entries) -> None:
    """Below the plot, in as many columns as fit its width."""
    labels = [label for _, label in entries]
    inches = 1.08 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    widths = np.array([0.5 + 0.066 * len(label) for label in labels])
    fitting = (n for n in range(len(labels), 0, -1) if sum(map(max, np.array_split(widths, n))) <= inches)
    columns = next(fitting, 1)
    # Labels are filled in afterwards, because Matplotlib may drop those that start with an underscore.
    box = ax.legend(
        [handle for handle, _ in entries],
        ["-"] * len(labels),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.2 if ax.get_xlabel() else 3.7,
        borderpad=0,
        ncols=columns,
        frameon=False,
        fontsize=9,
        handlelength=1.6,
        handletextpad=0.5,
        columnspacing=1.2,
        labelspacing=0.3,
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **literal(label))


def time_axis(ax: Axes, times: NDArray[Any], name: str) -> None:
    """Call it after drawing. `name` labels an axis of whole numbers."""
    ax.margins(x=0.01)
    if times.dtype.kind == "M":
        if times[0] == times[-1]:
            ax.set_xlim(times[0] - np.timedelta64(2, "D"), times[0] + np.timedelta64(2, "D"))
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        ax.xaxis.get_offset_text().set_fontsize(9)
    else:
        if times[0] == times[-1]:
            ax.set_xlim(times[0] - 1, times[0] + 1)
        counting_axis(ax, name)
        if times[-1] < 1e5:  # these may be years
            ax.xaxis.set_major_formatter("{x:.0f}")


def counting_axis(ax: Axes, name: str) -> None:
    ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set_xlabel(name)


def log_axis(ax: Axes, which: str) -> None:
    """A log scale whose ticks read as plain numbers. Call it after drawing."""
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=7))
    axis.set_major_formatter(lambda x, _: f"{x:,.0f}" if 1 <= x < 1e6 and x == round(x) else f"{x:.3g}")
    axis.set_minor_locator(ticker.NullLocator())


def percent_axis(axis: Axis) -> None:
    axis.set_major_formatter(lambda x, _: f"{round(100 * x, 9) + 0.0:g}%".replace("-", "−"))


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """One named row for each bar, from the top."""
    ax.set_yticks(range(len(names)), names, **literal("".join(names)))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", visible=False)
    ax.spines["left"].set_visible(False)


def change_bars(
    ax: Axes, names: Sequence[Any], changes: NDArray[Any], marks: Sequence[str], **style: Any
) -> None:
    """Named bars of relative change. A huge one is cut, to spare the rest, but labelled in full."""
    finite = np.append(changes[np.isfinite(changes)], 0.0)
    lengths = np.nan_to_num(changes).clip(max=max(3 * abs(finite.min()), 3 * np.median(abs(finite)), 0.1))
    labels = [
        "… " * bool(c > n) + percent(c) + mark for c, n, mark in zip(changes, lengths, marks, strict=True)
    ]
    ax.bar_label(ax.barh(range(len(names)), lengths, height=0.62, **style), labels, padding=3, fontsize=8.5)
    ax.axvline(0, color=NEUTRAL, linewidth=0.8)
    low, high = min(lengths.min(), 0), max(lengths.max(), 0)
    room = 0.42 * (high - low) or 0.01
    ax.set_xlim(low - room * (1 if low < 0 else 0.05), high + room * (1 if high > 0 else 0.6))
    ax.locator_params(axis="x", nbins=5)
    percent_axis(ax.xaxis)
    name_rows(ax, [shortened(name, 24) for name in names])
