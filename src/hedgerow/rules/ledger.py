"""The three sums that every bound here is made of."""

from typing import Any

import numpy as np

from hedgerow.arrays import Floats
from hedgerow.losses.row_loss import TINY
from hedgerow.rules.rule import Proof
from hedgerow.rules.weigher import Weigher


class Accountable(Weigher):
    """A weigher for which R_k ≤ temperature · ln(1/π_k) + drift + slack, for any regrets whatever."""

    temperature: float  # 1/η
    drift: float  # Σ ⟨q, r⟩: at most 0 for a convex loss and outcomes on time
    slack: float  # Σ of what each round's curvature costs

    def charge(self, mean: float, span: float) -> None:
        """Enter a round whose regrets have this mean under q and this range, by Hoeffding's lemma."""
        self.drift += mean
        self.slack += span * min(1.0, span / (8.0 * self.temperature + TINY))


def surprise(weigher: Any) -> Floats:
    """ln(1/π) for each stream and expert; 0 for an expert who does not exist."""
    mass = weigher.mass[:, None]
    return np.log(np.divide(mass, weigher.prior, out=np.ones(weigher.prior.shape), where=weigher.prior > 0))  # type: ignore[no-any-return]


def ledger_proof(weigher: Any, head: Floats, reason: str, slack: Floats | None = None) -> Proof:
    """The bound `head` + drift + slack; by default with the weigher's own slack."""
    drift = np.maximum(weigher.drift, 0.0)
    slack = weigher.slack if slack is None else slack
    return Proof(head + (drift + slack)[:, None], reason, {"delay_cost": drift[:, None]})
