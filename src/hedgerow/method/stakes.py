"""How each row of a panel is judged: its quantile level, its scale and its weight."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.arrays import Floats
from hedgerow.errors import InputError
from hedgerow.losses import Huber, Loss
from hedgerow.panel import Panel
from hedgerow.panel.panel import present

_EXTREME = 1e60  # of a scale or a weight, and of its inverse: products of their powers then stay finite


@dataclass(frozen=True)
class Stakes:
    """A row's loss is weight × loss(y/scale, f/scale), which is `importance` × the loss at `parameters`.

    Each array has a number for each row, and is None where it would change nothing.

    Attributes:
        metric: What the average of that loss is called.
    """

    loss: Loss
    metric: str
    parameters: Floats | None
    weights: Floats | None
    importance: Floats | None

    @classmethod
    def of(cls, loss: Loss, kind: str, keys: pl.DataFrame) -> "Stakes":
        parameters = keys["level"].to_numpy() if kind == "quantile" else None
        metric, weights, importance = loss.label, None, None
        if "scale" in keys.columns and loss.degree:
            scales = keys["scale"].fill_null(1.0).to_numpy()
            metric, importance = loss.scaled_label or f"scaled {metric}", scales**-loss.degree
            parameters = loss.delta * scales if isinstance(loss, Huber) else parameters
        if "weight" in keys.columns:
            metric, weights = f"weighted {metric}", keys["weight"].fill_null(1.0).to_numpy()
            importance = weights if importance is None else weights * importance
        return cls(loss, metric, parameters, weights, importance)

    def losses(self, y: Floats, forecasts: Floats) -> Floats:
        """Of one forecast for each row, or of a matrix with a column for each forecaster."""
        losses: Floats = np.asarray(self.loss.of_arrays(y, forecasts.T, self.parameters))
        return (losses if self.importance is None else losses * self.importance).T


def check_stakes(panel: Panel) -> None:
    """Refuse to score a row without a scale or a weight, if others have one. A later table may lack them."""
    for role in present(panel.keys, "scale", "weight"):
        amount, is_scored = pl.col(role), pl.col("y").is_not_nan() & pl.Series(panel.has_forecast)
        faults = {
            f"has an outcome but no {role}, which the other tables have": amount.is_null() & is_scored,
            f"has a {role} outside {1 / _EXTREME:g} to {_EXTREME:g}": (amount != 0)
            & ~amount.is_between(1 / _EXTREME, _EXTREME),
        }
        for words, is_faulty in faults.items():
            for row in panel.keys.select(is_faulty.arg_true().head(1)).to_series():
                raise InputError(f"{panel.place(row, None)} {words}")
