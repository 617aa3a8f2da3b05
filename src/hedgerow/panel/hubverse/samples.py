"""The output type sample, as a weighted pool of the models' own samples.

The rule combines a few quantiles of each model's samples. The pool's weights are those of the mixture of
models that is nearest to that combination. So a pool follows from what was issued, under any rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from hedgerow.arrays import Floats, Ints
from hedgerow.panel.columns import Roles, fold
from hedgerow.panel.hubverse.compact import numbered
from hedgerow.panel.hubverse.config import Config, OutputType, fitting
from hedgerow.panel.hubverse.mixture import mixture_weights
from hedgerow.panel.panel import issue_column

LEVELS = np.round(np.linspace(0.05, 0.95, 10), 2)
_DRAWN = {"forecast": pl.UInt32, "output_type_id": pl.Int64, "value": pl.Float64}


def rows_of(cells: pl.DataFrame) -> pl.DataFrame:
    """The panel's rows: for each `forecast` in order, a `step` for each level."""
    forecasts = cells.select("forecast", "at").unique("forecast", keep="first").sort("forecast")
    steps = pl.DataFrame({"step": range(len(LEVELS))})
    return forecasts.join(steps, how="cross", maintain_order="left_right")


def quantiles(cells: pl.DataFrame) -> pl.DataFrame:
    """The samples that are each model's quantiles, with their `row` in the panel."""
    ordered = cells.sort("forecast", "expert", "value")
    counts = ordered.group_by("forecast", "expert", maintain_order=True).len()["len"].to_numpy().astype(int)
    rows = (np.cumsum(counts) - counts)[:, None] + (counts[:, None] * LEVELS).astype(int)
    chosen: pl.DataFrame = ordered[rows.ravel()]
    steps = pl.int_range(pl.len(), dtype=pl.UInt32) % len(LEVELS)
    return chosen.with_columns(row=pl.col("forecast") * len(LEVELS) + steps)


