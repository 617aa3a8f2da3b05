"""Recursive least squares, on features and residuals that are scaled to a noise of 1."""

from typing import Any

from hedgerow.lanes import Record, Square, Vector, total
from hedgerow.rules.weigher import faded


class Regression(Record):
    """A Kalman filter whose coefficients start at 0 with variance 1, and drift back there when forgetting."""

    coefficients: Vector
    gain: Vector
    explained: Square  # the identity less the coefficients' covariance, so that zeros are a valid start

    def predict(self, features: Any) -> float:
        return total(self.coefficients * features)

    def learn(self, features: Vector, residual: float, noise: float, forget: float) -> None:
        """Take in the residual of the current coefficients, whose variance is `noise`."""
        self.gain[:] = features
        for k in range(self.width):
            self.gain -= features[k] * self.explained[k]
        precision = 1.0 / (noise + max(total(self.gain * features), 0.0))
        self.coefficients[:] = faded(self.coefficients + (residual * precision) * self.gain, forget)
        for k in range(self.width):
            row = self.explained[k]
            row[:] = faded(row + (self.gain[k] * precision) * self.gain, forget * (2.0 - forget))
