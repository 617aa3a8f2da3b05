"""Decides the layout of a table of forecasts, and what its remaining columns are."""

import re
from dataclasses import replace

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.cells import blank_missing, parse_numbers
from hedgerow.files.loaded import listed, quoted
from hedgerow.panel import values
from hedgerow.panel.columns import (
    DEFAULT_NAMES,
    ROW_FACTS,
    Columns,
    Picker,
    Roles,
    fold,
    is_pattern,
    matching,
    option,
)
from hedgerow.panel.dates import looks_like_dates
from hedgerow.panel.table import Table

OUR_OUTPUT = re.compile(r"combined(-(lo|hi)-[\d.]+|_ql[\d.]+)?")
_INDEX = re.compile(r"|unnamed:?_*\d*(\.\d+)?|index|level_\d|__index_level_\d__|\.\.\.\d+|#")
_CALENDAR = re.compile(r"t|period|step|round|year|quarter|month|week|weekday|day|hour")
_BOOKKEEPING = re.compile(
    rf"row(_?(nr|no|num|number|id|index))?|id|idx|n[or]\.?|horizon|fold|window|{_CALENDAR.pattern}"
)
_AMOUNT = r"^\W*\d[\d\s.,']*(\W*|\s\w{1,4})$"  # a number, perhaps with a sign or a unit


def assign_roles(table: Table, columns: Columns, *, outcomes_apart: bool) -> Picker:
    """Give every role but the experts of a wide table: first as the user says, then by default names."""
    picker = Picker(table)
    for role in DEFAULT_NAMES:
        names = columns.named(role)
        if outcomes_apart and role in ("outcome", "as_of"):
            names = [name for name in names if picker.matches(name)]
        picker.give(role, [picker.resolve(role, name) for name in names])
    ignore_named(picker, columns)
    chosen = {name for expert in columns.named("experts") for name in picker.matches(expert)}

    def candidates(role: str) -> list[str]:
        return [name for name in picker.candidates(role) if name not in chosen]

    for role in ("time", "origin", "series", "as_of"):
        picker.choose(role, candidates(role))
    choose_facts(picker, columns)
    picker.choose("quantile", candidates("quantile"))
    _choose_long(picker, candidates("expert"), candidates("forecast"))
    outcomes = candidates("outcome")
    numeric = [name for name in outcomes if table.frame[name].dtype != pl.String]
    picker.choose("outcome", numeric or outcomes)
    if "time" not in picker.roles:
        picker.choose(
            "time", [name for name in dated_columns(picker) or _counters(picker) if name not in chosen]
        )
    _use_index(picker, chosen)
    if "quantile" not in picker.roles:
        picker.choose("category", [name for name in candidates("category") if _holds_classes(picker, name)])
    elif "category" in picker.roles:
        raise InputError(f"{table.name} cannot hold both quantiles and classes: ignore one of the columns")
    picker.share("by", [picker.resolve("by", name) for name in columns.named("by")])
    for role in ("origin", "expert", "quantile", "category", "as_of"):
        if role in picker.roles and "time" not in picker.roles:
            raise picker.missing("time", f", which it needs beside {quoted(picker.roles[role][0])}")
    return picker


def ignore_named(picker: Picker, columns: Columns) -> None:
    """Ignore the columns that the user says to. A pattern spares those that are named for a role."""
    for name in columns.named("ignore"):
        found = picker.matches(name)
        if not found and is_pattern(name):
            claimed = {
                "horizon",
                *(n for role in DEFAULT_NAMES for n in columns.named(role) or DEFAULT_NAMES[role]),
            }
            claimed.update(n for role in (*ROW_FACTS, "by", "experts") for n in columns.named(role))
            spared = set(map(fold, claimed))
            found = [column for column in picker.fitting(name) if fold(column) not in spared]
        picker.give("ignored", [column for column in found if column not in picker.roles.get("ignored", [])])


def choose_facts(picker: Picker, columns: Columns) -> None:
    """Give the scale, weight and context their columns, which may be keys too, but never what is forecast."""
    reserved = {name: role for role in ("forecast", "expert") for name in picker.roles.get(role, [])}
    if "outcome" in picker.roles or len(picker.candidates("outcome")) == 1:
        reserved[(picker.roles.get("outcome") or picker.candidates("outcome"))[0]] = "outcome"
    for role in ROW_FACTS:
        names = [picker.resolve(role, name) for name in columns.named(role)]
        if len(names) > 1 and role != "context":
            raise InputError(f"{option(role)} takes one column, not {listed(names)}")
        for name in reserved.keys() & set(names):
            raise InputError(f"column {quoted(name)} cannot be both {reserved[name]} and {role}")
        picker.share(role, names)


