"""ML-Poly (Gaillard, Stoltz and van Erven, 2014)."""

from dataclasses import dataclass

from hedgerow.lanes import Vector, anyof, largest, maximum
from hedgerow.losses.row_loss import TINY
from hedgerow.rules.rule import Rule
from hedgerow.rules.weigher import Weigher, faded


class Polynomial(Weigher):
    peak: float
    regret: Vector
    squares: Vector

    def score(self, awake: Vector, scores: Vector) -> None:
        scores[:] = self.prior * maximum(self.regret, 0.0) / (self.squares + max(self.peak, TINY))

    def fade(self) -> None:
        self.regret[:] = faded(self.regret, self.forget)
        self.squares[:] = faded(self.squares, self.forget)
        self.peak = faded(self.peak, self.forget)

    def learn(self, regret: Vector) -> None:
        self.regret += regret
        self.squares += regret * regret
        if anyof(regret * regret > self.peak):
            self.peak = largest(regret * regret)


@dataclass(frozen=True)
class MLPoly(Rule):
    """p ∝ π max(R, 0)/(B + V), where V sums an expert's squared regrets and B is the largest so far.

    It has no parameter, and gives exactly no weight to experts that it has beaten.
    """

    state = Polynomial
    linearised = True
