"""A first table with one time does not show the unit of horizons, so the next ones may correct the guess."""

from dataclasses import replace

import polars as pl

from hedgerow.daily.day import forget_learning
from hedgerow.daily.journal import Journal, stacked
from hedgerow.daily.manifest import BEGINNING
from hedgerow.daily.store import Store
from hedgerow.errors import InputError
from hedgerow.panel import Intake
from hedgerow.panel.panel import present
from hedgerow.panel.schema import shortest_horizon
from hedgerow.panel.units import sampled_rows, with_unit

_ENOUGH = 3  # times, so that one missed or misdated day does not decide


def with_unit_reviewed(store: Store, intake: Intake, is_given: bool, lag: int) -> Intake:
    """The intake with the unit that all forecasts so far show. If that is new, the books must catch up."""
    manifest, schema = store.manifest, intake.schema
    books, panel = list(manifest.books.values()), next(iter(intake.panels.values()))
    if is_given or schema.layout == "hubverse" or any(b.bookmarks[0].position != BEGINNING for b in books):
        manifest.is_unit_guessed = False
    elif not books:
        manifest.is_unit_guessed = panel.keys["time"].min() == panel.keys["time"].max()
        if manifest.is_unit_guessed and lag and "origin" not in panel.keys.columns:
            raise InputError(
                "a table with only one time does not show what the lag counts: pass unit= (--unit)"
            )
    if not (books and manifest.is_unit_guessed and panel.has_forecast.any()):
        return intake
    frames = [*map(Journal(store, books[0], schema.clock).read, books[0].rows), panel.keys]
    keys = stacked(frame.select(present(frame, "origin", "time")) for frame in frames).unique().drop_nulls()
    manifest.is_unit_guessed = keys["time"].n_unique() < _ENOUGH
    has_made_origins = "horizon" in schema.roles and "origin" not in schema.roles
    shown = keys.select("time") if has_made_origins else keys
    clock = with_unit(schema.clock, shown.sort(pl.all()), sampled_rows(len(shown)))
    if clock == schema.clock:
        return intake
    if has_made_origins:
        raise InputError(
            f"the state began with one time, and took the unit of horizons as {schema.clock.unit}, but this "
            f"table suggests {clock.unit}: pass unit= (--unit), with a new state if the guess was wrong"
        )
    for book in books:
        book.is_behind = True
        forget_learning(book)
    schema = replace(schema, clock=clock, shortest=shortest_horizon(keys, clock, None))
    return replace(
        intake, schema=schema, panels={n: replace(p, clock=clock) for n, p in intake.panels.items()}
    )
