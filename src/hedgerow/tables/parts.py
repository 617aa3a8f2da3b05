"""Combines every part of a table, and the intervals round the main one."""

from dataclasses import replace
from typing import Any

from hedgerow.engine.cells import Cells
from hedgerow.errors import InputError, StateError
from hedgerow.intake import Clock, Intake, Part
from hedgerow.tables import intervals
from hedgerow.tables.plan import Combined, Plan, play
from hedgerow.tables.roster import Roster, Seated, check_prior
from hedgerow.tables.settings import Settings
from hedgerow.tables.state import State

_CHANGES = ("new", "arrived", "expired")


def combine_parts(
    intake: Intake,
    settings: Settings,
    state: State | None,
    is_daily: bool,
    keep_weights: bool,
    threads: int | None,
) -> tuple[dict[str, Combined], dict[str, dict[str, Any]]]:
    """Each part played, by the name of its book; and each part's output columns."""
    books, parts = state.books if state else {}, _with_state_parts(intake, state)
    if not is_daily:
        check_prior(settings.prior, {name for part in parts.values() for name in part.experts})
    played, answers = {}, {}
    for name, part in parts.items():
        book = books.get(name)
        method = settings.method(part, not played, book and book.method)
        plan = (
            Plan.day(part, intake.clock, settings, book)
            if is_daily
            else Plan.back_test(part, intake.clock, settings)
        )
        played[name] = play(plan, method, keep_weights, threads)
        answers[name] = {"combined": played[name].values}
    main = next(iter(parts))
    played |= add_intervals(played[main], answers[main], intake.clock, books, threads)
    return played, {name: answers[name] for name in intake.parts if name in answers}


def add_intervals(
    main: Combined, answers: dict[str, Any], clock: Clock, books: dict[str, Any], threads: int | None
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


def _with_state_parts(intake: Intake, state: State | None) -> dict[str, Part]:
    """The table's parts. Outcomes that come with one part also settle the state's other numeric parts."""
    parts, main = dict(intake.parts), next(iter(intake.parts.values()))
    saved = {} if state is None else {name: book for name, book in state.books.items() if name in _KINDS}
    has_forecasts = any(part.experts for part in parts.values())
    if saved and has_forecasts and not saved.keys() & parts.keys():
        raise StateError(
            f"the state holds {' and '.join(saved)} forecasts, and this table {' and '.join(parts)} ones"
        )
    if not saved and not has_forecasts:
        raise InputError("the table has no forecasts, and there is no saved state for its outcomes to settle")
    for name in saved.keys() - parts.keys():
        if (_KINDS[name] == "classes") == (main.kind == "classes"):
            keys = main.keys.drop(["level"] * (main.kind == "quantile"))
            parts[name] = replace(main, kind=_KINDS[name], keys=keys, experts=[], wide=None, long=None)
    if not has_forecasts:
        return {name: parts[name] for name in saved if name in parts}
    return {name: parts[name] for name in [*intake.parts, *saved] if name in parts}


_KINDS: dict[str, Any] = {"point": "point", "median": "point", "quantile": "quantile", "classes": "classes"}


def next_state(state: State | None, settings: Settings, clock: Clock, played: dict[str, Combined]) -> State:
    """The state after today: the very same object, if today changed nothing."""
    is_changed = any(part.counts[name] for part in played.values() for name in _CHANGES)
    if state is not None and not is_changed:
        return state
    untouched = {} if state is None else {name: book for name, book in state.books.items() if name in _KINDS}
    return State(settings, clock, untouched | {name: part.book for name, part in played.items() if part.book})
