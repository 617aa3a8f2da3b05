"""The losses of a finished table: of the combination, the mean, the median and each expert."""

import math
from dataclasses import dataclass

import numpy as np

from hedgerow.arrays import Floats, Ints
from hedgerow.engine.forecasts import BLOCK, ForecastMatrix, RowReader, doubles, integers
from hedgerow.engine.recipe import LARGE
from hedgerow.lanes import Doubles, Integers, Record, Rows, Vector, bind, total, where
from hedgerow.losses import Loss
from hedgerow.losses.judge import Judge
from hedgerow.rules.baselines import middle


class Scorer(Record):
    length: int
    order: Integers  # never set: rows are read as they lie
    outcomes: Doubles
    combined: Doubles
    parameters: Doubles
    groups: Integers
    by_row: Doubles
    counts: Rows
    losses: Rows
    regrets: Rows
    judge: Judge
    forecasts: RowReader
    x: Vector
    awake: Vector
    work: Vector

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
        self.judge.values(self.work, y, self.x, self.awake)
        group = self.groups[row]
        counts, losses, regrets = self.counts[group], self.losses[group], self.regrets[group]
        counts += self.awake
        losses += where(self.awake > 0.0, self.work, 0.0)
        regrets += where(self.awake > 0.0, self.by_row[5 * row + 2] - self.work, 0.0)


@dataclass(frozen=True)
class Scored:
    """Attributes:
    by_row: (rows, 5): the mean, the median, then the losses of the combination and of those two. NaN where
        nothing is scored.
    counts, losses, regrets: (groups, width): an expert's scored rows, its loss on them, and how much more
        the combination lost.
    """

    by_row: Floats
    counts: Floats
    losses: Floats
    regrets: Floats


def score(
    loss: Loss,
    forecasts: ForecastMatrix,
    outcomes: Floats,
    combined: Floats,
    parameters: Floats | None,
    groups: Ints,
    group_count: int,
) -> Scored:
    """`groups` numbers each row that has a forecast."""
    scored = Scored(np.full((forecasts.length, 5), math.nan), *np.zeros((3, group_count, forecasts.width)))
    scorer = Scorer.zeros(forecasts.width)
    functions = loss.attach(scorer.judge, forecasts.length * forecasts.width > LARGE)
    forecasts.attach(scorer.forecasts)
    scorer.length, scorer.outcomes, scorer.combined = forecasts.length, doubles(outcomes), doubles(combined)
    scorer.parameters, scorer.groups = None if parameters is None else doubles(parameters), integers(groups)
    for name, array in vars(scored).items():
        setattr(scorer, name, array)
    bind(scorer, "run")()
    del functions
    return scored
