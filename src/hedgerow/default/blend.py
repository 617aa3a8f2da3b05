"""Mixes the three candidates by the losses of the forecasts that they really made."""

from hedgerow.default.tuning import Tuning
from hedgerow.lanes import Record, exp, sqrt
from hedgerow.rules.forecaster import exact
from hedgerow.rules.weigher import faded

_LEAST_NOISE, _NOISE = 0.06, 0.2  # the temperature's square is the first plus the second times `squares`


class Contest(Record):
    """Sums of regrets against each candidate, and of their mean square."""

    panel: float
    middle: float
    mixture: float
    squares: float

    def add(self, panel: float, middle: float, mixture: float) -> None:
        self.panel += exact(panel)
        self.middle += exact(middle)
        self.mixture += exact(mixture)
        self.squares += exact((panel * panel + middle * middle + mixture * mixture) * (1.0 / 3.0))

    def fade(self, forget: float) -> None:
        self.panel, self.middle = faded(self.panel, forget), faded(self.middle, forget)
        self.mixture, self.squares = faded(self.mixture, forget), faded(self.squares, forget)

    def clear(self) -> None:
        self.panel, self.middle, self.mixture, self.squares = 0.0, 0.0, 0.0, 0.0

    def merge(self, other: "Contest", weight: float, squares_weight: float) -> None:
        self.panel += weight * other.panel
        self.middle += weight * other.middle
        self.mixture += weight * other.mixture
        self.squares += squares_weight * other.squares


class Blend(Record):
    """The candidates' shares, which add up to 1."""

    panel: float
    middle: float
    mixture: float

    def decide(self, contest: Contest, tuning: Tuning) -> None:
        """Exponential weights, at a rate that falls with the noise in the regrets."""
        rate = 1.0 / sqrt(_LEAST_NOISE + _NOISE * contest.squares)
        best = max(max(contest.panel, contest.middle), contest.mixture)
        panel = tuning.panel_prior * exp(max(rate * (contest.panel - best), -50.0))
        middle = tuning.middle_prior * exp(max(rate * (contest.middle - best), -50.0))
        mixture = tuning.mixture_prior * exp(max(rate * (contest.mixture - best), -50.0))
        inverse = 1.0 / (panel + middle + mixture)
        self.panel, self.middle, self.mixture = panel * inverse, middle * inverse, mixture * inverse

    def of_forecasts(self, panel: float, middle: float, mixture: float) -> float:
        return self.panel * panel + self.middle * middle + self.mixture * mixture
