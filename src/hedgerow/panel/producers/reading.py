"""Reads a translation's points and quantiles with the plain reader, and builds one table of their answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import among_rows, listed
from hedgerow.panel import values
from hedgerow.panel.columns import Finder, Roles, matching, option
from hedgerow.panel.intake import Answers, Finish, Intake
from hedgerow.panel.nixtla import Bound, quantile_columns
from hedgerow.panel.options import Options
from hedgerow.panel.panel import Panel
from hedgerow.panel.producers.shape import EXPERT, FORECAST, LEVEL, Translation
from hedgerow.panel.table import NativeTable, Table, as_columns


class PlainReader(Protocol):
    """Guesses the schema of a wide or long table, and reads the table with it."""

    def __call__(
        self, table: Table, outcomes: Table | None, options: Options, /, *, resuming: bool
    ) -> Intake: ...


@dataclass(frozen=True)
class _Carrying(Table):
    """A long table whose result keeps some columns that have no role."""

    carried: tuple[str, ...]

    def reduced(self, rows: pl.Series, kept: list[str], columns: Mapping[str, pl.Series]) -> NativeTable:
        return super().reduced(rows, [*kept, *self.carried], columns)


def read_translation(found: Translation, options: Options, plain: PlainReader, *, resuming: bool) -> Intake:
    """The second kind of forecast is read as a later table would be, so that both have one clock."""
    like = found.like
    if found.table.frame.is_empty() and found.outcomes is not None:
        alone = _told(
            options,
            {role: found.roles[role] for role in ("series", "time", "outcome") if role in found.roles},
        )
        intake = plain(found.outcomes, None, alone, resuming=resuming)
        return replace(intake, finish=partial(_as_native, like, intake.finish), native=like.native)
    if not (resuming or found.outcomes or "outcome" in found.roles):
        raise InputError(
            f"{found.table.name} has no outcomes: pass a table of them as {option('outcomes')}, or name "
            f"their column with {option('outcome')}; the columns are {listed(found.given)}"
        )
    experts, intakes = _chosen_experts(found, options), list[Intake]()
    if options.unit is None and options.earlier is None:
        options = replace(options, unit=found.unit)
    for table in _by_kind(found):
        giving = table.frame.filter(pl.col(FORECAST).is_not_nan())[EXPERT].unique().str.strip_chars()
        if not (own := sorted(set(giving) & set(experts))):
            continue
        is_everyone = len(own) == len(values.distinct_names(table, EXPERT))
        roles = found.roles | {"quantile": [LEVEL] * (LEVEL in table.frame.columns)}
        told = _told(options, roles | {"experts": [] if is_everyone else own})
        intakes.append(plain(table, found.outcomes, told, resuming=resuming or bool(intakes)))
        options = replace(options, earlier=intakes[-1].schema)
    if not intakes:
        raise InputError(f"every forecast in {found.table.name} is empty")
    first, panels = intakes[0].schema, {name: p for intake in intakes for name, p in intake.panels.items()}
    used = sorted({name for panel in panels.values() for name in panel.experts})
    shown = first.table.roles | found.shown | {"experts": used}
    if found.bounds:
        shown.pop("quantile", None)
    schema = replace(
        first,
        experts=list(dict.fromkeys([*first.experts, *used])),
        table=replace(first.table, roles={role: names for role, names in shown.items() if names}),
        notes=found.notes + first.notes + _unmatched(next(iter(panels.values()))),
        producers=found.producers,
    )
    finishes = {name: intake.finish for intake in intakes for name in intake.panels}
    combine = partial(_in_columns, found.bounds) if found.bounds else partial(_in_rows, found.arrange)
    return Intake(schema, panels, partial(_as_native, like, partial(combine, finishes)), like.native)


def _told(options: Options, roles: Roles) -> Options:
    """Options for a translated table. What the schema remembers stays in the user's own names."""
    fixed: Roles = {"expert": [], "forecast": [], "ignore": [], "experts": []}
    return replace(options, columns=replace(options.columns, given=options.columns.given | fixed | roles))


def _chosen_experts(found: Translation, options: Options) -> list[str]:
    """`ignore` may name models as well as columns."""
    names, columns = sorted(values.distinct_names(found.table, EXPERT)), options.columns
    wanted = matching(columns.named("experts"), names, "experts") or [n for n in names if n != "combined"]
    patterns, known = columns.named("ignore"), [*names, *found.given]
    if "ignore" in columns.optional:
        patterns = list(filter(Finder(known).fitting, patterns))
    unwanted = set(matching(patterns, known, "ignore"))
    if not (chosen := [name for name in wanted if name not in unwanted]):
        raise InputError(f"no model of {listed(names)} is left to combine")
    return chosen


def _unmatched(panel: Panel) -> list[str]:
    """A note on models whose keys never agree with another's, since they are then not combined at all."""
    cells = panel.entries()
    rows, experts = cells["row"].to_numpy(), cells["expert"].to_numpy()
    joined = np.bincount(experts, np.bincount(rows)[rows] > 1, len(panel.experts))
    alone = [name for name, count in zip(panel.experts, joined, strict=True) if not count]
    if len(panel.experts) < 2 or not alone:
        return []
    return [f"No forecast by {listed(alone)} has the series, origin and time of another model's."]


def _by_kind(found: Translation) -> list[Table]:
    """The point forecasts, then the quantiles. Columns of quantiles repeat every row at each level."""
    frame, place = found.table.frame, found.table.place
    whole = _Carrying(frame, found.table.name, place, found.carried)
    if found.bounds:
        columns = dict(sorted((bound.level, bound.column) for bound in found.bounds))
        points = frame.drop(columns.values())
        levels = [
            points.with_columns(frame[n].alias(FORECAST), pl.lit(q).alias(LEVEL)) for q, n in columns.items()
        ]
        place = partial(among_rows, place, pl.concat([whole.row_numbers()] * len(levels)))
        return [replace(whole, frame=points), replace(whole, frame=pl.concat(levels), place=place)]
    if LEVEL not in frame.columns:
        return [whole]
    is_point = frame[LEVEL].is_null()
    points_only = replace(whole, frame=frame.drop(LEVEL)).subset(is_point.arg_true())
    return [points_only, whole.subset((~is_point).arg_true())]


def _in_columns(bounds: list[Bound], finishes: Mapping[str, Finish], answers: Answers) -> pl.DataFrame:
    name = next(iter(finishes))
    rows: pl.DataFrame = finishes[name]({name: answers[name]})
    if "quantile" not in finishes:
        return rows
    levels = sorted({bound.level for bound in bounds})
    by_level = dict(zip(levels, answers["quantile"]["combined"].reshape(len(levels), -1), strict=True))
    if name == "quantile":
        rows = rows.head(rows.height // len(levels)).drop(LEVEL, "combined")
    return rows.with_columns(**as_columns(quantile_columns(bounds, by_level, answers.get("point", {}))))


def _in_rows(
    arrange: Callable[[pl.DataFrame], pl.DataFrame] | None, finishes: Mapping[str, Finish], answers: Answers
) -> pl.DataFrame:
    kinds = [finish({name: answers[name]}) for name, finish in finishes.items()]
    rows: pl.DataFrame = pl.concat(kinds, how="diagonal_relaxed")
    return rows if arrange is None else arrange(rows)


def _as_native(like: Table, finish: Finish, answers: Answers) -> NativeTable:
    """The result as the first table's kind, with its index if it had one."""
    rows: pl.DataFrame = finish(answers)
    index = [name for name in like.index_names() if name in rows.columns]
    return like.native(rows).set_index(index) if index else like.native(rows)
