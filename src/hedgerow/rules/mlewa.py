"""ML-EWA: exponential weights with a rate for each expert (Gaillard, Stoltz and van Erven, 2014)."""

from dataclasses import dataclass

from hedgerow.lanes import Vector, sqrt
from hedgerow.losses.row_loss import TINY
from hedgerow.rules.rule import Rule
from hedgerow.rules.weigher import Weigher, exponentiate, faded


class MultiRate(Weigher):
    caution: float  # extra variance, as a share of V
    regret: Vector
    squares: Vector

    def score(self, awake: Vector, scores: Vector) -> None:
        scores[:] = self.regret * sqrt(self.log_count / (1.0 + self.caution) / (self.squares + TINY))
        exponentiate(scores, awake > 0.0)
        scores *= self.prior

    def fade(self) -> None:
        self.regret[:] = faded(self.regret, self.forget)
        self.squares[:] = faded(self.squares, self.forget)

    def learn(self, regret: Vector) -> None:
        self.regret += regret
        self.squares += regret * regret


@dataclass(frozen=True)
class MLEWA(Rule):
    """p ∝ π exp(R √(ln K/V)), where V sums an expert's squared regrets. While V is 0, so is the exponent."""

    state = MultiRate
    linearised = True
