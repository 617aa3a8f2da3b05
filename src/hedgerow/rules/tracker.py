"""Online conformal tracking (Angelopoulos, Candès and Tibshirani, 2023), in units of recent errors."""

import math
from dataclasses import dataclass
from typing import Any

from hedgerow.lanes import Vector, log, sqrt
from hedgerow.losses import Loss
from hedgerow.rules.forecaster import Context, Forecaster, Round
from hedgerow.rules.rule import Rule
from hedgerow.rules.weigher import faded

_FAST, _SLOW = 0.15, 0.02  # rates of the two moving averages of absolute errors
_STEP, _SETTLED = 0.6, 400.0  # the step shrinks like 1/√t until this round


class Tracking(Forecaster):
    rounds: float
    fast: float
    slow: float
    offset: float

    def issue(self, round: Round, context: Context, weights: Vector) -> float:
        tau = context.row_loss.parameter
        logistic = log(tau / (1.0 - tau)) / (2.0 * math.log(2.0))  # a quantile, in mean absolute errors
        reach = (logistic * (1.0 + 1.0 / max(self.rounds, 1.0)) + self.offset) * 0.5 * (self.fast + self.slow)
        round.correction = reach if self.rounds else math.nan
        weights[:] = 1.0
        return round.x[0] + reach  # type: ignore[no-any-return]

    def learn(self, round: Round, context: Context) -> None:
        tau, y = context.row_loss.parameter, context.outcome
        if round.correction == round.correction and y != round.forecast:
            step = _STEP / sqrt(tau * (1.0 - tau) * min(self.rounds + 20.0, _SETTLED) * (1.0 + context.delay))
            self.offset += step * (tau - (y < round.forecast))
        self.rounds += 1.0
        error = abs(y - round.x[0])
        if self.rounds > 3.0 and self.slow > 0.0:
            error = min(
                error, 10.0 * max(self.fast, self.slow)
            )  # one typing error must not widen it for long
        self.fast = faded(self.fast + max(_FAST, 1.0 / self.rounds) * (error - self.fast), 0.0)
        self.slow = faded(self.slow + max(_SLOW, 1.0 / self.rounds) * (error - self.slow), 0.0)


@dataclass(frozen=True)
class Tracker(Rule, listed=False):
    """Moves a single forecast to the quantile of a pinball loss: out after each miss, in after each hit.

    The move is the correction, which is NaN until a first error has been seen.
    """

    convex_weights = False

    def forecaster(self, loss: Loss) -> type[Forecaster]:
        return Tracking

    def start(self, forecaster: Any, loss: Loss) -> None:
        pass
