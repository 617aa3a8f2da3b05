"""darts: a `TimeSeries` for each model or window, whose components are series or quantiles, as y_q0.100."""

import re
from typing import Protocol, TypeGuard

from hedgerow.errors import InputError
from hedgerow.panel.table import NativeTable

_QUANTILE = re.compile(r"(.+?)(_q0\.\d{3})?")


class TimeSeries(Protocol):
    """What is used of darts' class."""

    n_samples: int

    def to_dataframe(self) -> NativeTable: ...


def is_series(given: object) -> TypeGuard[TimeSeries]:
    """Whether this is a `TimeSeries`, which is told without importing darts."""
    return any(kind.__module__.startswith("darts.") for kind in type(given).__mro__) and hasattr(
        given, "to_dataframe"
    )


def as_frame(series: TimeSeries, name: str) -> NativeTable:
    """A pandas table of forecasts, in which several components are told apart by a level of the index."""
    import pandas as pd

    if series.n_samples > 1:
        raise InputError(f"{name} holds samples: pass its .quantile([0.1, 0.5, 0.9]) or its .mean()")
    frame, parts = series.to_dataframe(), dict[str, dict[str, NativeTable]]()
    frame = frame.rename_axis(frame.index.name or "time")
    for column in frame.columns:
        match = _QUANTILE.fullmatch(str(column))
        component, suffix = (match[1], match[2] or "") if match else ("", "")
        parts.setdefault(component, {})[f"forecast{suffix}"] = frame[column]
    frames = {component: pd.DataFrame(columns) for component, columns in parts.items()}
    return pd.concat(frames, names=["series"]) if len(frames) > 1 else next(iter(frames.values()))
