"""What a hub's task ids mean: which is the round, which the time, and which tell series apart."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.cells import blank_missing
from hedgerow.panel import values
from hedgerow.panel.clock import Clock, parse_unit
from hedgerow.panel.columns import Columns, Picker, having
from hedgerow.panel.hubverse.config import Config, fitting
from hedgerow.panel.keys import read_facts
from hedgerow.panel.roles import choose_facts, dated_columns
from hedgerow.panel.table import Table
from hedgerow.panel.times import Timekeeper

FILE_ROUND = "round id"  # the round in a file's name; no file's own column has a space in its name
_UNITS = ("day", "week", "month")


def task_roles(table: Table, columns: Columns, config: Config, ignored: Sequence[str]) -> Picker:
    """Every task id that tells neither the time nor the round tells series apart."""
    picker = Picker(table)
    picker.roles |= {"expert": ["model_id"], "forecast": ["value"]}
    picker.give("output", ["output_type"])
    picker.roles["output"].append("output_type_id")
    for role in ("time", "origin", "series"):
        picker.give(role, [picker.resolve(role, name) for name in columns.named(role)])
    picker.give("ignored", ignored)
    picker.give("horizon", [name for name in picker.matches("horizon") if name in picker.free()])
    _choose_times(picker, config)
    amounts = {picker.resolve(role, name) for role in ("scale", "weight") for name in columns.named(role)}
    rest = sorted(set(picker.free()) - amounts - {FILE_ROUND})
    picker.give("ignored" if "series" in picker.roles else "series", rest)
    choose_facts(picker, columns)
    for name in columns.named("by"):
        picker.roles["by"] = [picker.resolve("by", name)]
    return picker


def _choose_times(picker: Picker, config: Config) -> None:
    """The origin is the round's date wherever that is known, since any later one would look ahead."""

    def free(*names: str | None) -> list[str]:
        return [found for name in names if name for found in picker.matches(name) if found in picker.free()]

    def dated(names: Sequence[str]) -> list[str]:
        return [name for name in dated_columns(picker) if name in names]

    rounds = free(
        *config.variables, FILE_ROUND if len(config.variables) != 1 or None in config.variables else None
    )
    declared = [name for name in rounds if name != FILE_ROUND] if len(config.variables) == 1 else []
    for found in (free(config.date_column), picker.candidates("time")):
        picker.choose("time", [name for name in found if name not in rounds])
    usual = picker.candidates("origin") or free("forecast_date")
    if "time" in picker.roles or not usual or set(declared) & set(usual):  # or horizons count from `usual`
        picker.choose("origin", dated(declared))
    picker.choose("origin", usual)
    if "origin" not in picker.roles and FILE_ROUND in picker.free():
        frame = picker.table.frame
        picker.choose("origin", [n for n in dated(picker.free()) if frame[n].equals(frame[FILE_ROUND])][:1])
    others = [name for name in dated_columns(picker) if name not in (*rounds, FILE_ROUND)]
    picker.choose("origin" if "time" in picker.roles or "origin" not in picker.roles else "time", others)
    if "origin" not in picker.roles and not {"time", "horizon"} <= picker.roles.keys():
        picker.choose("origin", dated([FILE_ROUND]))
        rounds = free(*rounds, FILE_ROUND)[:1] if "origin" not in picker.roles else rounds
    elif not config.variables:
        rounds = []
    picker.give("round", free(*rounds))
    if "time" not in picker.roles and not {"origin", "horizon"} <= picker.roles.keys():
        raise picker.missing("time", ", nor origins and horizons")


def blanked(column: pl.Series) -> pl.Series:
    """With null for NA and the like."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return blank_missing(column.cast(pl.String))
    return column.fill_nan(None) if column.dtype.is_float() else column


def id_labels(table: Table, name: str) -> pl.Series:
    """A task id as text, which is NA where it does not apply."""
    return values.labels(table, name).cast(pl.String).fill_null("NA")


class Horizons:
    """Counts horizons in the unit that the hub declares for each target, unless the user gives one."""

    def __init__(self, config: Config, *, is_overridden: bool) -> None:
        units = [entry for task in config.tasks for entry in task.units if entry[1] in _UNITS]
        self.finest = min((unit for _, unit in units), key=_UNITS.index, default=None)
        self._coarser = [] if is_overridden else [entry for entry in units if entry[1] != self.finest]

    def shifted(self, clock: Clock, tasks: pl.DataFrame, ticks: pl.Series, steps: pl.Series) -> pl.Series:
        moved = clock.shift(ticks, steps)
        for target, unit in self._coarser:
            if target and target.keys() <= set(tasks.columns) and clock.kind == "instants":
                base, count = parse_unit(unit, clock.kind)
                own = replace(clock, base=base, count=count).shift(ticks, steps)
                moved = own.zip_with(fitting(tasks, target), moved)
        return moved


def task_keys(
    table: Table, picker: Picker, keeper: Timekeeper, horizons: Horizons
) -> tuple[pl.DataFrame, Clock]:
    """The keys of `Panel`, but for `level`, of tasks that all have a time or a horizon."""
    timed, step = having(picker.roles, "time", "origin"), horizons.finest
    keys = pl.DataFrame(keeper.read(table, timed))
    if "origin" in timed:
        values.required(table, timed["origin"], keys["origin"], "origin")
    if "series" in picker.roles:
        keys = keys.with_columns(values.joined_ids([id_labels(table, n) for n in picker.roles["series"]]))
    if (by := picker.one("by")) is not None:
        keys = keys.with_columns(group=values.required(table, by, values.labels(table, by), "group"))
    if "time" in timed:
        clock = keeper.clock(keys, table.sampled(), step)
    else:
        if step is None and not keeper.knows_unit and keys["origin"].n_unique() == 1:
            raise InputError(
                f"{table.name} has one round and no target dates: "
                "say what a horizon counts with unit= (--unit)"
            )
        clock = keeper.clock(keys.rename({"origin": "time"}), table.sampled(), step)
    if len(timed) == 1 and (name := picker.one("horizon")) is not None:
        steps = values.horizons(table, name)
        missing, known = ("origin", "time") if "time" in timed else ("time", "origin")
        moved = horizons.shifted(clock, table.frame, keys[known], steps if missing == "time" else -steps)
        keys = keys.with_columns(moved.alias(missing))
    elif "origin" not in timed and "round" in picker.roles:  # undated rounds come before all they forecast
        rounds = table.frame.select(round=pl.struct(picker.roles["round"]))
        firsts = rounds.with_columns(keys["time"]).select(pl.col("time").min().over("round")).to_series()
        keys = keys.with_columns(origin=clock.shift(firsts, -1))
    return keys.with_columns(*read_facts(table, picker.roles), y=pl.lit(None, pl.Float64)), clock
