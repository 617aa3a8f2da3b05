"""Stacks tables that hold a model at a time into one long table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import Loaded, among_rows, listed, stacked
from hedgerow.panel import values
from hedgerow.panel.columns import Picker, Roles, option
from hedgerow.panel.nixtla import Bound
from hedgerow.panel.options import Options
from hedgerow.panel.producers import actual_rows, autogluon, fable, modeltime, skforecast, windows
from hedgerow.panel.producers.models import FACTS, KEYS, Model, find_keys, find_models, with_time
from hedgerow.panel.producers.shape import EXPERT, FORECAST, LEVEL, Shape, Source, Translation, column_names
from hedgerow.panel.roles import is_row_index
from hedgerow.panel.table import Table

PRODUCERS: tuple[Callable[[Source, Options], Shape | None], ...] = (
    fable.describe,
    modeltime.describe,
    skforecast.describe,
    autogluon.describe,
    actual_rows.describe,
)


@dataclass(frozen=True)
class _Part:
    """One table, with all its roles settled."""

    source: Source
    shape: Shape
    table: Table
    roles: Roles
    models: list[Model]


def translate(sources: list[Source], outcomes: Table | None, options: Options) -> Translation | None:
    """The tables' keys take the names that they have in the first table with that role."""
    shapes = [next(filter(None, (describe(s, options) for describe in PRODUCERS)), None) for s in sources]
    if sources[0].model is None and shapes[0] is None:
        return None
    parts = [
        _part(s, one or Shape("frame", s.table), options) for s, one in zip(sources, shapes, strict=True)
    ]
    roles, given = _shared_roles(parts, options), column_names(sources, outcomes)
    _check_times(parts)
    outcomes = _own_outcomes(parts, roles) if outcomes is None else _fitted(outcomes, parts, roles, options)
    pieces = [_piece(part, model, roles, at) for at, part in enumerate(parts) for model in part.models]
    table = Table(*stacked(pieces, parts[0].table.name if len(parts) == 1 else "the set of tables"))
    table, origin, notes = windows.with_origins(table, roles, [_timing(part) for part in parts], options)
    bounds = {b.output: b for part in parts for model in part.models for b in model.bounds}
    return Translation(
        producers=list(dict.fromkeys(part.shape.producer for part in parts)),
        table=table,
        outcomes=outcomes,
        like=sources[0].table,
        given=given,
        roles=roles | origin | ({"quantile": [LEVEL]} if "quantile" in roles else {}),
        shown=_shown(parts),
        notes=list(dict.fromkeys(note for part in parts for note in part.shape.notes)) + notes,
        bounds=[replace(bound, column=_column_of(bound)) for bound in bounds.values()],
    )


def _part(source: Source, shape: Shape, options: Options) -> _Part:
    picker = find_keys(shape, options.columns)
    models = find_models(picker, shape, options.columns)
    if "quantile" in picker.roles and any(model.bounds for model in models):
        raise InputError(f"{picker.table.name} has quantiles both in rows and in columns: ignore one kind")
    return _Part(source, shape, picker.table, picker.roles, models)


def _shared_roles(parts: list[_Part], options: Options) -> Roles:
    roles: Roles = {}
    for role in (*KEYS, "outcome"):
        having = [part for part in parts if role in part.roles]
        if having:
            roles[role] = having[0].roles[role]
    for part in parts:
        if len(part.roles.get("series", [])) != len(roles.get("series", [])):
            raise InputError(
                f"series are told apart by {listed(roles['series'])} in one table, and by "
                f"{listed(part.roles.get('series', []))} in {part.table.name}: give all the same "
                f"columns, and name them with {option('series')}"
            )
    for role in (*KEYS, "expert", "forecast"):
        wanted = [] if role in options.columns.optional else options.columns.named(role)
        for name in wanted:
            if not any(Picker(part.table).matches(name) for part in parts):
                Picker(parts[0].table).resolve(role, name)
    if is_row_index(parts[0].table.frame[roles["time"][0]]):
        roles["time"] = ["time"]
    return roles


def _check_times(parts: list[_Part]) -> None:
    """Stacking would turn integers into dates, and cannot join two zones."""
    for role in ("time", "origin"):
        kinds: dict[str, str] = {}
        for part in parts:
            for dtype in (part.table.frame[name].dtype for name in part.roles.get(role, [])):
                if dtype.is_numeric():
                    kinds.setdefault("integers", part.table.name)
                elif dtype.is_temporal():
                    zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
                    kinds.setdefault(f"dates in {zone or 'no time zone'}", part.table.name)
        if len(kinds) > 1:
            said = ", and ".join(f"{kind} in {name}" for kind, name in kinds.items())
            raise InputError(f"the {role}s are {said}: give all tables one kind")


def _renamed(table: Table, own: Roles, roles: Roles) -> list[pl.Series]:
    """The keys and the outcome, under their shared names."""
    pairs = [pair for role in roles if role in own for pair in zip(own[role], roles[role], strict=True)]
    return [table.frame[old].alias(new) for old, new in pairs]


