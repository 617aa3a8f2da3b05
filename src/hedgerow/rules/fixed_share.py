"""Fixed share (Herbster and Warmuth, 1998)."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow import checks
from hedgerow.lanes import Vector, exp, largest, log, total, where
from hedgerow.losses import Loss
from hedgerow.losses.row_loss import TINY
from hedgerow.rules.forecaster import Forecaster
from hedgerow.rules.grid import TEMPERATURES, UNPROVEN, TunedHedge, grid_of, start_grid
from hedgerow.rules.hedge import Hedge
from hedgerow.rules.ledger import Accountable, ledger_proof, surprise
from hedgerow.rules.rule import Proof, Rule

SHARES = (1e-4, 3e-3, 0.03, 0.2)


class Sharing(Accountable):
    share: float
    q: Vector  # adds up to 1

    def welcome(self, added: Vector) -> None:
        self.drift = max(self.drift, 0.0)
        self.q[:] = (self.q * (self.mass - total(added)) + added) / self.mass

    def score(self, awake: Vector, scores: Vector) -> None:
        scores[:] = self.q

    def fade(self) -> None:
        odds = where(self.prior > 0.0, self.q / self.prior, 1.0)
        self.q[:] = self.prior * exp((1.0 - self.forget) * log(odds))
        self.q /= total(self.q)

    def learn(self, regret: Vector) -> None:
        self.charge(total(self.q * regret), self.span_of(regret))
        known = where(self.prior > 0.0, regret, -math.inf)
        self.q *= exp((known - largest(known)) * (1.0 / (self.temperature + TINY)))
        self.q[:] = (self.share / self.mass) * self.prior + ((1.0 - self.share) / total(self.q)) * self.q


@dataclass(frozen=True)
class FixedShare(Rule):
    """Hedge that hands a share of the weight back to the prior each round, to follow a changing leader.

    A parameter left out tunes itself, on a grid of 8 rates and 4 shares weighed by AdaHedge.

    Attributes:
        rate: The fixed η.
        share: The share α, about the expected number of switches per round.
    """

    rate: float | None = None
    share: float | None = None
    state = Sharing

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is not None:
            checks.number("rate", self.rate, 0)
        if self.share is not None:
            checks.number("share", self.share, 0, 1, "[]")

    def _settings(self) -> list[tuple[float, float]]:
        """Each member's heat, which is 0 at a fixed rate, and its share."""
        heats = TEMPERATURES if self.rate is None else [0.0]
        return list(itertools.product(heats, SHARES if self.share is None else [self.share]))

    def simplified(self) -> Rule:
        if self.share != 0:
            return self
        return TunedHedge(forget=self.forget) if self.rate is None else Hedge(self.rate, forget=self.forget)

    def forecaster(self, loss: Loss) -> type[Forecaster]:
        size = len(self._settings())
        return super().forecaster(loss) if size == 1 else grid_of(Sharing, size)

    def start(self, forecaster: Any, loss: Loss) -> None:
        settings = self._settings()
        if len(settings) == 1:
            super().start(forecaster, loss)
        else:
            start_grid(forecaster, [heat for heat, _ in settings], self.forget)
        members = [forecaster.weigher] if len(settings) == 1 else forecaster.members
        for member, (_, share) in zip(members, settings, strict=True):
            member.share, member.temperature = share, 1.0 / (self.rate or math.inf)

    def prove(self, streams: Any, loss: Loss, linearised: bool) -> Proof | str:
        if self.rate is None or self.share is None:
            return UNPROVEN
        if self.share == 1:
            return "with a share of 1 the weights never leave the prior"
        weigher = streams.forecaster.weigher
        staying = np.maximum(streams.rounds - 1, 0) * -math.log1p(-self.share)
        head = (surprise(weigher) + staying[:, None]) / self.rate
        return ledger_proof(weigher, head, "fixed share: Hedge's bound + (T − 1) ln(1/(1 − α))/η")
