"""Projected online gradient descent (Zinkevich, 2003)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.lanes import Vector, sqrt, total, where
from hedgerow.losses import Loss
from hedgerow.rules.ledger import Accountable, ledger_proof
from hedgerow.rules.rule import Proof, Rule
from hedgerow.rules.weigher import faded


class Descent(Accountable):
    squares: float
    point: Vector

    def welcome(self, added: Vector) -> None:
        self.drift = max(self.drift, 0.0)
        if self.squares == 0.0:
            self.point[:] = self.prior / self.mass

    def score(self, awake: Vector, scores: Vector) -> None:
        scores[:] = self.point

    def fade(self) -> None:
        self.squares = faded(self.squares, self.forget)
        self.point += self.forget * (self.prior / self.mass - self.point)

    def learn(self, regret: Vector) -> None:
        step = where(self.prior > 0.0, regret - total(regret) / self.count, 0.0)
        self.drift += total(self.point * regret)
        size = total(step * step)
        if size > 1e-24 * total(regret * regret):
            self.squares += size
            self.temperature = sqrt(self.squares)
            self.slack += 0.5 * size / self.temperature
            self.point += step / self.temperature
            self.project()

    def project(self) -> None:
        """Move to the nearest point of the simplex, by Michelot's method."""
        level = 0.0  # the step adds up to 0, so the level sought is at least this
        while True:
            above = self.point > level
            raised = (total(where(above, self.point, 0.0)) - 1.0) / total(above)
            if not raised > level:
                break
            level = raised
        self.point[:] = where(self.point > level + 1e-14, self.point - level, 0.0)


@dataclass(frozen=True)
class OGD(Rule):
    """Step along the regrets at the rate 1/√(Σ ‖r − mean r‖²), and project back onto the simplex.

    An expert who joins later starts with no weight.
    """

    state = Descent
    linearised = True

    def prove(self, streams: Any, loss: Loss, linearised: bool) -> Proof:
        weigher = streams.forecaster.weigher
        head = np.broadcast_to(weigher.temperature[:, None], weigher.prior.shape)
        return ledger_proof(weigher, head, "online gradient descent: 1/η + Σ η‖r‖²/2 + the price of delay")
