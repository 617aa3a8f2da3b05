"""Checks on the arrays that users pass."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow import checks
from hedgerow.catalogue import RuleLike
from hedgerow.engine.recipe import Recipe
from hedgerow.errors import InputError
from hedgerow.losses.formulas import Linear

_PRIOR_RANGE = (1e-30, 1e30)


def is_missing(value: Any) -> bool:
    """Whether it is None or pandas' NA."""
    return value is None or type(value).__name__ == "NAType"


def real_number(name: str, value: Any) -> float:
    try:
        if isinstance(value, str | bytes | complex | np.datetime64 | np.timedelta64):
            raise TypeError
        return math.nan if is_missing(value) else float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name}: {value!r} is not a number") from None


def by_name(name: str, values: Any) -> dict[Any, float]:
    """Numbers from a mapping or a pandas Series, or from a sequence, whose experts are named 0, 1, ..."""
    if hasattr(values, "items"):
        items = list(values.items())
    else:
        values = np.asanyarray(values).tolist() if hasattr(values, "__array__") else values
        if isinstance(values, str | bytes) or not isinstance(values, Sequence):
            raise InputError(f"{name} must be a mapping from names to numbers or a sequence, not {values!r}")
        items = list(enumerate(values))
    named = {k: v if type(v) is float else real_number(f"{name}, expert {k!r}", v) for k, v in items}
    if len(named) < len(items):
        raise InputError(f"{name}: an expert is named twice among {[k for k, _ in items]}")
    return named


def real_array(name: str, values: Any) -> NDArray[Any]:
    """A float32 or float64 array, copied only if it is neither. Masked values, None and NA become NaN."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype == object:
            array = np.where(np.vectorize(is_missing, [bool])(array), np.nan, array)
        if array.dtype not in (np.float32, np.float64):
            array = array.astype(np.float32 if array.dtype == bool else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error
    return np.asarray(array.filled(np.nan) if hasattr(array, "filled") else array)


def prior_weights(prior: Any, experts: int) -> NDArray[np.float64]:
    if prior is None:
        return np.ones(experts)
    weights = real_array("prior", prior).astype(float)
    if weights.shape != (experts,):
        raise InputError(
            f"prior must hold one weight for each of {experts} experts, not shape {weights.shape}"
        )
    for k in np.flatnonzero(~((weights > _PRIOR_RANGE[0]) & (weights < _PRIOR_RANGE[1])))[:1]:
        checks.number(f"the prior of expert {k}", float(weights[k]), *_PRIOR_RANGE)
    return weights


def named_prior(prior: Mapping[Any, float] | Sequence[float] | None) -> dict[Any, float]:
    """Prior weights by name; a sequence names them 0, 1, ... An expert left out has weight 1."""
    items = () if prior is None else by_name("prior", prior).items()
    return {name: checks.number(f"the prior of expert {name!r}", w, *_PRIOR_RANGE) for name, w in items}


def game_recipe(rule: RuleLike) -> Recipe:
    recipe = Recipe.of(rule, Linear(), gradient=False)
    if not recipe.rule.plays_games:
        raise InputError(f"{recipe.rule} combines forecasts, and cannot play on bare gains or losses")
    return recipe