def choose_horizon(picker: Picker) -> None:
    """A column of horizons says when forecasts were issued; overlooking it would look ahead."""
    usable = {*picker.free(), *picker.roles.get("context", [])}
    if "time" in picker.roles and "origin" not in picker.roles:
        picker.share("horizon", [name for name in picker.matches("horizon") if name in usable][:1])


def outcome_roles(table: Table, columns: Columns, forecasts: Roles) -> Roles:
    """Find the columns of a table of outcomes: named as the user says, as in the forecasts, or by default."""
    picker = Picker(table)
    ignore_named(picker, columns)
    picker.give("as_of", [picker.resolve("as_of", name) for name in columns.named("as_of")])
    for role in ("outcome", "time", "series", "category", "as_of"):
        if role == "category" and role not in forecasts:
            continue
        names = columns.named(role) or forecasts.get(role, [])
        needed = role == "outcome" and role not in forecasts
        if role not in picker.roles and names and (needed or all(map(picker.matches, names))):
            picker.give(role, [picker.resolve(role, name) for name in names])
        picker.choose(role, picker.candidates(role))
    if "time" not in picker.roles:
        picker.choose("time", dated_columns(picker))
    if "outcome" not in picker.roles:
        choose_experts(picker, Columns({}))
        if len(numeric := picker.roles.pop("experts", [])) != 1:
            raise picker.missing("outcome")
        picker.roles["outcome"] = numeric
    if "time" not in picker.roles:
        raise picker.missing("time")
    return picker.roles


def without_absent(columns: Columns, tables: list[Table]) -> Columns:
    """Forget the optional names that none of the tables has."""
    pickers = [Picker(table) for table in tables]
    kept = dict(columns.given)
    for role in columns.optional:
        found = [name for name in columns.named(role) if any(picker.matches(name) for picker in pickers)]
        if not found and role != "ignore":
            kept[role] = found
    return replace(columns, given=kept)


def without_forecast_roles(table: Table, columns: Columns) -> Columns:
    """A daily job passes the same names every day, even when its table holds nothing but outcomes."""
    matches = Picker(table).fitting
    absent: Roles = {
        role: []
        for role in ("origin", "experts", "expert", "forecast", "quantile", "by", "ignore", *ROW_FACTS)
        if columns.named(role) and not any(map(matches, columns.named(role)))
    }
    if not absent:
        return columns
    lean = replace(columns, given=columns.given | absent)
    picker = assign_roles(table, lean, outcomes_apart=False)
    choose_experts(picker, lean)
    return columns if "expert" in picker.roles or "experts" in picker.roles else lean


def dated_columns(picker: Picker) -> list[str]:
    """Free columns that hold dates."""
    return [name for name in picker.free() if looks_like_dates(picker.table.column(name))]


def choose_experts(picker: Picker, columns: Columns) -> None:
    """In a wide table, every free column of numbers is an expert, unless it only keeps the books."""
    if named := columns.named("experts"):
        picker.give("experts", [found for name in named for found in _named_experts(picker, name)])
    else:
        familiar = set(map(fold, columns.familiar))
        found = [
            n for n in picker.free() if fold(n) in familiar or _is_expert(picker, picker.table.column(n))
        ]
        picker.give("experts", found)
    if len(set(map(str.strip, picker.roles.get("experts", [])))) < len(picker.roles.get("experts", [])):
        raise InputError(f"{picker.table.name} has two experts whose names differ only by spaces")


def notes_on_ignored(picker: Picker) -> list[str]:
    """Ignore the columns that are left, and point out any that may have been meant as origins."""
    dated = [] if "origin" in picker.roles else dated_columns(picker)
    picker.give("ignored", picker.free())
    if not dated:
        return []
    return [f"Dates in {listed(dated)} are not used. If they are times of issue, pass {option('origin')}."]


def _named_experts(picker: Picker, name: str) -> list[str]:
    """A pattern takes only columns of numbers that have no other role, and are not earlier output."""
    if picker.matches(name) or not is_pattern(name):
        return [picker.resolve("experts", name)]
    usable = [
        n
        for n in picker.free()
        if holds_numbers(picker.table.column(n)) and not OUR_OUTPUT.fullmatch(fold(n))
    ]
    return matching([name], usable, "experts")


def _counters(picker: Picker) -> list[str]:
    """The one column of integers that is named like a count of periods, if nothing else tells the time."""
    frame = picker.table.frame
    found = [n for n in picker.free() if _CALENDAR.fullmatch(fold(n)) and frame[n].dtype.is_integer()]
    return found if len(found) == 1 and fold(found[0]) in ("t", "period", "step", "round", "year") else []


