"""The built-in losses, of an outcome y and a forecast f."""

import math
from dataclasses import dataclass
from typing import Any

from hedgerow import checks
from hedgerow.lanes import compiled, log, maximum, minimum, where
from hedgerow.losses.base import Loss
from hedgerow.losses.row_loss import square, square_slope

_FLOOR = 1e-15


@compiled
def _sign(x: Any) -> Any:
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, 0.0))


@dataclass(frozen=True)
class Square(Loss):
    """(f − y)². The best forecast is the mean."""

    label, scaled_label, degree = "RMSE", "RMSSE", 2
    fits_mean = True
    value, slope = staticmethod(square), staticmethod(square_slope)

    def score(self, average: Any) -> Any:
        return average**0.5


@dataclass(frozen=True)
class Brier(Square):
    """(f − y)² for a probability f and an outcome y of 0 or 1."""

    label, degree = "Brier score", 0
    needs = "a probability from 0 to 1"
    limits = (0.0, 1.0)
    mixable_rate = 0.5

    def score(self, average: Any) -> Any:
        return average


@dataclass(frozen=True)
class Absolute(Loss):
    """|f − y|. The best forecast is the median."""

    label, scaled_label, degree = "MAE", "MASE", 1

    @staticmethod
    def value(y: Any, f: Any, parameter: float) -> Any:
        return abs(f - y)

    @staticmethod
    def slope(y: Any, f: Any, parameter: float) -> Any:
        return _sign(f - y)


@dataclass(frozen=True)
class Pinball(Loss):
    """(1[y < f] − τ)(f − y). The best forecast is the τ-quantile. In a quantile table, τ is each row's."""

    tau: float = 0.5
    label = "pinball loss"
    degree = 1

    def __post_init__(self) -> None:
        checks.number("the pinball loss's tau", self.tau, 0, 1)

    @property
    def parameter(self) -> float:
        return self.tau

    @staticmethod
    def value(y: Any, f: Any, parameter: float) -> Any:
        return where(f > y, 1.0 - parameter, -parameter) * (f - y)

    @staticmethod
    def slope(y: Any, f: Any, parameter: float) -> Any:
        return where(f > y, 1.0 - parameter, -parameter)


@dataclass(frozen=True)
class Percentage(Loss):
    """|f − y| / |y|. Outcomes may be negative, but not 0."""

    label = "MAPE"
    needs = "a number whose percentage loss is finite, which rules out an outcome of 0"

    @staticmethod
    def value(y: Any, f: Any, parameter: float) -> Any:
        return abs(f - y) / abs(y)

    @staticmethod
    def slope(y: Any, f: Any, parameter: float) -> Any:
        return _sign(f - y) / abs(y)


@dataclass(frozen=True)
class Huber(Loss):
    """(f − y)²/2 up to an error of `delta`, in the data's unit, and linear beyond."""

    delta: float = 1.0
    label = "Huber loss"
    degree = 2  # with `delta` in units of the scale

    def __post_init__(self) -> None:
        checks.number("the Huber loss's delta", self.delta, 0)

    @property
    def parameter(self) -> float:
        return self.delta

    @staticmethod
    def value(y: Any, f: Any, parameter: float) -> Any:
        inner = minimum(abs(f - y), parameter)
        return inner * (abs(f - y) - 0.5 * inner)

    @staticmethod
    def slope(y: Any, f: Any, parameter: float) -> Any:
        return maximum(minimum(f - y, parameter), -parameter)


@dataclass(frozen=True)
class Log(Loss):
    """−y ln f − (1 − y) ln(1 − f). Adding 1e-15 inside each logarithm keeps a probability of 0 finite."""

    label = "log loss"
    needs = Brier.needs
    limits = Brier.limits
    fits_mean = True
    mixable_rate = 1.0

    @staticmethod
    def value(y: Any, f: Any, parameter: float) -> Any:
        return -y * log(f + _FLOOR) - (1.0 - y) * log(maximum(1.0 - f, 0.0) + _FLOOR)

    @staticmethod
    def slope(y: Any, f: Any, parameter: float) -> Any:
        return (1.0 - y) / (maximum(1.0 - f, 0.0) + _FLOOR) - y / (f + _FLOOR)


@dataclass(frozen=True)
class Mistakes(Absolute):
    """1 for a wrong vote. Votes and outcomes are 0 or 1."""

    label, degree = "error rate", 0
    needs = "0 or 1"
    limits = Brier.limits

    @staticmethod
    def value(y: Any, f: Any, parameter: float) -> Any:
        return where(f * (1.0 - f) + y * (1.0 - y) == 0.0, abs(f - y), math.nan)


@dataclass(frozen=True)
class Linear(Loss):
    """The bare game, in which each "forecast" is itself a loss and there is no outcome to compare with.

    The outcome is the sign: 1 for losses and −1 for gains.
    """

    label = "loss"

    @staticmethod
    def value(y: Any, f: Any, parameter: float) -> Any:
        return y * f

    @staticmethod
    def slope(y: Any, f: Any, parameter: float) -> Any:
        return y
