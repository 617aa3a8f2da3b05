"""The output type sample, as a weighted pool of the models' own samples.

The rule combines a few quantiles of each model's samples. The pool's weights are those of the mixture of
models that is nearest to that combination, in the distance of the continuous ranked probability score.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.arrays import Floats, Ints
from hedgerow.panel.columns import Roles
from hedgerow.panel.hubverse.compact import numbered
from hedgerow.panel.hubverse.config import Config, OutputType, fitting
from hedgerow.panel.panel import present

LEVELS = np.round(np.linspace(0.05, 0.95, 10), 2)
_RIDGE = 1e-6  # makes models that say the same share their weight
_PAIRS = 1 << 20  # of quantiles, compared at a time


def quantiles(cells: pl.DataFrame) -> pl.DataFrame:
    """For each `forecast` and `expert`, a row for each level's `step`, with a sample's `value` and `at`."""
    ordered = cells.select("forecast", "expert", "value", "at").sort("forecast", "expert", "value")
    counts = (
        ordered.group_by("forecast", "expert", maintain_order=True).len()["len"].to_numpy().astype(np.int64)
    )
    rows = (np.cumsum(counts) - counts)[:, None] + (counts[:, None] * LEVELS).astype(np.int64)
    return ordered[rows.ravel()].with_columns(
        step=np.tile(np.arange(len(LEVELS), dtype=np.uint32), len(counts))
    )


@dataclass(frozen=True)
class Pool:
    """Attributes:
    cells: The `forecast`, `expert`, `output_type_id` and `value` of each sample.
    tasks, keys: The task ids and the keys of each forecast.
    """

    cells: pl.DataFrame
    tasks: pl.DataFrame
    keys: pl.DataFrame
    roles: Roles
    config: Config

    def drawn(self, combined: Floats) -> pl.DataFrame:
        """Each pooled sample's `forecast`, `value`, and `output_type_id`, which counts from 1 in each round.

        `combined` has the quantiles of each forecast, one forecast after another.
        """
        combined, drawn = combined.reshape(-1, len(LEVELS)), []
        issue = self.keys[present(self.keys, "origin", "time")[0]]
        forecasts = pl.DataFrame({"issue": issue, "group": self._groups()}).with_row_index("forecast")
        forecasts = forecasts.filter(~np.isnan(combined).any(axis=1))
        for (_,), own in forecasts.group_by("issue", maintain_order=True):
            cells = self.cells.join(own.drop("issue"), "forecast", maintain_order="left")
            parts, count = [], 0
            for (group,), some in cells.group_by("group", maintain_order=True):
                rules = self._rules[group] if 0 <= group < len(self._rules) else None
                size = self._size(cells, rules)
                for forecast, values in self._units(some, rules):
                    draws = _draws(values, combined[forecast], size)
                    ids = np.repeat(np.arange(count + 1, count + size + 1), len(forecast))
                    parts.append((np.tile(forecast, size), ids, draws.ravel()))
                    count += size
            if parts:
                columns = map(np.concatenate, zip(*parts, strict=True))
                drawn.append(pl.DataFrame(dict(zip(_DRAWN, columns, strict=True)), _DRAWN))
        return pl.concat([pl.DataFrame(schema=_DRAWN), *drawn])

    @property
    def _rules(self) -> list[OutputType]:
        return [task.types["sample"] for task in self.config.tasks if "sample" in task.types]

    def _groups(self) -> pl.Series:
        """Each forecast's place in `_rules`; if the hub declares none for it, a number for its target."""
        targets = self.tasks.get_column("target", default=pl.repeat("", self.tasks.height, eager=True))
        groups = numbered(targets.to_frame())[1].cast(pl.Int64) + len(self._rules)
        declared = [(r, task) for r in self.config.rounds for task in r.tasks if "sample" in task.types]
        for at, (rounds, task) in reversed(list(enumerate(declared))):
            ids = {name: allowed for name, allowed in task.ids.items() if name not in rounds.derived}
            groups = groups.set(fitting(self.tasks, ids), at)
        return groups

    def _size(self, cells: pl.DataFrame, rules: OutputType | None) -> int:
        """As many samples as any model gave in the round, within the hub's limits."""
        most = int(cells.group_by("forecast", "expert").len()["len"].to_numpy().max())
        return int(np.clip(most, *rules.samples)) if rules and rules.samples else most

    def _units(self, cells: pl.DataFrame, rules: OutputType | None) -> Iterator[tuple[Ints, list[Floats]]]:
        """The forecasts that a sample spans, and each model's samples of them, as a matrix.

        Samples must all span the same tasks: those that most do. One that lacks any of them is left out.
        """
        forecasts = cells["forecast"].unique().sort()
        series, timing = (
            self.roles.get("series", []),
            {*self.roles.get("time", []), *self.roles.get("horizon", [])},
        )
        if rules is not None and rules.samples:
            compound = {*series, *timing} if rules.compound is None else set(rules.compound)
        else:
            compound = {*series, *([] if self._spans_times(cells) else timing)}
        ids = [self.tasks[name].gather(forecasts) for name in series]
        ids.append(self.keys["time"].gather(forecasts))
        fixed = [*(name in compound for name in series), bool(timing & compound)]
        layout = pl.DataFrame({"forecast": forecasts})
        for name, wanted in (("unit", True), ("slot", False)):
            columns = [column for column, is_fixed in zip(ids, fixed, strict=True) if is_fixed == wanted]
            frame = pl.DataFrame({str(at): c for at, c in enumerate([forecasts * 0, *columns])})
            layout = layout.with_columns(numbered(frame)[1].alias(name))
        cells, sample = cells.join(layout, "forecast"), ["unit", "expert", "output_type_id"]
        spans = cells.group_by("unit", "expert").agg(pl.col("slot").unique().sort()).group_by("slot").len()
        slots = max(spans.rows(), key=lambda span: (span[1], len(span[0]), span[0]))[0]
        cells = cells.filter(pl.col("slot").is_in(slots)).filter(pl.len().over(sample) == len(slots))
        cells = cells.sort(*sample, "slot")
        unit, expert, forecast, values = (
            cells[name].to_numpy().reshape(-1, len(slots)) for name in ("unit", "expert", "forecast", "value")
        )
        for rows in (
            np.split(np.arange(len(unit)), np.flatnonzero(np.diff(unit[:, 0])) + 1) if len(unit) else []
        ):
            yield forecast[rows[0]], np.split(values[rows], np.flatnonzero(np.diff(expert[rows, 0])) + 1)

    def _spans_times(self, cells: pl.DataFrame) -> bool:
        """Whether each model's sample ids recur from one time to the next, and so make paths."""
        cells = cells.with_columns(self.keys.select(present(self.keys, "series", "time"))[cells["forecast"]])
        own = ["expert", *present(cells, "series")]
        times = pl.col("time").n_unique()
        return bool(cells.select((pl.len().over(*own, "output_type_id") == times.over(own)).all()).item())


