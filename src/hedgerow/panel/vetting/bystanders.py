"""Columns whose names say that they are errors, ids or features. No outcome is looked at."""

import re
from collections.abc import Container

import numpy as np

from hedgerow.panel import values
from hedgerow.panel.table import HEAD_ROWS, Table
from hedgerow.panel.vetting.sample import MOST_COLUMNS, head
from hedgerow.panel.vetting.words import FORECAST, is_called_a_forecast, words

_ERRORS = {"error", "errors", "err", "residual", "residuals", "resid", "ape", "sd", "std", "stdev", "stderr"}
_QUALIFIERS = FORECAST | {
    "abs",
    "absolute",
    "sq",
    "squared",
    "pct",
    "percent",
    "percentage",
    "rel",
    "relative",
}
_MEASURES = _ERRORS | {"ae", "se", "mae", "mse", "rmse", "mape", "smape", "mase", "wape", "loss", "bias"}
_MEASURES |= {"diff", "delta", "sigma", "variance", "accuracy", "rank", "weight", "version", "seed"}
_FEATURES = {"n", "num", "number", "count", "price", "cost", "discount", "promo", "promotion", "holiday"}
_FEATURES |= {"temp", "temperature", "humidity", "wind", "rain", "precip", "pressure", "population", "age"}
_FEATURES |= {"lat", "latitude", "lon", "longitude", "score", "goals", "points", "rating", "sin", "cos"}
_FEATURES |= {"feature", "feat", "store", "item", "sku", "season", "year", "month", "week", "day", "hour"}
_WHOLE = {
    "an id": re.compile(r"id .+|.+ (id|code|key)|zip|zipcode|fips|sku"),
    "a flag": re.compile(r"(is|has|was) .+|(.+ )?(flag|dummy)|weekend|holiday"),
    "a calendar field": re.compile(
        r"dow|doy|dom|woy|qtr|minute|(day|week|month|hour) ?(of ?(day|week|month|year)|num|number|no)"
    ),
}
_APART = 4  # times the forecasts' usual distance from their median


def among(table: Table, names: list[str], new: Container[str]) -> dict[str, str]:
    """Those of the `new` names that are plainly no forecasts, and what each is.

    A name such as `lgbm_mae` or `price` may be a model's, so it counts only with values of another size.
    """
    if len(names) > 20 * MOST_COLUMNS:
        return {}
    models, top = set(map(words, names)), table.first(HEAD_ROWS)
    plain = {name: what for name in names if name in new and (what := _plainly(top, name, models))}
    hinted = {name: what for name in names if name in new and name not in plain and (what := _hint(name))}
    others = [name for name in names if name not in plain and name not in hinted][:MOST_COLUMNS]
    if not (hinted and others):
        return plain
    return plain | {name: hinted[name] for name in _of_another_size(top, list(hinted)[:MOST_COLUMNS], others)}


def _plainly(table: Table, name: str, models: Container[tuple[str, ...]]) -> str | None:
    own = words(name)
    if not _ERRORS.isdisjoint(own):
        stem = tuple(word for word in own if word not in _ERRORS and word not in _QUALIFIERS - FORECAST)
        if set(stem) <= FORECAST or stem in models:
            return "an error or a spread"
    for what, shape in _WHOLE.items():
        may_apply = what == "an id" or not is_called_a_forecast(name)
        if may_apply and shape.fullmatch(" ".join(own)) and values.is_whole(values.forecasts(table, name)):
            return what
    return None


def _hint(name: str) -> str | None:
    if not _MEASURES.isdisjoint(words(name)):
        return "a measure of a model"
    return None if _FEATURES.isdisjoint(words(name)) or is_called_a_forecast(name) else "a feature"


def _of_another_size(table: Table, names: list[str], forecasts: list[str]) -> list[str]:
    """The columns under half or over twice the forecasts' size, and far beyond their disagreement."""
    theirs = head(table, forecasts)
    rows = np.isfinite(theirs).any(axis=0)
    if not rows.any():
        return []
    centre, found = np.nanmedian(theirs[:, rows], axis=0), []
    spread = np.nanmedian(np.abs(theirs[:, rows] - centre), axis=0)
    for name, x in zip(names, head(table, names)[:, rows], strict=True):
        given = ~np.isnan(x)
        own, usual, apart = (np.abs(z[given]).sum() for z in (x, centre, x - centre))
        if usual and not usual / 2 < own < 2 * usual and apart > _APART * spread[given].sum():
            found.append(name)
    return found
