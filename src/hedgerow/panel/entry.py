"""The way in: from whatever the user has to an `Intake`."""

from collections.abc import Mapping
from dataclasses import replace

from hedgerow.errors import InputError
from hedgerow.forking import check_not_forked
from hedgerow.panel import producers, vetting
from hedgerow.panel.footers import without_footer
from hedgerow.panel.guessing import guess_roles, guess_schema, noting_no_outcomes
from hedgerow.panel.hubverse.folder import find_hub
from hedgerow.panel.hubverse.output import is_model_output, read_hub, read_model_output
from hedgerow.panel.hubverse.targets import Targets
from hedgerow.panel.intake import Intake
from hedgerow.panel.layouts import read_with
from hedgerow.panel.options import Options
from hedgerow.panel.schema import Schema
from hedgerow.panel.table import Table, open_table


def read(
    table: object, options: Mapping[str, object], earlier: Schema | None = None, *, resuming: bool = False
) -> Intake:
    """Guess a table's schema and read the table with it, without changing it.

    Args:
        table: A pandas, Polars or Arrow table, a file's path, "-" for standard input, or a hubverse folder;
            or a mapping of models' names to tables, or a list of files.
        options: `combine`'s keywords for reading, and `by`, the column that groups rows or None.
        earlier: The schema of a saved state or an earlier result, whose clock, shortest horizon, named
            columns and experts carry over.
        resuming: Whether the table may lack outcomes, or hold nothing else.
    """
    check_not_forked()
    given = Options.of(options, earlier)
    if producers.is_several(table):
        sources, outcomes = producers.open_several(table, options.get("outcomes"), given)
        return _read_tables(sources, outcomes, given, resuming=resuming)
    outcomes = None
    if (second := options.get("outcomes")) is not None:
        outcomes = open_table(second, given.files._replace(sheet=None), "the table of outcomes")
    if (hub := find_hub(table)) is not None:
        return read_hub(hub, outcomes, given, resuming=resuming)
    forecasts = open_table(table, given.files)
    if forecasts.frame.is_empty():
        raise InputError(f"{forecasts.name} has no rows")
    if is_model_output(forecasts):
        return read_model_output(forecasts, Targets().replaced_by(outcomes), given, resuming=resuming)
    return _read_tables([producers.Source(forecasts)], outcomes, given, resuming=resuming)


def _read_tables(
    sources: list[producers.Source], outcomes: Table | None, given: Options, *, resuming: bool
) -> Intake:
    if (translation := producers.translate(sources, outcomes, given)) is not None:
        intake = producers.read_translation(translation, given, _read_plain, resuming=resuming)
    else:
        intake = _read_plain(sources[0].table, outcomes, given, resuming=resuming)
    return replace(intake, schema=replace(intake.schema, bounds=given.bounds))


def _read_plain(forecasts: Table, outcomes: Table | None, given: Options, *, resuming: bool) -> Intake:
    outline = guess_roles(forecasts, outcomes, given, resuming=resuming)
    forecasts, cut = without_footer(forecasts, outline.roles)
    forecasts, dated = producers.with_fold_origins(forecasts, outline.roles, given)
    if cut := cut + dated:
        outline = guess_roles(forecasts, outcomes, given, resuming=resuming)
    if outcomes is not None:
        outcomes, also = without_footer(outcomes, outline.outcome_roles)
        cut += also
    outline = outline._replace(notes=[*outline.notes, *cut])
    schema, parsed = guess_schema(outline, forecasts, outcomes, given, resuming=resuming)
    intake = read_with(schema, forecasts, outcomes, parsed)
    if not resuming and not any(panel.has_forecast.any() for panel in intake.panels.values()):
        raise InputError(f"every forecast in {forecasts.name} is empty, so there is nothing to combine")
    if outcomes is None:
        return intake
    y = next(iter(intake.panels.values())).keys["y"]
    if schema.layout == "wide" and "experts" in schema.roles:
        notes = vetting.question(forecasts, schema.roles, given.columns, y)
        schema = replace(schema, notes=[*schema.notes, *notes])
    return replace(intake, schema=schema if resuming or y.count() else noting_no_outcomes(schema, outcomes))
