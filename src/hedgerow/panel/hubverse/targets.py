"""Finds the columns of a hub's target data, and reads them in terms of its forecasts."""

from dataclasses import dataclass, replace

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import Place, listed, quoted
from hedgerow.panel import values
from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import Columns, Picker, Roles, fold, having, option
from hedgerow.panel.hubverse.config import Config
from hedgerow.panel.hubverse.tasks import Horizons, blanked, id_labels
from hedgerow.panel.panel import present
from hedgerow.panel.roles import dated_columns
from hedgerow.panel.table import Table
from hedgerow.panel.times import Timekeeper


@dataclass(frozen=True)
class Targets:
    """A hub's time series and its oracle output. `own` is the one that the user gave."""

    series: Table | None = None
    oracle: Table | None = None
    own: Table | None = None

    def replaced_by(self, table: Table | None) -> "Targets":
        """With a user's own table in place of the hub's table of the same kind."""
        if table is None:
            return self
        is_oracle = "oracle_value" in map(fold, table.frame.columns)
        return Targets(None, table, table) if is_oracle else Targets(table, self.oracle, table)

    @property
    def tables(self) -> list[Table]:
        """In order of preference."""
        return [table for table in (self.series, self.oracle) if table is not None]


@dataclass(frozen=True)
class Observed:
    """One table of target data, read.

    Attributes:
        frame: `row`, `time`, `y`, the `ids`, and such of `as_of` (a date of release), `origin`, `horizon`,
            `output_type` and `output_type_id` as the table has.
        ids: For each task id that it shares with the forecasts, its column in `frame`.
    """

    frame: pl.DataFrame
    ids: dict[str, str]
    roles: Roles
    place: Place


@dataclass(frozen=True)
class TargetReader:
    """Attributes:
    forecasts: The roles of the forecasts' task ids.
    amounts: The tasks that a table of outcomes without `output_type` could be about.
    """

    forecasts: Picker
    amounts: Table
    columns: Columns
    config: Config
    keeper: Timekeeper
    clock: Clock
    horizons: Horizons

    def read(self, targets: Targets) -> tuple[list[Observed], list[str]]:
        """The tables, and notes on any of the hub's that cannot be matched while the other one can."""
        found, errors = [], []
        for table in targets.tables:
            try:
                picker = self._roles(table)
                found.append((picker, self._ids(picker), table is targets.oracle))
            except InputError as error:
                if table is targets.own:
                    raise
                errors.append(error)
        if errors and not found:
            raise errors[0]
        return [self._observed(*one) for one in found], [f"Not used: {error}." for error in errors]

    def _roles(self, table: Table) -> Picker:
        picker, theirs = Picker(table), self.forecasts.roles

        def free(*names: str | None) -> list[str]:
            return [one for name in names if name for one in picker.matches(name) if one in picker.free()]

        ignored = [found for name in self.columns.named("ignore") for found in picker.fitting(name)]
        picker.give("ignored", ignored)
        for role in ("outcome", "as_of", "time"):
            picker.give(role, free(*self.columns.named(role)))
        picker.choose("as_of", picker.candidates("as_of"))
        for name in ("oracle_value", "observation", "value"):
            picker.choose("outcome", free(name))
        picker.choose("outcome", [name for name in picker.candidates("outcome") if fold(name) != "target"])
        for found in (
            free(*theirs.get("time", [])),
            free(self.config.date_column),
            picker.candidates("time"),
        ):
            picker.choose("time", found)
        picker.choose("horizon", free(*theirs.get("horizon", [])))
        origins = free(*theirs.get("origin", []))
        if not (origins and "horizon" in picker.roles):
            dated = dated_columns(picker)
            picker.choose("time", [name for name in dated if name not in origins] or dated)
        picker.choose("origin", free(*origins))
        if "outcome" not in picker.roles:
            raise picker.missing("outcome")
        if "time" not in picker.roles and not {"origin", "horizon"} <= picker.roles.keys():
            raise picker.missing("time")
        return picker

    def _ids(self, picker: Picker) -> dict[str, pl.Series]:
        """Each outcome's task ids. One that outcomes lack, such as a scenario, does not bear on them."""
        table, names = picker.table, self.forecasts.roles.get("series", [])
        ids = {n: id_labels(table, picker.resolve("series", n)) for n in names if picker.matches(n)}
        for own in self.columns.named("series"):
            if picker.matches(own) and not self.forecasts.matches(own):
                labels = id_labels(table, picker.resolve("series", own))
                ids[self._paired(labels, [name for name in names if name not in ids], table)] = labels
        targets = {name for task in self.config.tasks for target, _ in task.units for name in target}
        for name in names:
            if name not in ids and fold(name) in ("target", "location", *targets):
                meant = id_labels(self.amounts, name).unique().sort()
                if len(meant) > 1:
                    raise InputError(
                        f"{table.name} has no column {name!r}, so its outcomes could be for any of "
                        f"{listed(meant)}: add the column, or give its name there with {option('series')}"
                    )
                ids[name] = meant.new_from_index(0, table.frame.height)
        return ids

    def _paired(self, labels: pl.Series, names: list[str], table: Table) -> str:
        """The task id that a column of outcomes stands for under another name: they share values."""
        distinct, tasks = set(labels.unique()) - {"NA"}, self.forecasts.table
        found = [name for name in names if distinct & set(id_labels(tasks, name).unique())]
        if len(found) != 1:
            raise InputError(
                f"column {quoted(labels.name)} of {table.name} shares values with "
                f"{'several' if found else 'none'} of the task ids {listed(found or names)}: "
                "give it the name and the values of the one that it stands for"
            )
        return found[0]

    def _observed(self, picker: Picker, ids: dict[str, pl.Series], is_oracle: bool) -> Observed:
        table, roles = picker.table, picker.roles
        timed = having(roles, "time", "origin", "as_of")
        frame = pl.DataFrame(self.keeper.read(table, timed)).with_row_index("row")
        frame = frame.with_columns(y=values.numbers(table, roles["outcome"][0]).cast(pl.Float64))
        for name in roles.get("horizon", []):
            steps = values.numbers(replace(table, frame=blanked(table.frame[name]).to_frame()), name)
            frame = frame.with_columns(horizon=steps.cast(pl.Int64, strict=False))
        if "time" not in timed:
            tasks = pl.DataFrame(ids)
            frame = frame.with_columns(
                time=self.horizons.shifted(self.clock, tasks, frame["origin"], frame["horizon"])
            )
        for name in ("output_type", "output_type_id"):
            for found in picker.matches(name)[:1]:
                frame = frame.with_columns(values.class_names(table, found).alias(name))
        columns = {name: f"id {name}" for name in ids}
        frame = frame.with_columns(**{columns[name]: labels for name, labels in ids.items()})
        if is_oracle and "as_of" in roles and not any(map(picker.matches, self.columns.named("as_of"))):
            unit = present(frame, "time", "origin", "horizon", "output_type", "output_type_id")
            version = pl.col("as_of").fill_null(0)  # it says which data were used, not when they were known
            frame = frame.filter(version == version.max().over(*unit, *columns.values())).drop("as_of")
            del roles["as_of"]
        elif "as_of" in roles:
            values.required(table, timed["as_of"], frame["as_of"], "as_of")
        return Observed(
            frame.drop_nulls("time").filter(pl.col("y").is_not_nan()), columns, roles, table.place
        )
