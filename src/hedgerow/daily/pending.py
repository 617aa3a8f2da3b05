"""A checkpoint's pending rows: those that it has issued and not learned.

Each has its keys, its `id`, the serial number from which it `fades`, and for each output column what the
rule remembers of it: one column for each number, such as `combined.forecast.0`. The forecasts stay in the
journal. A chunk's `rows` are those that lack an outcome, and its `run` is the one as of which all do, or 0.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from hedgerow.arrays import Floats, Ints
from hedgerow.daily.journal import Journal
from hedgerow.daily.manifest import Chunk
from hedgerow.engine.recipe import Recipe
from hedgerow.method.combination import MAIN, Learned
from hedgerow.online.saving import fields_of
from hedgerow.rules.forecaster import Round

_BLOCK = 1 << 14
_NOT_KEPT = (f"{MAIN}.x", f"{MAIN}.awake", f"{MAIN}.correction")


def _numbers(rounds: Round, output: str) -> dict[str, Floats]:
    """A writable view of each number that is kept."""
    fields = {path: leaf for path, leaf in fields_of(rounds, output) if path not in _NOT_KEPT}
    return {
        f"{path}.{at}": leaf[(slice(None), *index)]
        for path, leaf in fields.items()
        for at, index in enumerate(np.ndindex(leaf.shape[1:]))
    }


def remembered(
    rows: pl.DataFrame, learned: Mapping[str, Learned], recipes: Mapping[str, Recipe]
) -> pl.DataFrame:
    """Those of a panel's `rows` that wait under any output column, with what is remembered of them."""
    waiting = np.flatnonzero(np.bincount(np.concatenate([one.rows for one in learned.values()])))
    columns = []
    for output, one in learned.items():
        places = np.full(len(rows), -1)
        places[one.rows] = np.arange(len(one.rows))
        at = pl.Series(places[waiting]).replace(-1, None)
        kind, width = recipes[output].round_type, one.experts.width
        blocks = [  # a block of rounds stays in the cache while its numbers are picked out
            {
                name: values.copy()
                for name, values in _numbers(kind(one.rounds[start : start + _BLOCK], width), output).items()
            }
            for start in range(0, max(len(one.rounds), 1), _BLOCK)
        ]
        columns += [
            pl.Series(name, np.concatenate([block[name] for block in blocks])).gather(at)
            for name in blocks[0]
        ]
    waiting_rows: pl.DataFrame = rows[waiting]
    return waiting_rows.with_columns(columns)


def recalled(rows: pl.DataFrame, output: str, recipe: Recipe, width: int) -> tuple[Ints, Floats]:
    """Those of some pending `rows` that wait under an output column, and their rounds."""
    forecast = rows.get_column(f"{output}.forecast.0", default=pl.Series(dtype=pl.Float64))
    waiting = forecast.is_not_null().arg_true()
    rounds = recipe.round_type.zeros(width, len(waiting))
    for name, values in _numbers(rounds, output).items():
        if name in rows.columns:
            values[...] = rows[name].gather(waiting).fill_null(0).to_numpy()
    return waiting.to_numpy().astype(np.int64), rounds.data


def may_be_settled(chunk: Chunk, outcomes: list[Chunk]) -> bool:
    low, high = chunk.ranges["time"]
    later = (one.ranges["time"] for one in outcomes if one.run > chunk.run)
    return any(first <= high and low <= last for first, last in later)


def written(journal: Journal, rows: pl.DataFrame, run: int) -> list[Chunk]:
    """`rows` also have `y`."""
    rows = rows.with_columns(lacks=pl.col("y").is_null()).drop("y")
    parts = journal.store.put_chunks(rows, run, ["time", "fades"])
    return [
        chunk._replace(rows=int(part["lacks"].sum()), run=run * part["lacks"].all()) for chunk, part in parts
    ]
