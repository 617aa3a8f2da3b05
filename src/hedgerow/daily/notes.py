"""What a run has to say about its rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from hedgerow.daily.arrivals import Arrivals
from hedgerow.daily.checkpoint import marks_of
from hedgerow.daily.replay import Replay
from hedgerow.daily.series import named
from hedgerow.errors import InputError
from hedgerow.panel.panel import issue_column
from hedgerow.results.wording import count, listing, spelled

_LEAP = 100  # units of time
_TOO_OLD = (
    "they are from before the latest {window:,} origins, to which the journal reaches back (window=, "
    "--window), or are for a time whose outcome is already learned"
)
_NOTES = {
    "too old": ("row", f"Left {{}} empty: {_TOO_OLD}."),
    "blank": ("row", "Left {} empty: no expert gave a forecast."),
    "reissued": ("row", "Combined {} again, since forecasts changed before the outcome was learned."),
    "changed": ("row", "Kept what was issued for {} whose forecasts changed too late to be combined again."),
    "revised": ("outcome", "Took the new value of {}."),
    "too late": ("revised outcome", "Could not relearn {}: the journal does not reach back so far."),
    "unmatched": ("outcome", "Found no forecast for {}: the state holds none for that series and time."),
    "expired": ("pending row", "Dropped {} whose outcome never came."),
}


def on_counts(counts: dict[str, int], window: int) -> Iterator[str]:
    for name, (noun, sentence) in _NOTES.items():
        if counts.get(name):
            yield sentence.format(count(counts[name], noun), window=window)


def newcomers(replay: Replay, arrivals: Arrivals, experts: set[str]) -> list[str]:
    """The experts and series that join today, given the `experts` so far."""
    journal, rows = replay.journal, arrivals.issuing
    if not experts or replay.today is None:
        return []
    joined = {"expert": [name for name in replay.today.experts if name not in experts]}
    if replay.method.by == "series" and "series" in rows.columns:
        new = rows.select(unit=pl.col("series").unique()).join(
            marks_of(journal, journal.book.bookmarks[-1]), "unit", "anti"
        )
        joined["series"] = named(journal, new, "unit")["unit"].sort().to_list()
    return [
        f"The state gains {count(len(names), noun)}: {listing(names)}."
        for noun, names in joined.items()
        if names
    ]


def refuse_leap(replay: Replay, arrivals: Arrivals, window: int) -> None:
    """A misdated file does no harm, unless it has so many origins that the journal would lose the present."""
    turns, front, clock = arrivals.issuing["turn"], replay.journal.book.front, replay.journal.clock
    if turns.is_empty() or not replay.journal.book.rows:
        return
    first = int(turns.to_numpy().min())
    if first - front <= arrivals.front - first or (origins := turns.n_unique()) < window:
        return
    ends = pl.Series([front, first])
    if clock.horizon(ends[:1], ends[1:])[0] > _LEAP:
        before, after = map(spelled, clock.times(ends))
        raise InputError(
            f"the table leaps from {before}, where the state is, to {after}, and its "
            f"{count(origins, 'origin')} would put all earlier ones out of reach: if the dates are right, "
            f"pass window={origins + 1} (--window)"
        )


def _awaits_forecasts(replay: Replay) -> bool:
    """Whether rows with neither a forecast nor an outcome are all that the table has, or are new."""
    panel = replay.today
    assert panel is not None
    is_blank = ~panel.has_forecast & np.isnan(panel.keys["y"].to_numpy())
    is_new = panel.keys[issue_column(panel.keys)].filter(is_blank) > replay.journal.book.front
    return bool(panel.experts and is_new.any()) or 0 < is_blank.sum() == len(panel)


def refuse_if_all_empty(arrivals: list[Arrivals], replays: list[Replay], window: int) -> None:
    """Refuse a table that asks for forecasts and would get none."""
    if any(len(news.issuing) or len(news.repeats) for news in arrivals):
        return
    if too_old := sum(news.counts["too old"] for news in arrivals):
        raise InputError(
            f"none of the table's {count(too_old, 'row')} can be combined: {_TOO_OLD.format(window=window)}"
        )
    if any(map(_awaits_forecasts, replays)):
        raise InputError("none of the table's rows can be combined: every forecast is empty")
