"""Clues to the next error of a forecast, from its past errors."""

from typing import Annotated

from hedgerow.lanes import Record, Vector, Width, maximum, minimum, where

CLUES = 8
RATES = (1.0, 0.3, 0.1, 0.0)  # of the moving averages of errors; 0 is the plain average
Clues = Annotated[Vector, Width(CLUES)]


class Memory(Record):
    rounds: float
    outcome: float  # the latest, and
    forecast: float  # the forecast that was made of it
    rates: Clues
    errors: Clues

    def clues(
        self, out: Vector, forecast: float, pool: float, mean: float, scale: float, reach: float
    ) -> None:
        """Moving averages of errors, then how far `forecast` is from four others, in typical errors."""
        out[:] = self.errors
        out[4] = self.outcome - forecast
        out[5] = self.forecast - forecast
        out[6] = pool - forecast
        out[7] = mean - forecast
        is_ready = self.rounds > 0.0 and scale > 0.0
        out[:] = where(is_ready, minimum(maximum(out / scale, -reach), reach), 0.0)

    def learn(self, y: float, forecast: float) -> None:
        self.rounds += 1.0
        self.outcome, self.forecast = y, forecast
        self.errors += maximum(self.rates, 1.0 / self.rounds) * ((y - forecast) - self.errors)
        self.errors[:] = where(abs(self.errors) > 1e-290, self.errors, 0.0)
