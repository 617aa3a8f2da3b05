"""Combines every part of a table, and the intervals round the main one."""

from dataclasses import replace
from typing import Any

import polars as pl

from hedgerow.engine.cells import Cells
from hedgerow.engine.method import Method
from hedgerow.errors import InputError, StateError
from hedgerow.panel import Clock, Intake, Panel
from hedgerow.panel.panel import Kind
from hedgerow.tables import intervals
from hedgerow.tables.book import Book
from hedgerow.tables.plan import Combined, Plan, play
from hedgerow.tables.roster import Roster, Seated, check_prior, respelled
from hedgerow.tables.settings import Settings
from hedgerow.tables.state import KINDS, State
from hedgerow.tables.timing import has_forecast

_CHANGES = ("new", "arrived", "expired")


def combine_parts(
    intake: Intake,
    settings: Settings,
    state: State | None,
    is_daily: bool,
    keep_weights: bool,
    threads: int | None,
) -> tuple[dict[str, Combined], dict[str, dict[str, Any]]]:
    """Each part played, by the name of its book; and the output columns of those that the table shows."""
    books = state.books if state else {}
    parts = _with_state_parts(intake, state) if is_daily else intake.parts
    main = next(iter(state.parts if state else parts))
    if not is_daily:
        check_prior(settings.prior, {name for part in parts.values() for name in part.experts})
    played: dict[str, Combined] = {}
    for name, part in parts.items():
        book = books.get(name)
        method = _method(settings, part, name == main, book, books.get(main))
        if is_daily:
            part = respelled(part, book.roster) if book else part
            plan = Plan.day(part, intake.clock, settings, book)
            if not intake.roles.get("outcome"):
                _refuse_renamed_outcome(plan)
        else:
            plan = Plan.back_test(part, intake.clock, settings)
        played[name] = play(plan, method, keep_weights, threads)
    answers = {name: {"combined": combined.values} for name, combined in played.items()}
    if main in played:
        played |= add_intervals(played[main], answers[main], intake.clock, books, threads)
    return played, {name: answers[name] for name in intake.parts if name in answers} or answers


def _refuse_renamed_outcome(plan: Plan) -> None:
    """A new column that speaks only of rows already forecast is no expert: it would hide their outcomes."""
    if plan.book is None or plan.part.wide is None or plan.part.outcomes is not None:
        return
    rows, known = plan.layout.rows(), set(plan.book.roster.names)
    for name, column in zip(plan.part.experts, plan.part.wide, strict=True):
        if (
            name not in known
            and (has_value := column.is_not_nan()).any()
            and not has_value.gather(rows[rows >= 0]).any()
        ):
            raise InputError(
                f"the table has no outcome column, and the new column {name!r} has values only for rows "
                "that were forecast before: name it with outcome= (--outcome), or leave it out with "
                "ignore= (--ignore)"
            )


def _method(settings: Settings, part: Panel, is_main: bool, book: Book | None, main: Book | None) -> Method:
    """A part that joins a state takes the rule of its main part."""
    if book is None and main is not None:
        settings = replace(settings, rule=Method.resumed(main.method, settings.rule, settings.loss).rule)
    return settings.method(part, is_main, book.method if book else None)


def add_intervals(
    main: Combined, answers: dict[str, Any], clock: Clock, books: dict[str, Book], threads: int | None
) -> dict[str, Combined]:
    """Play each end of each interval, always for each series apart, and put them among `answers`."""
    plan, levels = main.plan, main.plan.settings.levels
    if not levels:
        return {}
    if plan.part.kind != "point":
        raise InputError(
            "levels= puts intervals round point forecasts, and this table holds probabilistic ones"
        )
    part, settings = intervals.around(plan.part, main.values), replace(plan.settings, by="series", prior={})
    if plan.entry is None and plan.settings.by == "series":
        seated = Seated(Roster(part.experts), Cells.of_matrix(main.values[:, None]), None)
        plan = replace(plan, part=part, settings=settings, seated=seated)
    elif plan.entry is None:
        plan = Plan.back_test(part, clock, settings)
    played = {}
    for column, method in intervals.ends(levels):
        own = plan if main.plan.entry is None else Plan.day(part, clock, settings, books.get(column))
        played[column] = play(own, method, True, threads)
        answers[column] = played[column].values
    intervals.nest(answers, levels, main.work.method.loss.limits)
    return played


def _with_state_parts(intake: Intake, state: State | None) -> dict[str, Panel]:
    """The parts of a day. Outcomes that come with one part also settle the state's other parts."""
    saved, first = list(state.parts) if state else [], next(iter(intake.parts.values()))
    parts = {name: part for name, part in intake.parts.items() if part.experts}
    if not saved and not any(has_forecast(part).any() for part in parts.values()):
        raise InputError("the table has no forecasts, and there is no saved state for its outcomes to settle")
    held = f"the state holds {' and '.join(saved)} forecasts"
    if saved and parts and not parts.keys() & saved:
        raise StateError(f"{held}, and this table {' and '.join(parts)} ones")
    if saved == ["classes"] and not parts and first.kind == "point":
        first = _numbered_classes(first)
    for name in saved:
        if name not in parts and (KINDS[name] == "classes") == (first.kind == "classes"):
            parts[name] = _outcomes_only(first, KINDS[name])
    if not parts:
        raise StateError(
            f"{held}, but this table's outcomes are {'text' if first.kind == 'classes' else 'numbers'}"
        )
    return parts


def _outcomes_only(part: Panel, kind: Kind) -> Panel:
    """A part of another kind, with the same outcomes and no forecasts."""
    keys = part.keys.drop("level") if part.kind == "quantile" else part.keys
    if kind == "quantile":
        keys = keys.with_columns(level=pl.lit(None, pl.Float64))
    return replace(part, kind=kind, keys=keys, experts=[], wide=None, long=None)


def _numbered_classes(part: Panel) -> Panel:
    """A table of outcomes alone cannot show that its numbers name classes."""
    assert part.outcomes is not None
    named = {"level": pl.col("y").cast(pl.String).str.strip_suffix(".0"), "y": pl.lit(1.0)}
    keys, outcomes = part.keys.with_columns(**named), part.outcomes.with_columns(**named)
    return replace(part, kind="classes", keys=keys, outcomes=outcomes)


def next_state(state: State | None, blank: State, played: dict[str, Combined]) -> State:
    """`blank` with the books after today; or the very same `state`, if today changed nothing."""
    is_changed = any(part.counts[name] for part in played.values() for name in _CHANGES)
    if state is not None and not is_changed and state.settings.to_json() == blank.settings.to_json():
        return state
    wanted = {*KINDS, *dict(intervals.ends(blank.settings.levels))}
    books = {name: book for name, book in state.books.items() if name in wanted} if state else {}
    books |= {name: part.book for name, part in played.items() if part.book and len(part.book.streams)}
    return replace(blank, books=books)
