"""Sets aside experts whose errors are many times the others'.

The weights learn from clipped forecasts, so they cannot tell a poor expert from one that is absurd.
"""

import math

from hedgerow.lanes import Record, Vector, maximum, minimum, smallest, where
from hedgerow.losses.row_loss import TINY
from hedgerow.rules.forecaster import Round
from hedgerow.rules.weigher import faded

_POOR, _HOPELESS = 4.0, 10.0  # times the yardstick: an expert's standing starts to fall, and is gone
_GROWTH = 10.0  # times its record or the yardstick: the most that one error counts for
_LEAST_STANDING = 1e-30  # so that weights still add up to 1 if only such experts are awake


class Bench(Record):
    """Fading means of absolute errors."""

    yardstick: float  # the series' own forecast's, or the best expert's if that is larger
    own: float
    errors: Vector

    def apply(self, standing: Vector, leeway: float) -> None:
        """Lower the `standing` of experts whose errors are far above `leeway` times the yardstick."""
        limit = leeway * self.yardstick + TINY
        kept = minimum(maximum(_HOPELESS * limit - self.errors, 0.0), (_HOPELESS - _POOR) * limit)
        kept = kept * (1.0 / ((_HOPELESS - _POOR) * limit))
        standing *= maximum(kept * kept, _LEAST_STANDING)

    def learn(self, round: Round, y: float, own: float, usual: float, rate: float) -> None:
        """`own` is the series' own forecast, and `usual` stands in until there is a yardstick."""
        least, present = self.yardstick if self.yardstick > 0.0 else usual, round.awake > 0.0
        errors = minimum(abs(round.x - y), _GROWTH * maximum(self.errors, least))
        self.errors[:] = where(present, faded(self.errors, rate) + rate * errors, self.errors)
        self.own = faded(self.own, rate) + rate * min(abs(own - y), _GROWTH * least)
        self.yardstick = max(self.own, smallest(where(present, self.errors, math.inf)))
