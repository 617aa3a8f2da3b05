"""Bernstein online aggregation (Wintenberger, 2017)."""

from dataclasses import dataclass

from hedgerow.lanes import Vector, anyof, sqrt, total, where
from hedgerow.losses.row_loss import TINY
from hedgerow.rules.rule import Rule
from hedgerow.rules.weigher import Weigher, exponentiate, faded


class Bernstein(Weigher):
    credit: Vector
    squares: Vector
    rate: Vector  # 0 until the expert has had a regret

    def score(self, awake: Vector, scores: Vector) -> None:
        tried = (awake > 0.0) & (self.rate > 0.0)
        scores[:] = self.rate * self.credit
        exponentiate(scores, tried)
        scores *= self.prior * self.rate
        if anyof((awake > 0.0) & (self.rate == 0.0)):
            share = total(where(tried, self.prior, 0.0)) / total(scores)
            scores[:] = where(tried, scores * share, self.prior)

    def learn(self, regret: Vector) -> None:
        if self.forget > 0.0:  # a sleeper keeps its past, or its rate and weight would grow unchecked
            self.credit[:] = where(regret != 0.0, faded(self.credit, self.forget), self.credit)
            self.squares[:] = where(regret != 0.0, faded(self.squares, self.forget), self.squares)
        self.squares += regret * regret
        self.rate[:] = where(self.squares > TINY, 1.0 / sqrt(2.2 * self.squares), 0.0)
        self.credit += regret - self.rate * (regret * regret)


@dataclass(frozen=True)
class BOA(Rule):
    """p ∝ π η exp(ηQ), with η = 1/√(2.2 V) and Q = Σ (r − ηr²). Experts with V = 0 keep their prior."""

    state = Bernstein
    linearised = True
