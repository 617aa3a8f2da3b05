"""What could have been had in hindsight: yardsticks for an online rule, never forecasts."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hedgerow import checks
from hedgerow.errors import InputError
from hedgerow.losses import Absolute, Loss, LossLike, Percentage, Pinball, Square, as_loss
from hedgerow.online.arguments import real_array

Array = NDArray[np.float64]
Kind = Literal["expert", "convex", "linear", "switching"]
_MOST_SWITCH_CELLS = 2**31


@dataclass(frozen=True)
class Oracle:
    """The best choice in hindsight.

    Attributes:
        loss: Its total loss.
        weights: (K,), or (T, K) for a sequence of experts.
        predictions: (T,); NaN where no expert gave a forecast.
    """

    loss: float
    weights: Array
    predictions: Array = field(repr=False)


def oracle(
    forecasts: ArrayLike,
    outcomes: ArrayLike,
    kind: Kind = "convex",
    loss: LossLike = "square",
    switches: int = 1,
) -> Oracle:
    """The best "expert", "convex" mixture, "linear" combination or "switching" sequence of experts.

    A missing forecast stands as the mean of those present, and rounds with no outcome are left out.

    Args:
        forecasts, outcomes: (T, K) and (T,).
        switches: The most changes of expert that a sequence may make.

    >>> oracle([[0.0, 4.0], [0.0, 8.0]], [1.0, 2.0]).weights.round(6)
    array([0.75, 0.25])
    """
    x, y, chosen = (
        real_array("forecasts", forecasts).astype(float),
        real_array("outcomes", outcomes),
        as_loss(loss),
    )
    if x.ndim != 2 or y.shape != x.shape[:1] or np.isinf(x).any() or np.isinf(y).any():
        raise InputError(
            f"an oracle needs finite forecasts (T, K) and outcomes (T,), not {x.shape} and {y.shape}"
        )
    if kind not in ("expert", "convex", "linear", "switching"):
        raise InputError(f"unknown oracle {kind!r}: choose from expert, convex, linear, switching")
    present = ~np.isnan(x)
    mean = np.divide(
        np.nansum(x, axis=1), present.sum(axis=1), out=np.full(len(x), np.nan), where=present.any(axis=1)
    )
    x, used = np.where(present, x, mean[:, None]), ~np.isnan(y + mean)
    if not used.any():
        raise InputError("an oracle needs a round that has both a forecast and an outcome")
    if kind in ("expert", "switching"):
        losses = np.where(used[:, None], chosen.of_arrays(y[:, None], x), 0.0)
        path = _best_path(losses, 0 if kind == "expert" else checks.whole("switches", switches, 0))
        weights = (path[:, None] == np.arange(x.shape[1])).astype(float)
        weights = weights[0] if kind == "expert" else weights
    else:
        weights = _best_weights(x[used], y[used].astype(float), chosen, kind == "convex")
    predictions = np.clip((weights * x).sum(axis=1), *chosen.limits)
    return Oracle(float(chosen.of_arrays(y[used], predictions[used]).sum()), weights, predictions)


def _best_path(losses: Array, switches: int) -> NDArray[np.intp]:
    """Dynamic programming over the number of switches."""
    switches = min(switches, len(losses) - 1)
    if switches * losses.size > _MOST_SWITCH_CELLS:
        raise InputError(f"rounds × experts × switches may be at most {_MOST_SWITCH_CELLS:,}")
    totals = np.vstack([np.zeros(losses.shape[1]), np.cumsum(losses, axis=0)])
    cheapest = [np.where(np.arange(len(totals)), np.inf, 0.0)]  # of the first t rounds, in so many stretches
    for _ in range(switches + 1):
        cheapest.append((totals + np.minimum.accumulate(cheapest[-1][:, None] - totals, axis=0)).min(axis=1))
    path, end = np.empty(len(losses), np.intp), len(losses)
    for before in cheapest[-2::-1]:
        costs = before[: end + 1, None] + totals[end] - totals[: end + 1]
        start, expert = np.unravel_index(costs.argmin(), costs.shape)
        path[start:end], end = expert, int(start)
    return path


def _best_weights(x: Array, y: Array, loss: Loss, is_convex: bool) -> Array:
    from scipy import optimize

    rounds, experts = x.shape
    errors = x - y[:, None]
    unit = np.abs(errors).mean() or 1.0
    if isinstance(loss, Square) and not is_convex:
        return np.linalg.lstsq(x, y)[0]  # type: ignore[return-value]
    if isinstance(
        loss, Square
    ):  # the nearest point of a convex hull to the origin, as Lawson and Hanson find it
        system = np.vstack([errors / (unit * rounds**0.5), np.ones(experts)])
        weights = optimize.nnls(system, np.eye(1, rounds + 1, rounds)[0], maxiter=50 * experts)[0]
        return weights / weights.sum()  # type: ignore[no-any-return]
    if isinstance(
        loss, Absolute | Pinball | Percentage
    ):  # a linear programme, whose dual has a row per expert
        slopes = np.column_stack(
            [loss.slope(y, y + side * (unit + abs(y)), loss.parameter) for side in (-1, 1)]
        )
        slopes /= np.abs(slopes).max()
        if is_convex:
            rows, bounds = np.column_stack([-errors.T / unit, np.ones(experts)]), [*slopes, (None, None)]
            found = optimize.linprog(
                -np.eye(1, rounds + 1, rounds)[0], rows, np.zeros(experts), bounds=bounds
            )
            return -found.ineqlin.marginals  # type: ignore[attr-defined, no-any-return]
        return optimize.linprog(
            y / unit, A_eq=x.T / unit, b_eq=np.zeros(experts), bounds=slopes
        ).eqlin.marginals  # type: ignore[attr-defined, no-any-return]
    start = np.full(experts, 1 / experts)
    size = abs(loss.of_arrays(y, x @ start).sum()) or 1.0

    def objective(weights: Any) -> tuple[float, Array]:
        below, at, above = (np.clip(x @ weights + step * unit, *loss.limits) for step in (-1e-6, 0.0, 1e-6))
        slopes = (loss.of_arrays(y, above) - loss.of_arrays(y, below)) / np.maximum(
            above - below, 1e-6 * unit
        )
        return loss.of_arrays(y, at).sum() / size, slopes @ (errors if is_convex else x) / size

    simplex: Any = {
        "bounds": optimize.Bounds(0, 1),
        "constraints": optimize.LinearConstraint(np.ones(experts), 1, 1),
    }
    return optimize.minimize(
        objective, start, jac=True, method="SLSQP", tol=1e-12, **simplex if is_convex else {}
    ).x  # type: ignore[no-any-return]