@dataclass(frozen=True)
class Pool:
    """The models' samples.

    Attributes:
        cells: Each `value`, with the numbers of its `forecast`, its `expert` and its `sample`.
        tasks, keys: The task ids and the keys of each forecast.
    """

    cells: pl.DataFrame
    tasks: pl.DataFrame
    keys: pl.DataFrame
    roles: Roles
    config: Config

    def drawn(self, combined: Floats) -> pl.DataFrame:
        """Each sample's `forecast`, `value`, and `output_type_id`, counted from 1 in each round."""
        combined, drawn = combined.reshape(-1, len(LEVELS)), [pl.DataFrame(schema=_DRAWN)]
        forecasts = self.keys.select(issue=issue_column(self.keys), group=self._groups())
        forecasts = forecasts.with_row_index("forecast").filter(~np.isnan(combined.sum(axis=1)))
        for own in forecasts.partition_by("issue", include_key=False):
            cells = self.cells.join(own, "forecast", maintain_order="left")
            parts, size = list[tuple[Ints, Ints, Floats]](), self._size(cells)
            for (group,), some in cells.group_by("group", maintain_order=True):
                for forecast, values in self._units(some, self._rules.get(group)):
                    ids = np.repeat(np.arange(size) + len(parts) * size + 1, len(forecast))
                    parts.append((np.tile(forecast, size), ids, _draws(values, combined[forecast], size)))
            if parts:
                drawn.append(
                    pl.DataFrame([*map(np.concatenate, zip(*parts, strict=True))], _DRAWN, orient="col")
                )
        return pl.concat(drawn)

    @cached_property
    def _rules(self) -> dict[int, OutputType]:
        """By the place of their modelling task in the configuration."""
        return {
            at: task.types["sample"] for at, task in enumerate(self.config.tasks) if "sample" in task.types
        }

    def _groups(self) -> pl.Series:
        """Each forecast's key in `_rules`; or if it has none, a negative number for its target."""
        targets = self.tasks.get_column("target", default=pl.zeros(self.tasks.height, eager=True))
        groups = -1 - numbered(targets.to_frame())[1].cast(pl.Int64)
        derived = {name for rounds in self.config.rounds for name in rounds.derived}
        for at in reversed(self._rules):
            ids = {
                name: allowed for name, allowed in self.config.tasks[at].ids.items() if name not in derived
            }
            groups = groups.set(fitting(self.tasks, ids), at)
        return groups

    def _size(self, cells: pl.DataFrame) -> int:
        """As many samples as any model gave in the round, within the hub's limits for all its tasks."""
        size = int(cells.group_by("forecast", "expert").len()["len"].to_numpy().max(initial=0))
        for group in cells["group"].unique().sort():
            if group in self._rules and (limits := self._rules[group].samples):
                size = int(np.clip(size, *limits))
        return size

    def _units(self, cells: pl.DataFrame, rules: OutputType | None) -> Iterator[tuple[Ints, list[Floats]]]:
        """The forecasts that a sample spans, and each model's samples of them, as a matrix.

        Samples must all span the same tasks: those that most do. One that lacks any of them is left out.
        """
        names = self.roles.get("series", [])
        ids = pl.DataFrame({f"id {n}": self.tasks[n] for n in names} | {"time": self.keys["time"]})
        if rules is not None and rules.compound is not None:
            compound = set(map(fold, rules.compound))
            timing = {*self.roles.get("time", []), *self.roles.get("horizon", [])}
            spanned = [f"id {n}" for n in names if n not in compound] + ["time"] * (not timing & compound)
        else:
            spanned = _spanned(cells, ids)
        layout = ids.with_row_index("forecast").with_columns(one=0)[cells["forecast"].unique().sort()]
        unit, slot = (
            numbered(part)[1] for part in (layout.drop("forecast", *spanned), layout.select("one", *spanned))
        )
        cells = cells.join(layout.select("forecast", unit=unit, slot=slot), "forecast")
        spans = cells.group_by("unit", "expert").agg(pl.col("slot").unique().sort()).group_by("slot").len()
        slots = max(spans.rows(), key=lambda span: (span[1], len(span[0]), span[0]))[0]
        sample = ["unit", "expert", "sample"]
        cells = cells.filter(pl.col("slot").is_in(slots)).filter(pl.len().over(sample) == len(slots))
        cells = cells.sort(*sample, "slot")
        units, experts, forecasts, values = (
            cells[name].to_numpy().reshape(-1, len(slots)) for name in ("unit", "expert", "forecast", "value")
        )
        for rows in filter(len, _runs(units[:, 0])):
            yield forecasts[rows[0]], [values[rows[own]] for own in _runs(experts[rows, 0])]


def _runs(ordered: Ints) -> list[Ints]:
    """The positions of each run of equal values."""
    return np.split(np.arange(len(ordered)), np.flatnonzero(np.diff(ordered)) + 1)


def _spanned(cells: pl.DataFrame, ids: pl.DataFrame) -> list[str]:
    """Where the hub does not say, the task ids that samples run through.

    These are the times, if each model's samples run through all of its own; and any other task id, if every
    sample runs through all that any model gave, so that nothing is left out for its sake.
    """
    codes = pl.DataFrame([numbered(column.to_frame())[1].alias(column.name) for column in ids])
    cells, spanned = cells.select("expert", "sample").hstack(codes[cells["forecast"]]), []
    for name in ids.columns:
        others, count = (
            ["expert", *(other for other in ids.columns if other != name)],
            pl.col(name).n_unique(),
        )
        wanted = count.over(others) if name == "time" else count
        spanned += [name] * cells.select((pl.len().over(*others, "sample") == wanted).all()).item()
    return spanned


def _draws(models: list[Floats], combined: Floats, size: int) -> Floats:
    """Whole samples, from each model in proportion to its weight, evenly spread from its low to its high."""
    summaries = np.stack([np.sort(own, axis=0)[(len(own) * LEVELS).astype(int)].T for own in models], axis=1)
    counts = np.diff(np.round(size * np.cumsum([0, *mixture_weights(summaries, combined)]))).astype(int)
    chosen = []
    for own, count in zip(models, counts, strict=True):
        order = np.lexsort([*own.T, own.sum(axis=1)])
        chosen.append(own[order[((np.arange(count) + 0.5) * len(own) / max(count, 1)).astype(int)]])
    return np.concatenate(chosen, axis=None)
