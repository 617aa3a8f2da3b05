"""How compiled rules reach a loss: by address, so that one kernel serves every loss.

Square loss, the usual one, is written here so that kernels can inline it.
"""

from typing import Any

from hedgerow.lanes import Record, Vector, call, compiled

LIMIT = 1e145  # of any value or regret: sums of their squares then stay finite
TINY = 1e-300
_DREADFUL = 1e100


@compiled
def square(y: Any, f: Any, parameter: float) -> Any:
    return (f - y) * (f - y)


@compiled
def square_slope(y: Any, f: Any, parameter: float) -> Any:
    return 2.0 * (f - y)


class RowLoss(Record):
    """Losses and slopes are those of the row at hand: multiplied by its importance."""

    is_square: int
    value_at: int
    slope_at: int  # 0 for a loss whose slope must be found numerically
    values_at: int  # 0 for a user's loss, which has no vector form
    parameter: float
    importance: float  # the row's weight, over its scale to the power of the loss's degree
    weight: float  # that weight alone, which is above 0 whenever a rule learns; both are 1 by default
    low: float  # the range of valid forecasts and outcomes
    high: float
    linearised: int
    fits_mean: int  # whether the best forecast is the outcome's mean
    is_trying: int  # whether a rule is asking about forecasts of its own, which nothing has checked

    def value(self, y: float, f: float) -> float:
        """A forecast that a rule is trying outside the loss's domain counts as a very bad one."""
        if self.is_square:
            return self.importance * float(square(y, f, 0.0))
        loss = self.importance * call(self.value_at, y, f, self.parameter)
        return _DREADFUL if self.is_trying and not abs(loss) <= LIMIT else loss

    def slope(self, y: float, f: float) -> float:
        if self.is_square:
            return (2.0 * self.importance) * (f - y)
        if self.slope_at:
            slope = call(self.slope_at, y, f, self.parameter)
        else:
            step = 1e-5 * abs(f - y) + 1e-11 * abs(f) + TINY
            rise = call(self.value_at, y, f + step, 0.0) - call(self.value_at, y, f - step, 0.0)
            slope = rise / ((f + step) - (f - step))
        return 0.0 if self.is_trying and not abs(slope) <= 1e300 else self.importance * slope

    def values(self, out: Vector, y: float, x: Vector, awake: Vector) -> None:
        """The loss of each awake expert. The other lanes of `out` hold anything."""
        if self.is_square:
            out[:] = square(y, x, 0.0)
        elif self.values_at:
            call(self.values_at, out, y, x, self.parameter)
        else:
            for k in range(len(x)):
                if awake[k] > 0.0:
                    out[k] = self.value(y, x[k])
            return
        if self.importance != 1.0:
            out *= self.importance

    def residual(self, y: float, f: float, scale: float) -> float:
        """The error y − f as this loss feels it, in units of a typical error `scale`.

        Least squares on it is Newton's method on the loss, with the curvature measured across ±scale.
        The row's importance cancels.
        """
        if self.fits_mean:
            return (y - f) / scale
        bend = self.slope(y, y + scale) - self.slope(y, y - scale)
        return -2.0 * self.slope(y, f) / bend if bend > 0.0 else 0.0