_DRAWN = {"forecast": pl.UInt32, "output_type_id": pl.Int64, "value": pl.Float64}


def _draws(models: list[Floats], combined: Floats, size: int) -> Floats:
    """Whole samples, from each model in proportion to its weight, evenly spread from its low to its high."""
    summaries = np.stack([np.sort(own, axis=0)[(len(own) * LEVELS).astype(int)].T for own in models], axis=1)
    counts = np.diff(np.round(size * np.cumsum([0, *mixture_weights(summaries, combined)]))).astype(int)
    chosen = []
    for own, count in zip(models, counts, strict=True):
        order = np.lexsort([own[:, 0], own.sum(axis=1)])
        chosen.append(own[order[((np.arange(count) + 0.5) * len(own) / max(count, 1)).astype(int)]])
    return np.concatenate(chosen)


def mixture_weights(models: Floats, combined: Floats) -> Floats:
    """The weights that minimise ∫ (Σ wₖ Fₖ − F)², summed over forecasts, each on its own scale.

    Args:
        models: The (forecasts, K, levels) quantiles of the Fₖ.
        combined: The (forecasts, levels) quantiles of F. If they are the plain mean, weights are equal.
    """
    from scipy.optimize import nnls

    width = models.shape[1]
    if np.abs(models.mean(axis=1) - combined).max() <= 1e-9 * np.abs(models).max():
        return np.full(width, 1 / width)
    every, gram = np.concatenate([models, combined[:, None]], axis=1), np.zeros((width, width))
    for some in np.array_split(every, min(len(every), 1 + len(every) * every[0].size ** 2 // _PAIRS)):
        gaps = np.abs(some[:, :, None, :, None] - some[:, None, :, None, :]).mean(axis=(3, 4))
        products = gaps[:, :-1, -1:] + gaps[:, -1:, :-1] - gaps[:, :-1, :-1] - gaps[:, -1:, -1:]
        scales = np.median(np.diagonal(gaps, axis1=1, axis2=2), axis=1) + np.median(gaps[:, -1], axis=1)
        gram += (
            products / np.where(scales > 0, scales, np.maximum(gaps.max(axis=(1, 2)), 1e-300))[:, None, None]
        ).sum(axis=0)
    sizes, axes = np.linalg.eigh(gram / len(every))
    roots = np.sqrt(np.maximum(sizes, 0) + _RIDGE)
    weights: Floats = nnls(roots[:, None] * axes.T, axes.sum(axis=0) / roots, maxiter=100 * width)[0]
    return weights / weights.sum()
