"""ML-Prod (Gaillard, Stoltz and van Erven, 2014), in a form that does not depend on the unit."""

from dataclasses import dataclass
from typing import Any

from hedgerow.lanes import Vector, largest, log, maximum, sqrt
from hedgerow.losses.row_loss import TINY
from hedgerow.rules.rule import Rule
from hedgerow.rules.weigher import Weigher, exponentiate, faded


class Product(Weigher):
    peak: float
    credit: Vector  # Q/η, which needs no rescaling when η changes
    squares: Vector
    peaks: Vector
    rate: Vector

    def new_rate(self) -> Any:
        return 1.0 / sqrt(
            maximum(4.0 * self.peaks, (self.squares + max(self.peak, TINY)) * (1.0 / self.log_count))
        )

    def welcome(self, added: Vector) -> None:
        self.rate[:] = self.new_rate()

    def score(self, awake: Vector, scores: Vector) -> None:
        scores[:] = self.rate * self.credit
        exponentiate(scores, awake > 0.0)
        scores *= self.prior * self.rate

    def fade(self) -> None:
        self.credit[:] = faded(self.credit, self.forget)
        self.squares[:] = faded(self.squares, self.forget)
        self.peaks[:] = faded(self.peaks, self.forget)

    def learn(self, regret: Vector) -> None:
        self.squares += regret * regret
        self.peaks[:] = maximum(self.peaks, regret * regret)
        self.peak = largest(self.peaks)
        self.rate[:] = self.new_rate()
        self.credit += log(1.0 + self.rate * regret) / self.rate


@dataclass(frozen=True)
class MLProd(Rule):
    """p ∝ π η exp(Q), with Q ← (η′/η) Q + ln(1 + η′r) and η′ = min(1/(2 max |r|), √(ln K/(B + V))).

    The maximum and V are each expert's own; B is the largest r² of anyone. Q starts at 0, so no
    starting rate is needed: until some regret is not 0, the weights are the prior.
    """

    state = Product
    linearised = True
