"""AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014)."""

from dataclasses import dataclass
from typing import Any

from hedgerow.lanes import Vector, log, total
from hedgerow.losses import Loss
from hedgerow.rules.exponential import Exponential
from hedgerow.rules.ledger import ledger_proof, surprise
from hedgerow.rules.rule import Proof, Rule
from hedgerow.rules.weigher import faded


class Adaptive(Exponential):
    """The slack is Δ, the sum of the gaps. Each is a difference of potentials, so nothing underflows."""

    def fade(self) -> None:
        self.regret[:] = faded(self.regret, self.forget)
        self.slack = faded(self.slack, self.forget)
        self.temperature = self.slack / self.log_count
        self.refresh()

    def learn(self, regret: Vector) -> None:
        lead, mass = self.lead, self.q_total
        mean = total(self.q * regret) / mass
        self.regret += regret
        self.refresh()
        gap = self.lead - lead + self.temperature * log(self.q_total / mass) - mean
        self.drift += mean
        self.slack += min(max(gap, 0.0), self.span_of(regret))
        self.temperature = max(self.temperature, self.slack / self.log_count)
        self.refresh()


@dataclass(frozen=True)
class AdaHedge(Rule):
    """Hedge with η = ln K/Δ, where Δ sums the mixability gaps. Its regret is at most 2Δ at any scale.

    It follows the leader while that works, and is as safe as Hedge when it does not.
    """

    state = Adaptive

    def prove(self, streams: Any, loss: Loss, linearised: bool) -> Proof:
        weigher = streams.forecaster.weigher
        head = weigher.temperature[:, None] * surprise(weigher)
        return ledger_proof(weigher, head, "AdaHedge: Δ (1 + ln(1/π)/ln K) + the measured costs")
