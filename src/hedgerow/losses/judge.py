"""How compiled rules reach a loss: by address, so that one kernel serves every loss.

Square loss, the usual one, is written here so that kernels can inline it.
"""

from typing import Any

from hedgerow.lanes import Record, Vector, call, compiled

LIMIT = 1e145  # of any value or regret: sums of their squares then stay finite
TINY = 1e-300


@compiled
def square(y: Any, f: Any, parameter: float) -> Any:
    return (f - y) * (f - y)


@compiled
def square_slope(y: Any, f: Any, parameter: float) -> Any:
    return 2.0 * (f - y)


class Judge(Record):
    is_square: int
    value_at: int
    slope_at: int  # 0 for a loss whose slope must be found numerically
    values_at: int  # 0 for a user's loss, which has no vector form
    parameter: float
    low: float  # the range of valid forecasts and outcomes
    high: float
    linearised: int
    fits_mean: int  # whether the best forecast is the outcome's mean
    is_trying: int  # whether a rule is asking about forecasts of its own, which nothing has checked
    has_failed: int

    def checked(self, answer: float) -> float:
        """Keep a failure out of a rule's state."""
        if self.is_trying and not abs(answer) <= 1e300:
            self.has_failed = 1
            return 0.0
        return answer

    def value(self, y: float, f: float) -> float:
        if self.is_square:
            return float(square(y, f, 0.0))
        return self.checked(call(self.value_at, y, f, self.parameter))

    def slope(self, y: float, f: float) -> float:
        if self.is_square:
            return float(square_slope(y, f, 0.0))
        if self.slope_at:
            return self.checked(call(self.slope_at, y, f, self.parameter))
        step = 1e-5 * abs(f - y) + 1e-11 * abs(f) + TINY
        return (self.value(y, f + step) - self.value(y, f - step)) / ((f + step) - (f - step))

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

    def residual(self, y: float, f: float, scale: float) -> float:
        """The error y − f as this loss feels it, in units of a typical error `scale`.

        Least squares on it is Newton's method on the loss, with the curvature measured across ±scale.
        """
        if self.fits_mean:
            return (y - f) / scale
        bend = self.slope(y, y + scale) - self.slope(y, y - scale)
        return -2.0 * self.slope(y, f) / bend if bend > 0.0 else 0.0
