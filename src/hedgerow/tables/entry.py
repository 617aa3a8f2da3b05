"""`combine`: from a user's table to a result, and to the state's file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from hedgerow.errors import InputError
from hedgerow.intake import Columns, Intake, prepare
from hedgerow.losses import LossLike
from hedgerow.rules import RuleLike
from hedgerow.storage import FilePath
from hedgerow.tables.parts import combine_parts, next_state
from hedgerow.tables.result import Result
from hedgerow.tables.settings import Settings
from hedgerow.tables.state import State, locked

_COLUMNS = {field.name for field in fields(Columns)} - {"by"}
_READING = {"outcomes", "unit", "dayfirst", "sheet", "decimal", "encoding"}


def combine(
    table: Any,
    rule: RuleLike | None = None,
    loss: LossLike | None = None,
    levels: Sequence[float] | None = None,
    state: FilePath | None = None,
    *,
    gradient: bool | None = None,
    lag: int | None = None,
    by: str | None = None,
    prior: Mapping[str, float] | None = None,
    window: int | None = None,
    patience: int | None = None,
    keep_weights: bool = True,
    threads: int | None = None,
    **reading: Any,
) -> Result:
    """Combine a table's forecasts, each from the outcomes that were known when it was made.

    With a `state` that exists, whatever is left as None is taken from it.

    Args:
        table: A pandas, Polars, Arrow or Dask table, a file, or a hubverse folder.
        rule: A rule or its name. By default, "auto".
        loss: A loss, its name or a function. By default square, pinball for quantiles, log for classes.
        levels: Add intervals that aim to cover these percentages of outcomes, such as [80, 90].
        state: A file that carries what was learned, and the pending rows, from one call to the next.
        gradient: Whether to linearise the loss. None takes the rule's own default.
        lag: Outcomes are reported this many units of horizon after their time.
        by: Keep weights for each "series" (the default), for "all" together, or by this column.
        prior: A positive weight for each expert by name; one left out has weight 1.
        window: The settled times of each series and horizon that the state remembers; 100 by default.
        patience: A pending row expires once this many later outcomes have fallen due; 400 by default.
        keep_weights: False saves the memory of `Result.weights`.
        threads: The most threads to use. By default, one per processor.
        **reading: `outcomes`, a second table or file; the columns that take each role, where their
            names do not say (`outcome`, `time`, `origin`, `series`, `experts`, `expert`, `forecast`,
            `quantile`, `category`, `as_of`, `ignore`); the horizon's `unit`; and for files `dayfirst`,
            `sheet`, `decimal` and `encoding`.

    >>> import polars as pl
    >>> table = pl.DataFrame({"y": [10.0, 11.0, None], "a": [10.0, 11.0, 12.0], "b": [14.0, 15.0, 16.0]})
    >>> combine(table, rule="mlpoly").table["combined"].to_list()
    [12.0, 11.0, 12.0]
    """
    settings = Settings(rule, loss, gradient, levels, lag, by, prior, window, patience)
    if hasattr(table, "__dask_graph__"):
        if state is not None:
            raise InputError("a state cannot be kept for a Dask table: pass each day's rows as a local table")
        from hedgerow.integrations.dask import combine_frame

        return combine_frame(table, settings, reading)  # type: ignore[return-value]
    with combining(table, settings, state, keep_weights, threads, reading) as result:
        return result


@contextmanager
def combining(
    table: Any,
    settings: Settings,
    path: FilePath | None,
    keep_weights: bool,
    threads: int | None,
    reading: Mapping[str, Any],
) -> Iterator[Result]:
    """Yield the result, and only then save the state: a job that dies in between is simply run again."""
    if path is None:
        yield _combine(table, settings.resolved(None), None, False, keep_weights, threads, reading)[0]
        return
    with locked(path):
        state = State.load(path, settings) if Path(path).exists() else None
        settings = state.settings if state else settings.resolved(None)
        result, after = _combine(table, settings, state, True, keep_weights, threads, reading)
        yield result
        if after is not None and after is not state:
            after.save(path)


def understood(
    table: Any, settings: Settings, state: State | None, is_daily: bool, reading: Mapping[str, Any]
) -> Intake:
    for name in sorted(reading.keys() - _COLUMNS - _READING)[:1]:
        raise TypeError(f"unexpected keyword argument {name!r}")
    columns = Columns(by=settings.group_column, **{k: v for k, v in reading.items() if k in _COLUMNS})
    options = {name: value for name, value in reading.items() if name in _READING}
    return prepare(table, columns=columns, clock=state and state.clock, outcome_optional=is_daily, **options)


def _combine(
    table: Any,
    settings: Settings,
    state: State | None,
    is_daily: bool,
    keep_weights: bool,
    threads: int | None,
    reading: Mapping[str, Any],
) -> tuple[Result, State | None]:
    intake = understood(table, settings, state, is_daily, reading)
    if is_daily and intake.clock.counts_rows:
        raise InputError(
            "to carry on from one table to the next, rows need a time column: name it with --time or time="
        )
    parts, answers = combine_parts(intake, settings, state, is_daily, keep_weights, threads)
    after = next_state(state, settings, intake.clock, parts) if is_daily else None

    def apply(later: Any, options: Mapping[str, Any]) -> Result:
        learned = after
        if learned is None:
            learned = next_state(
                None, settings, intake.clock, combine_parts(intake, settings, None, True, False, threads)[0]
            )
        roles = {
            name: value
            for name, value in reading.items()
            if name in ("time", "series", "expert", "forecast", "quantile", "category", "dayfirst")
        }
        return _combine(later, settings, learned, True, keep_weights, threads, roles | dict(options))[0]

    return Result(intake, settings, parts, answers, apply), after
