"""`combine`: from a user's table to a result, and to the state's file."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from hedgerow.errors import InputError
from hedgerow.losses import LossLike
from hedgerow.panel import Columns, Intake, prepare
from hedgerow.catalogue import RuleLike
from hedgerow.storage import FilePath
from hedgerow.tables.parts import combine_parts, next_state
from hedgerow.tables.result import Result
from hedgerow.tables.settings import Settings
from hedgerow.tables.state import State, locked

_COLUMNS = {field.name for field in fields(Columns)} - {"by", "optional", "familiar"}
_READING = {"outcomes", "unit", "dayfirst", "sheet", "decimal", "encoding"}
_APPLIED = ("experts", "decimal", "encoding")  # what `Result.apply` inherits, beyond what a state remembers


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
        yield _Run(settings.resolved(None), False, keep_weights, threads).combine(table, None, reading)[0]
        return
    with locked(path):
        state = State.load(path) if Path(path).exists() else None
        settings = settings.resolved(state.settings.to_json() if state else None)
        result, after = _Run(settings, True, keep_weights, threads).combine(table, state, reading)
        yield result
        if after is not None and after is not state:
            after.save(path)


def understood(
    table: Any, settings: Settings, state: State | None, is_daily: bool, reading: Mapping[str, Any]
) -> Intake:
    """Read a table. The columns that were named for a state keep their roles."""
    columns, options = how_to_read(settings, state, reading)
    return prepare(
        table, columns=columns, clock=state.clock if state else None, outcome_optional=is_daily, **options
    )


def how_to_read(
    settings: Settings, state: State | None, reading: Mapping[str, Any]
) -> tuple[Columns, dict[str, Any]]:
    """The keyword arguments of `combine`, as the columns and the other options of `prepare`."""
    for name in sorted(reading.keys() - _COLUMNS - _READING)[:1]:
        raise TypeError(f"unexpected keyword argument {name!r}")
    named, remembered = _named_columns(state, reading), state.columns if state else {}
    optional = [role for role, names in remembered.items() if named[role] == names]
    roles: dict[str, Any] = {**named, "experts": reading.get("experts"), "optional": optional}
    options = {name: value for name, value in reading.items() if name in _READING}
    familiar = [name for book in state.parts.values() for name in book.roster.names] if state else []
    return Columns(by=settings.group_column, familiar=familiar, **roles), options


def _named_columns(state: State | None, reading: Mapping[str, Any]) -> dict[str, list[str]]:
    """The columns named for each role, now or earlier. Experts are left out, since they come and go."""
    given = Columns(**{role: names for role, names in reading.items() if role in _COLUMNS})
    named = {role: names for role in sorted(_COLUMNS - {"experts"}) if (names := given.named(role))}
    return (state.columns if state else {}) | named


@dataclass(frozen=True)
class _Run:
    settings: Settings
    is_daily: bool
    keep_weights: bool
    threads: int | None

    def combine(
        self, table: Any, state: State | None, reading: Mapping[str, Any]
    ) -> tuple[Result, State | None]:
        """The result and, for the daily job, the state after it."""
        settings, threads = self.settings, self.threads
        intake = understood(table, settings, state, self.is_daily, reading)
        if self.is_daily:
            _check_clock(intake, settings.lag > 0 and state is None and reading.get("unit") is None)
        parts, answers = combine_parts(intake, settings, state, self.is_daily, self.keep_weights, threads)
        blank = State(settings, intake.clock, _named_columns(state, reading), {})
        after = next_state(state, blank, parts) if self.is_daily else None

        @functools.cache
        def learned() -> State:
            _check_clock(intake, False)
            return after or next_state(
                None, blank, combine_parts(intake, settings, None, True, False, threads)[0]
            )

        def apply(later: Any, options: Mapping[str, Any]) -> Result:
            inherited = {name: reading[name] for name in _APPLIED if name in reading}
            return replace(self, is_daily=True).combine(later, learned(), {**inherited, **options})[0]

        return Result(intake, settings, parts, answers, apply), after


def _check_clock(intake: Intake, must_show_unit: bool) -> None:
    """Refuse times from which a later table could not carry on."""
    if intake.clock.counts_rows:
        raise InputError(
            "to carry on from one table to the next, rows need a time column: name it with --time or time="
        )
    keys = next(iter(intake.parts.values())).keys
    if must_show_unit and "origin" not in keys.columns and keys["time"].n_unique() == 1:
        raise InputError("a table with only one time does not show what the lag counts: pass unit= (--unit)")
