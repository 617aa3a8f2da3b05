"""The words in a column's name, and those by which it calls itself a forecast."""

import re
from functools import lru_cache

FORECAST = frozenset(
    {"forecast", "forecasts", "forecasted", "fc", "fcst", "fcast", "pred", "preds", "predicted", "prediction"}
    | {"yhat", "hat", "model", "expert", "prob", "probability", "ensemble", "baseline", "benchmark"}
)
_METHODS = frozenset(
    {"naive", "snaive", "seasonal", "persistence", "climatology", "drift", "croston", "theta", "ets", "holt"}
    | {"arima", "sarima", "sarimax", "prophet", "tbats", "gam", "glm", "ridge", "lasso", "linear", "rf"}
    | {"forest", "gbm", "lgb", "lgbm", "lightgbm", "xgb", "xgboost", "catboost", "lstm", "mlp", "chronos"}
    | {"oracle", "perfect", "exact", "best", "good", "poor", "bad", "biased", "noisy", "random"}
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """ "absError_2" has the words "abs", "error" and "2"."""
    return tuple(word.casefold() for word in _WORD.findall(name))


def are_siblings(name: str, other: str) -> bool:
    """Whether two columns are numbered or lettered alike: m1 and m2, or a and b.

    Not so a file's columns that were only numbered for want of a header.
    """
    one, two = ([word for word in words(own) if not word.isdigit()] for own in (name, other))
    return one == two != ["column"] or len(name) == len(other) == 1


def is_called_a_forecast(name: str) -> bool:
    """Whether a name says that its column is a model's, however good or poor its numbers are."""
    return any(word in FORECAST or word in _METHODS for word in words(name))
