"""Four ways to weigh the experts. None is safe alone; `blend` mixes them.

Each function writes weights that add up to 1, and returns how far their forecast lies from the median.
`trust` is each expert's prior times its standing and awake level.
"""

import math

from hedgerow.default.crowd import Crowd
from hedgerow.lanes import Record, Vector, compiled, exp, largest, maximum, minimum, total, where
from hedgerow.losses.row_loss import TINY
from hedgerow.rules.weigher import exponentiate, faded

LEAST_SQUARES = 0.1  # added to each expert's squared regrets in the mixture


@compiled
def _normalised(weights: Vector, crowd: Crowd) -> float:
    inverse, deviation = 1.0 / total(weights), total(weights * crowd.deviation)
    weights *= inverse
    return deviation * inverse


@compiled
def panel_weights(weights: Vector, odds: Vector, trust: Vector, crowd: Crowd) -> float:
    """In proportion to the `odds` that the panel gives. Without a panel, this is the mean."""
    weights[:] = trust * odds
    return _normalised(weights, crowd)


@compiled
def weighted_middle(weights: Vector, trust: Vector, crowd: Crowd, width: float) -> float:
    """From the log-weights in `weights`, with less for forecasts that are far from the median."""
    exponentiate(weights, trust > 0.0)
    distance = minimum(crowd.distance * (1.0 / (width * crowd.spread + TINY)), 1e6)
    weights *= trust / (1.0 + distance * distance)
    return _normalised(weights, crowd)


@compiled
def leader_weights(weights: Vector, trust: Vector, crowd: Crowd) -> float:
    """From the log-weights in `weights`, which are steep enough to single out the series' best expert."""
    weights[:] = where(trust > 0.0, weights, -math.inf)
    weights[:] = trust * exp(maximum(weights - largest(weights), -50.0))
    return _normalised(weights, crowd)


class Mixture(Record):
    """ML-Poly on linearised regrets, which finds experts whose errors cancel. It starts from the panel."""

    regret: Vector
    squares: Vector

    def weigh(self, weights: Vector, odds: Vector, trust: Vector, crowd: Crowd) -> float:
        start = odds * (1.0 / total(odds))
        weights[:] = (
            trust * (maximum(self.regret + start, 0.0) + 1e-9 * start) / (self.squares + LEAST_SQUARES)
        )
        return _normalised(weights, crowd)

    def learn(self, regret: Vector, forget: float) -> None:
        self.regret[:] = faded(self.regret, forget) + regret
        self.squares[:] = faded(self.squares, forget) + regret * regret
