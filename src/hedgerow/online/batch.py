"""Whole arrays at once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hedgerow import checks
from hedgerow.catalogue import RuleLike
from hedgerow.certificate import Certificate
from hedgerow.engine.forecasts import ForecastMatrix
from hedgerow.engine.recipe import Recipe
from hedgerow.engine.run import Output, Work, run
from hedgerow.engine.tape import make_tape
from hedgerow.errors import InputError
from hedgerow.losses import LossLike
from hedgerow.online.arguments import game_recipe, prior_weights, real_array
from hedgerow.rules import Hedge, MLPoly


@dataclass(frozen=True)
class Run:
    """The result of `replay` or `play`. For a panel, every array has a leading axis of series.

    Attributes:
        predictions: The forecast of each round, (T,); NaN where no expert was awake. For `play`, the
            learner's own gain or loss.
        weights: The weights of each round, (T, K), chosen before its outcome. None if not kept.
        corrections: What the rule added to the weighted sum, (T,). None if it adds nothing or
            weights were not kept.
        final_weights: The weights that the last round's experts would get next, (K,).
        certificate: The regret and its bound. For a panel, sums over the series.
        discounted: The index of each value that the default rule took for a typing error, one to a
            row, up to 10,000. The last entry is the expert, or −1 for the outcome.
    """

    predictions: NDArray[np.float64]
    weights: NDArray[np.float64] | None = field(repr=False)
    corrections: NDArray[np.float64] | None = field(repr=False)
    final_weights: NDArray[np.float64]
    certificate: Certificate
    discounted: NDArray[np.int64] = field(repr=False)


def replay(
    forecasts: ArrayLike,
    outcomes: ArrayLike,
    rule: RuleLike = MLPoly(),  # noqa: B008
    loss: LossLike = "square",
    gradient: bool | None = None,
    delay: int = 0,
    awake: ArrayLike | None = None,
    keep_weights: bool = True,
    threads: int | None = None,
    prior: ArrayLike | None = None,
) -> Run:
    """Combine forecasts round by round, as if the outcomes were arriving.

    Args:
        forecasts: (T, K) or (series, T, K). NaN is a missing forecast. Series are independent, and a
            short one is padded with NaN.
        outcomes: (T,) or (series, T). NaN is a missing outcome: a forecast is issued, nothing is learned.
        rule: A rule or its name.
        loss: A loss, its name, or a function of the outcome and the forecast.
        gradient: Whether to linearise the loss. None takes the rule's own default.
        delay: A round's outcome arrives after this many later forecasts were issued.
        awake: Levels from 0 to 1 that broadcast to the shape of `forecasts`.
        keep_weights: False saves the memory of the weights.
        threads: The most threads to share series among. By default, one per processor.
        prior: A positive weight for each expert.

    >>> replay([[1.0, 3.0], [1.0, 3.0]], [1.0, 1.0]).predictions
    array([2., 1.])
    """
    x, y = _rounds("forecasts", forecasts), real_array("outcomes", outcomes)
    if y.shape != x.shape[:-1]:
        raise InputError(f"forecasts of shape {x.shape} need outcomes of shape {x.shape[:-1]}, not {y.shape}")
    recipe = Recipe.of(rule, loss, gradient)
    return _run(recipe, "forecasts", x, y, delay, awake, keep_weights, threads, prior)


def play(
    losses: ArrayLike | None = None,
    rule: RuleLike = Hedge(),  # noqa: B008
    *,
    gains: ArrayLike | None = None,
    delay: int = 0,
    awake: ArrayLike | None = None,
    keep_weights: bool = True,
    threads: int | None = None,
    prior: ArrayLike | None = None,
) -> Run:
    """Play the bare game on a whole sequence of `losses` or `gains`, (T, K) or (series, T, K).

    NaN means that an expert sleeps. The other arguments are those of `replay`.

    >>> play(losses=[[0.0, 1.0], [0.0, 1.0]], rule=Hedge(rate=1.0)).weights.round(2).tolist()
    [[0.5, 0.5], [0.73, 0.27]]
    """
    name, values, sign = checks.one_of(gains, losses)
    x = _rounds(name, values)
    return _run(
        game_recipe(rule), name, x, np.full(x.shape[:-1], sign), delay, awake, keep_weights, threads, prior
    )


def _rounds(name: str, values: Any) -> NDArray[Any]:
    x = real_array(name, values)
    if x.ndim not in (2, 3) or not x.shape[-1]:
        raise InputError(
            f"{name} must have shape (rounds, experts) or (series, rounds, experts), not {x.shape}"
        )
    return x


def _levels(awake: Any, shape: tuple[int, ...]) -> ForecastMatrix:
    levels = real_array("awake", awake)
    try:
        return ForecastMatrix.of_matrix(np.broadcast_to(levels, shape).reshape(-1, shape[-1]))
    except ValueError as error:
        raise InputError(f"awake levels of shape {levels.shape} do not fit the shape {shape}") from error


def _run(
    recipe: Recipe,
    name: str,
    x: NDArray[Any],
    y: NDArray[Any],
    delay: int,
    awake: Any,
    keep_weights: bool,
    threads: int | None,
    prior: Any,
) -> Run:
    *panel, rounds, experts = x.shape
    recipe.check_width(experts)

    def place(row: int, expert: int | None) -> str:
        series = f"series {row // rounds}, " * len(panel)
        return (
            f"outcomes, {series}row {row % rounds}"
            if expert is None
            else f"{name}, {series}row {row % rounds}, column {expert}"
        )

    offsets = rounds * np.arange((panel[0] if panel else 1) + 1)
    work = Work(
        recipe,
        make_tape(offsets, y.reshape(-1), checks.whole("delay", delay, 0)),
        ForecastMatrix.of_matrix(x.reshape(-1, experts)),
        place,
        awake=None if awake is None else _levels(awake, x.shape),
        prior=None if prior is None else prior_weights(prior, experts),
        everyone=True,
    )
    output = Output(
        np.empty(y.size),
        np.empty(y.size) if keep_weights and not recipe.rule.convex_weights else None,
        np.empty((y.size, experts)) if keep_weights else None,
    )
    played = run(work, output, threads)
    rows, columns = played.doubts.T
    return Run(
        output.predictions.reshape(y.shape),
        None if output.weights is None else output.weights.reshape(x.shape),
        None if output.corrections is None else output.corrections.reshape(y.shape),
        played.current.reshape(*panel, experts),
        played.tally.certificate([str(k) for k in range(experts)]),
        np.column_stack([*(np.divmod(rows, max(rounds, 1)) if panel else [rows]), columns]),
    )
