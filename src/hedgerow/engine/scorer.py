"""The losses of a combination, the mean, the median and each expert, in one pass over the forecasts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.cells import BLOCK, Cells, Source, doubles, integers
from hedgerow.engine.method import LARGE
from hedgerow.lanes import Doubles, Integers, Record, Vector, bind, total, where
from hedgerow.losses import Loss
from hedgerow.losses.judge import Judge
from hedgerow.rules.baselines import middle


class Scorer(Record):
    length: int
    order: Integers  # never set: rows are read as they lie
    outcomes: Doubles
    combined: Doubles
    parameters: Doubles
    experts: Integers  # of each entry of sparse forecasts
    by_row: Doubles  # five to a row: the mean, the median, then the losses of the combination and of those
    by_expert: Doubles  # three to an expert: its rounds, its loss, and the combination's loss in them
    judge: Judge
    forecasts: Source
    x: Vector
    awake: Vector
    losses: Vector

    def run(self) -> None:
        for row in range(self.length):
            if row % BLOCK == 0:
                self.forecasts.stage(self.order, row, min(row + BLOCK, self.length))
            cells = self.forecasts.read(row, row % BLOCK)
            self.awake[:] = cells == cells
            self.x[:] = where(cells == cells, cells, 0.0)
            count, y = total(self.awake), self.outcomes[row]
            if count == 0.0:
                continue
            low, high = middle(self.x, self.awake)
            self.by_row[5 * row], self.by_row[5 * row + 1] = total(self.x) / count, 0.5 * (low + high)
            if y == y and self.combined[row] == self.combined[row]:
                self.score(row, y)

    def score(self, row: int, y: float) -> None:
        if self.parameters:
            self.judge.parameter = self.parameters[row]
        for i in range(3):
            f = self.by_row[5 * row + i - 1] if i else self.combined[row]
            self.by_row[5 * row + 2 + i] = self.judge.value(y, f)
        self.judge.values(self.losses, y, self.x, self.awake)
        source = self.forecasts
        first, last = (source.starts[row], source.starts[row + 1]) if self.experts else (0, self.width)
        for cell in range(first, last):
            lane, expert = (source.lanes[cell], self.experts[cell]) if self.experts else (cell, cell)
            if self.awake[lane]:
                self.by_expert[3 * expert] += 1.0
                self.by_expert[3 * expert + 1] += self.losses[lane]
                self.by_expert[3 * expert + 2] += self.by_row[5 * row + 2]


@dataclass(frozen=True)
class Scored:
    """`Scorer.by_row`, (rows, 5), NaN where nothing is scored; and `Scorer.by_expert`, (experts, 3)."""

    by_row: NDArray[np.float64]
    by_expert: NDArray[np.float64]


def score(
    loss: Loss,
    forecasts: Cells,
    outcomes: Any,
    combined: Any,
    parameters: Any,
    entry_experts: Any,
    experts: int,
) -> Scored:
    scored = Scored(np.full((forecasts.length, 5), math.nan), np.zeros((experts, 3)))
    scorer = Scorer.zeros(forecasts.width)
    functions = loss.attach(scorer.judge, forecasts.length * forecasts.width > LARGE)
    forecasts.attach(scorer.forecasts)
    scorer.length, scorer.outcomes, scorer.combined = forecasts.length, doubles(outcomes), doubles(combined)
    scorer.parameters = None if parameters is None else doubles(parameters)
    scorer.experts = None if entry_experts is None else integers(entry_experts)
    scorer.by_row, scorer.by_expert = scored.by_row, scored.by_expert
    bind(scorer, "run")()
    del functions
    return scored
