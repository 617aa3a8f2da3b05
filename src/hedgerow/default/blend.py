"""Mixes the candidates by the losses of the forecasts that they really made."""

from typing import Annotated

from hedgerow.lanes import Record, Vector, Width, exp, largest, maximum, sqrt, total
from hedgerow.rules.forecaster import exact
from hedgerow.rules.weigher import faded

CANDIDATES = 4
PANEL, MIDDLE, MIXTURE, LEADER = range(CANDIDATES)
Candidates = Annotated[Vector, Width(CANDIDATES)]
_LEAST_NOISE, _NOISE = 0.04, 0.1  # the temperature's square is the first plus the second times `squares`


class Contest(Record):
    """Sums over rows: of the regret against each candidate, and of its square."""

    regret: Candidates
    squares: Candidates

    def add(self, regret: Vector) -> None:
        self.regret += exact(regret)
        self.squares += exact(regret * regret)

    def fade(self, forget: float) -> None:
        self.regret[:] = faded(self.regret, forget)
        self.squares[:] = faded(self.squares, forget)

    def weigh(self, other: "Contest", weight: float) -> None:
        """Become `other`, with each row at this weight."""
        self.regret[:] = weight * other.regret
        self.squares[:] = weight * other.squares

    def merge(self, other: "Contest", weight: float, squares_weight: float) -> None:
        self.regret += weight * other.regret
        self.squares += squares_weight * other.squares

    def blend(self, shares: Vector, prior: Vector) -> None:
        """Exponential weights, at a rate that falls with the noise in the regrets. They add up to 1."""
        rate = 1.0 / sqrt(_LEAST_NOISE + _NOISE * total(self.squares))
        shares[:] = prior * exp(maximum(rate * (self.regret - largest(self.regret)), -50.0))
        shares *= 1.0 / total(shares)