def _use_index(picker: Picker, chosen: set[str]) -> None:
    """A pandas index holds keys, never forecasts. Beside a level of times, other levels name the series."""
    levels = picker.table.index_names()
    if left := [name for name in levels if name in picker.free() and name not in chosen]:
        dated = dated_columns(picker)
        left = [
            name for name in left if name not in dated and fold(name) not in ("horizon", "class", "category")
        ]
        picker.give(
            "series" if picker.one("time") in levels and "series" not in picker.roles else "ignored", left
        )


def _choose_long(picker: Picker, experts: list[str], forecasts: list[str]) -> None:
    """A table is long if it has a column of experts' names and one of forecasts."""
    frame = picker.table.frame
    experts = [name for name in experts if not frame[name].dtype.is_float()]
    plain = [name for name in experts if fold(name) == "expert"]
    if forecasts or "forecast" in picker.roles:
        labels = [name for name in experts if not frame[name].dtype.is_numeric()]
        picker.choose("expert", plain or labels)
    else:
        picker.choose("expert", [name for name in plain if not frame[name].dtype.is_numeric()])
    if "expert" in picker.roles:
        picker.choose("forecast", [name for name in forecasts if fold(name) == "forecast"] or forecasts)
        if "forecast" not in picker.roles:
            raise picker.missing("forecast", f", which it needs beside {quoted(picker.roles['expert'][0])}")
    elif "forecast" in picker.roles:
        raise picker.missing("expert", f", which it needs beside {quoted(picker.roles['forecast'][0])}")


def _holds_classes(picker: Picker, name: str) -> bool:
    """A column called class may be a product's. It is a forecast's if probabilities are spread over it."""
    frame = picker.table.frame
    event = [key for role in ("series", "origin", "time", "expert") for key in picker.roles.get(role, [])]
    columns = (picker.table.column(other) for other in picker.roles.get("forecast") or picker.free())
    shares = [c for c in columns if c.dtype.is_float() and c.drop_nans().count()][:20]
    if not shares:
        return fold(name) == "class" and not any(
            frame[other].count() for other in picker.free() if other != name
        )
    keys = pl.DataFrame({f"key {at}": values.labels(picker.table, key) for at, key in enumerate(event)})
    for share in shares if event else []:
        rows = keys.with_columns(share=share.fill_nan(None)).drop_nulls("share")
        sums = rows.group_by(keys.columns).agg(pl.len(), pl.col("share").sum())
        leeway = 1.0 if fold(name) == "class" else 0.05
        spread = sums.select((pl.col("len") > 1) & ((pl.col("share") - 1).abs() <= leeway)).to_series()
        if spread.sum() >= len(spread) / 2:
            return True
    return False


def is_row_index(column: pl.Series) -> bool:
    """Whether a column is named as a leftover index is, and holds no fractions."""
    if not _INDEX.fullmatch(fold(column.name)):
        return False
    return not column.dtype.is_float() or values.is_whole(column)


def holds_numbers(column: pl.Series) -> bool:
    """Whether a column is meant to be numeric, even if some of its cells are not."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column.dtype.is_numeric() or column.dtype == pl.Null
    text = blank_missing(column.drop_nulls().head(1000).cast(pl.String)).drop_nulls()
    if text.str.contains(r"^0\d+$").sum() > text.str.contains(r"\d[.,]\d").sum() or looks_like_dates(text):
        return False
    amounts = parse_numbers(text, ".").is_not_null() | text.str.contains(_AMOUNT)
    return int(amounts.sum()) >= len(text) / 4


def _is_expert(picker: Picker, column: pl.Series) -> bool:
    name = fold(column.name)
    if OUR_OUTPUT.fullmatch(name) or is_row_index(column):
        return False
    if column.dtype.is_float():
        return not (_BOOKKEEPING.fullmatch(name) and values.is_whole(column))
    if _BOOKKEEPING.fullmatch(name) or (column.dtype.is_integer() and _counts_rows(picker, column)):
        return False
    return holds_numbers(column)


def _counts_rows(picker: Picker, column: pl.Series) -> bool:
    """Whether this is the first column and just numbers the rows, while the outcome does not."""
    frame, outcome = picker.table.frame, picker.one("outcome")
    if frame.to_series().name != column.name or len(column) < 3 or column[0] not in (0, 1):
        return False
    if column.has_nulls() or not (column == picker.table.row_numbers() + column[0]).all():
        return False
    return not (outcome and frame[outcome].dtype.is_numeric() and (frame[outcome] == column).all())
