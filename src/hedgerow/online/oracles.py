"""What could have been had in hindsight: yardsticks for an online rule, never forecasts."""

from collections.abc import Callable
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
    x, y = real_array("forecasts", forecasts).astype(float), real_array("outcomes", outcomes).astype(float)
    chosen = as_loss(loss)
    if x.ndim != 2 or y.shape != x.shape[:1]:
        raise InputError(f"an oracle needs forecasts (T, K) and outcomes (T,), not {x.shape} and {y.shape}")
    _check_values(x, y, chosen)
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
        weights = _best_weights(x[used], y[used], chosen, kind == "convex")
    predictions = np.clip((weights * x).sum(axis=1), *chosen.limits)
    return Oracle(float(chosen.of_arrays(y[used], predictions[used]).sum()), weights, predictions)


def _check_values(x: Array, y: Array, loss: Loss) -> None:
    low, high = loss.limits
    for name, values in (("forecasts", x), ("outcomes", y)):
        _refuse(name, values, (values < low) | (values > high), loss)
    is_scored = ~np.isnan(x + y[:, None])
    is_bad = is_scored & ~np.isfinite(loss.of_arrays(y[:, None], x))
    _refuse("outcomes", y, is_bad.any(axis=1) & (is_bad == is_scored).all(axis=1), loss)
    _refuse("forecasts", x, is_bad, loss)


def _refuse(name: str, values: Array, is_bad: Any, loss: Loss) -> None:
    for index in np.argwhere(is_bad)[:1]:
        place = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), index, strict=False))
        raise InputError(f"{name}, {place}: {values[tuple(index)]:g} is not {loss.needs}")


def _best_path(losses: Array, switches: int) -> NDArray[np.intp]:
    """One huge loss would round away all that follow it, so cap those which no best path can contain."""
    losses = losses - losses.min(axis=1, keepdims=True)
    while True:
        path = _cheapest_path(losses, switches)
        cost = losses[np.arange(len(path)), path].sum()
        if not 0 < 1e6 * cost < losses.max():
            return path
        losses = np.minimum(losses, 2 * cost)


def _cheapest_path(losses: Array, switches: int) -> NDArray[np.intp]:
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
    """Solves for errors of the form unit · (columns @ v − target), where each column is of size 1."""
    errors = x - y[:, None]
    spreads = np.abs(errors).mean(axis=0)
    unit = min(spreads[spreads > 0], default=1.0)
    terms = errors if is_convex else x
    shrink = unit / np.maximum(np.abs(terms).mean(axis=0), unit)  # the weights are shrink · v
    columns, target = terms * (shrink / unit), np.zeros(len(y)) if is_convex else y / unit
    simplex = shrink if is_convex else None
    if isinstance(loss, Square):
        v = _least_squares(columns, target, simplex)
    elif isinstance(loss, Absolute | Pinball | Percentage):
        sides = [loss.slope(y, y + side * (unit + abs(y)), loss.parameter) for side in (-1, 1)]
        v = _linear_programme(columns, target, simplex, np.column_stack(sides))
    else:
        start = np.eye(1, len(shrink), int(spreads.argmin()))[0] / shrink
        v = _descend(
            columns, target, simplex, start, lambda e: loss.of_arrays(y, np.clip(y + unit * e, *loss.limits))
        )
    weights: Array = shrink * (np.maximum(v, 0.0) if is_convex else v)
    return weights / weights.sum() if is_convex else weights


def _least_squares(columns: Array, target: Array, simplex: Array | None) -> Any:
    """On a simplex, the nearest point of a convex hull to the origin, up to a factor (Lawson and Hanson)."""
    from scipy.optimize import nnls

    rounds, experts = columns.shape
    if simplex is None:
        return np.linalg.lstsq(columns, target)[0]
    system = np.vstack([columns / rounds**0.5, simplex])
    return nnls(system, np.eye(1, rounds + 1, rounds)[0], maxiter=50 * experts)[0]


def _linear_programme(columns: Array, target: Array, simplex: Array | None, slopes: Array) -> Any:
    """For a loss with one slope on each side of the outcome. The dual has only a row per expert."""
    from scipy.optimize import linprog

    rounds, experts = columns.shape
    bounds = slopes / np.abs(slopes).max()
    if simplex is None:
        found: Any = linprog(target, A_eq=columns.T, b_eq=np.zeros(experts), bounds=bounds)
        return found.eqlin.marginals
    rows, goal = np.column_stack([-columns.T, simplex]), -np.eye(1, rounds + 1, rounds)[0]
    found = linprog(goal, rows, np.zeros(experts), bounds=[*bounds, (None, None)])
    return -found.ineqlin.marginals


def _descend(
    columns: Array, target: Array, simplex: Array | None, start: Array, losses: Callable[[Array], Array]
) -> Any:
    """For any other loss, given as a function of the errors."""
    from scipy import optimize

    size = abs(losses(columns @ start - target).sum()) or 1.0

    def objective(v: Any) -> tuple[float, Array]:
        below, at, above = (losses(columns @ v - target + step) for step in (-1e-6, 0.0, 1e-6))
        return at.sum() / size, (above - below) @ columns / (2e-6 * size)

    limits: dict[str, Any] = {}
    if simplex is not None:
        limits = {
            "bounds": optimize.Bounds(0, np.inf),
            "constraints": optimize.LinearConstraint(simplex, 1, 1),
        }
    return optimize.minimize(objective, start, jac=True, method="SLSQP", tol=1e-12, **limits).x
