"""Builds the keys of a table's rows, and settles one outcome for rows that share it."""

from collections.abc import Callable

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.cells import blank_missing
from hedgerow.files.loaded import listed, quoted
from hedgerow.panel import values
from hedgerow.panel.columns import Picker, option
from hedgerow.panel.panel import present
from hedgerow.panel.table import Table, first_true
from hedgerow.panel.times import Timekeeper

Place = Callable[[int], str]
_CLOSE = 1e-6  # outcomes that differ by less than this share were only stored or rounded differently


def read_keys(picker: Picker, keeper: Timekeeper) -> pl.DataFrame:
    """For each row: `time`, and such of `series`, `origin`, `as_of`, `level` and `group` as the table has."""
    table = picker.table
    timed = picker.having("time", "origin", "as_of")
    keys = keeper.read(table, timed)
    for role in ("time", "as_of"):
        if role in timed:
            values.required(table, timed[role], keys[role], role)
    if "series" in picker.roles:
        keys = {"series": values.series_ids(table, picker.roles["series"]), **keys}
    if (name := picker.one("quantile")) is not None:
        keys["level"] = values.quantile_levels(table, name)
    if (name := picker.one("category")) is not None:
        keys["level"] = values.required(table, name, values.class_names(table, name), "class")
    if (name := picker.one("by")) is not None:
        keys["group"] = values.required(table, name, values.labels(table, name), "group")
    return pl.DataFrame(keys)


def read_outcome(picker: Picker, keys: pl.DataFrame) -> pl.Series:
    """For each row, the outcome as a number; for classes, whether the row's class happened."""
    table, name = picker.table, picker.one("outcome")
    if name is None:
        return pl.repeat(None, keys.height, dtype=pl.Float64, eager=True).alias("y")
    if "category" not in picker.roles:
        return values.numbers(table, name).cast(pl.Float64).alias("y")
    classes = keys["level"].unique()
    happened = happened_classes(table, name, classes)
    if _is_indicator(keys, happened, classes):
        return values.numbers(table, name).cast(pl.Float64).alias("y")
    check_classes(table, name, happened, classes)
    event = present(keys, "series", "origin", "time")
    known = keys.with_columns(happened=happened).select(pl.col("happened").drop_nulls().first().over(event))
    table.refuse(name, happened != known["happened"], "differs from the class in other rows of its time")
    return (known["happened"] == keys["level"]).cast(pl.Float64).alias("y")


def happened_classes(table: Table, name: str, classes: pl.Series) -> pl.Series:
    """A column of outcomes as names of classes. A class may well be called "none"."""
    text = values.class_names(table, name)
    return text.zip_with(text.is_in(classes.implode()), blank_missing(text))


def check_classes(table: Table, name: str, happened: pl.Series, classes: pl.Series) -> None:
    """Refuse an outcome that is none of the classes forecast."""
    problem = f"is not one of the classes, which are {listed(classes.sort().to_list())}"
    table.refuse(name, ~happened.is_in(classes.implode()), problem)


def differ(first: pl.Series, second: pl.Series) -> pl.Series:
    """Where two outcomes are both known and are not the same number."""
    return (first != second) & ~((first - second).abs() <= _CLOSE * first.abs())


def share_outcome(keys: pl.DataFrame, on: list[str], place: Place) -> pl.DataFrame:
    """Give rows that agree in `on` the outcome that any of them has, refusing two different ones."""
    own = keys["y"].fill_nan(None)
    rows = keys.with_columns(own).with_row_index("row")
    row = pl.col("row").filter(pl.col("y").is_not_null()).first().over(on)
    sources = rows.select(row).to_series()
    refuse_conflict(own, sources, place)
    return keys.with_columns(own.gather(sources))


def refuse_conflict(y: pl.Series, sources: pl.Series, place: Place) -> None:
    """Refuse any outcome that differs from the one in the row that `sources` points to."""
    settled = y.gather(sources)
    if (y != settled).any() and (clash := differ(y, settled)).any():
        row = first_true(clash)
        raise InputError(
            f"two outcomes for the same series and time: {settled[row]} in {place(sources[row])} "
            f"and {y[row]} in {place(row)}; if these are two series, name the column with {option('series')}"
        )


def check_one_class(keys: pl.DataFrame, place: Place) -> None:
    """Refuse indicators by which two classes happened at once."""
    event = present(keys, "series", "origin", "time", "as_of")
    twice = keys.select((pl.col("y") == 1) & ((pl.col("y") == 1).sum().over(event) > 1)).to_series()
    if twice.any():
        row = first_true(twice)
        raise InputError(f"{place(row)}: {quoted(keys['level'][row])} and another class both happened")


def _is_indicator(keys: pl.DataFrame, happened: pl.Series, classes: pl.Series) -> bool:
    """Outcomes of 0 and 1 are indicators, unless they name classes and are the same for a whole time."""
    seen = set(happened.drop_nulls().unique().str.to_lowercase())
    if not seen <= {"0", "1", "true", "false"}:
        return False
    if not seen <= set(classes.str.to_lowercase()):
        return True
    event = present(keys, "series", "origin", "time", "as_of")
    kinds = keys.with_columns(y=happened).group_by(event).agg(pl.col("y").drop_nulls().n_unique())
    return bool((kinds["y"] > 1).any())
