"""Lets go of series and experts that have long given no forecast."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.daily.checkpoint import Checkpoint, in_streams
from hedgerow.engine.recipe import Recipe
from hedgerow.method.combination import MAIN
from hedgerow.method.experts import ExpertIndex
from hedgerow.panel.panel import present


def without_retired(checkpoint: Checkpoint, recipes: Mapping[str, Recipe], wait: int) -> Checkpoint:
    """Without those last seen `wait` origins before the checkpoint's latest. They leave the ledger too."""
    if checkpoint.ledger is None:
        return checkpoint
    return _without_experts(
        _without_units(checkpoint, checkpoint.serial - wait), recipes[MAIN], checkpoint.serial - wait
    )


def _without_units(checkpoint: Checkpoint, limit: int) -> Checkpoint:
    ledger, is_gone = checkpoint.ledger, checkpoint.marks["fades"] <= limit
    if ledger is None or not is_gone.any():
        return checkpoint
    unit, gone = (
        present(ledger.sets, "series", "group")[0],
        checkpoint.marks["unit"].filter(is_gone).implode(),
    )
    stays, learned = ~pl.col(unit).is_in(gone), dict(checkpoint.learned)
    for output, one in learned.items():
        if unit in one.streams.columns:
            kept, columns = one.streams.select(stays).to_series(), one.experts.columns
            experts = replace(one.experts, columns=None if columns is None else columns.filter(stays))
            learned[output] = replace(
                one, streams=one.streams.filter(kept), states=one.states[kept.to_numpy()], experts=experts
            )
    rows = ledger.sets.select(stays).to_series().to_numpy()
    sums = {name: value[rows] for name, value in vars(ledger).items() if isinstance(value, np.ndarray)}
    share = sums["counts"][:, -1].sum() / max(ledger.counts[:, -1].sum(), 1.0)
    sets = in_streams(ledger.sets.filter(rows), learned[MAIN].streams)
    ledger = replace(ledger, sets=sets, forecasts=ledger.forecasts * share, **sums)
    marks = checkpoint.marks.with_columns(fades=pl.when(~is_gone).then("fades"))  # its old rows must stay old
    return replace(checkpoint, learned=learned, ledger=ledger, current=checkpoint.current[rows], marks=marks)


def _without_experts(checkpoint: Checkpoint, recipe: Recipe, limit: int) -> Checkpoint:
    """Experts with columns of their own series' leave with those series."""
    main, ledger = checkpoint.learned[MAIN], checkpoint.ledger
    kept = [k for k, name in enumerate(main.experts.names) if checkpoint.last_seen.get(name, 0) > limit]
    if ledger is None or main.experts.columns is not None or len(kept) in (0, main.experts.width):
        return checkpoint
    width, names = main.experts.width, [main.experts.names[k] for k in kept]
    states = recipe.stream_type(main.states, width).narrowed(kept)
    states.experts = (states.prior > 0).sum(axis=1)
    advice = (
        None if main.advice is None else recipe.forecaster.advice_type(main.advice, width).narrowed(kept).data
    )
    main = replace(main, experts=ExpertIndex(names, len(kept)), states=states.data, advice=advice)
    sums = {
        name: value[:, [*kept, -1]]
        for name, value in vars(ledger).items()
        if np.ndim(value) == 2 and name != "sets"
    }
    return replace(
        checkpoint,
        learned=checkpoint.learned | {MAIN: main},
        ledger=replace(ledger, **sums),
        current=checkpoint.current[:, kept],
    )