def _piece(part: _Part, model: Model, roles: Roles, number: int) -> Loaded:
    """One model's rows. Numbers are read here, where an error can still name the user's column."""
    table, own = part.table, part.roles
    columns = {column.name: column for column in _renamed(table, own, roles)}
    pairs = zip(own.get("series", []), roles.get("series", []), strict=True)
    columns |= {new: values.labels(table, old) for old, new in pairs}
    if "quantile" in own:
        del columns[roles["quantile"][0]]
        columns[LEVEL] = values.numbers(table, own["quantile"][0])
    columns |= {name: table.frame[name] for role in (*FACTS, "carried") for name in own.get(role, [])}
    columns |= {_column_of(b): _forecasts(table, b.column) for b in model.bounds}
    point = model.point or next((bound.column for bound in model.bounds if bound.level == 0.5), None)
    added: dict[str, pl.Series | pl.Expr] = {
        EXPERT: _experts(part, model),
        FORECAST: pl.lit(None, pl.Float64) if point is None else _forecasts(table, point),
        windows.PART: pl.lit(number),
        windows.FOLD: _folds(part),
    }
    return Loaded(pl.DataFrame(columns).with_columns(**added), table.name, table.place)


def _forecasts(table: Table, name: str) -> pl.Series:
    column = values.forecasts(table, name).cast(pl.Float64)
    table.refuse(name, column.is_infinite(), "is not a finite number")
    return column


def _column_of(bound: Bound) -> str:
    return f"quantile {bound.level}"


def _experts(part: _Part, model: Model) -> pl.Series | pl.Expr:
    """A column of models' names counts, unless it has just one and the table came under a name."""
    for name in part.roles.get("expert", []):
        names = values.required(part.table, name, values.labels(part.table, name), "expert").cast(pl.String)
        if part.source.model is None or names.n_unique() > 1:
            return names
    return pl.lit(model.name or part.source.model or model.point or FORECAST, pl.String)


def _folds(part: _Part) -> pl.Series | pl.Expr:
    for name in part.roles.get("fold", []):
        return values.required(part.table, name, values.labels(part.table, name), "fold").cast(pl.String)
    return pl.lit("" if part.source.is_window else None, pl.String)


def _timing(part: _Part) -> windows.Timing:
    horizons = Picker(part.table).matches("horizon")
    return windows.Timing(
        part.table.name,
        is_stated="origin" in part.roles or any(n in part.roles.get("carried", []) for n in horizons),
        has_folds="fold" in part.roles or part.source.is_window,
        may_have_runs=part.source.model is not None or part.shape.producer != "long",
        is_at_once=part.shape.forecasts_at_once,
    )


def _shown(parts: list[_Part]) -> Roles:
    shown: Roles = {role: [] for role in ("expert", "forecast", "intervals", "fold", "ignored")}
    for part in parts:
        own = {role: part.roles.get(role, []) for role in ("expert", "fold")}
        own["forecast"] = [model.point for model in part.models if model.point]
        own["intervals"] = [bound.column for model in part.models for bound in model.bounds]
        used = {n for role, names in (part.roles | own).items() if role != "ignored" for n in names}
        own["ignored"] = [name for name in part.table.frame.columns if name not in used]
        for role, names in own.items():
            shown[role] = list(dict.fromkeys(shown[role] + names))
    return shown


def _own_outcomes(parts: list[_Part], roles: Roles) -> Table | None:
    """The outcomes that were among the rows. `roles` gets their column."""
    pieces = []
    for part in parts:
        if (found := part.shape.outcomes) is not None:
            found = with_time(found, part.roles["time"])
            keys = _renamed(found, part.roles, {r: roles[r] for r in ("series", "time") if r in roles})
            pieces.append(
                Loaded(pl.DataFrame([*keys, found.frame[actual_rows.OUTCOME]]), found.name, found.place)
            )
    if not pieces:
        return None
    roles.setdefault("outcome", [actual_rows.OUTCOME])
    table = Table(*stacked(pieces, pieces[0].name))
    return replace(table, frame=table.frame.rename({actual_rows.OUTCOME: roles["outcome"][0]}))


def _fitted(outcomes: Table, parts: list[_Part], roles: Roles, options: Options) -> Table:
    """The outcomes with the forecasts' names for keys, and in rows if they had a column for each series."""
    outcomes = with_time(outcomes, [name for part in parts for name in part.roles["time"]])
    frame, series = outcomes.frame, roles.get("series", [])
    for own in [part.roles.get("series", []) for part in parts] + [["item_id"]]:
        if (
            len(own) == len(series)
            and set(own) <= set(frame.columns)
            and set(series).isdisjoint(frame.columns)
        ):
            frame = frame.rename(dict(zip(own, series, strict=True)))
    if series and series[-1] not in frame.columns:
        ids = set().union(*(values.distinct_names(part.table, part.roles["series"][-1]) for part in parts))
        if spread := [name for name in frame.columns if name in ids]:
            name = roles.setdefault("outcome", options.columns.named("outcome") or [actual_rows.OUTCOME])[0]
            frame = frame.with_columns(values.numbers(outcomes, one).cast(pl.Float64) for one in spread)
            rest = [one for one in frame.columns if one not in ids and one != name]
            rows = pl.concat([outcomes.row_numbers()] * len(spread))
            frame = frame.unpivot(spread, index=rest, variable_name=series[-1], value_name=name)
            return Table(frame, outcomes.name, partial(among_rows, outcomes.place, rows))
    responses = [part.shape.response for part in parts if part.shape.response in frame.columns]
    if responses and responses[0] and not options.columns.named("outcome"):
        roles.setdefault("outcome", [responses[0]])
    return Table(frame, outcomes.name, outcomes.place)
