"""The way in: from whatever the user has to an `Intake`."""

from dataclasses import replace
from typing import Any

from hedgerow.errors import InputError
from hedgerow.files.loaded import Reading
from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import Columns
from hedgerow.panel.completion import completed
from hedgerow.panel.hub import is_model_output, understand_hub
from hedgerow.panel.hub_files import find_hub, read_models, read_targets
from hedgerow.panel.hub_outcomes import Targets
from hedgerow.panel.intake import Intake
from hedgerow.panel.layouts import understand
from hedgerow.panel.table import open_table
from hedgerow.panel.times import Timekeeper

_BY_NAME = Columns()


def prepare(
    table: Any,
    *,
    outcomes: Any = None,
    columns: Columns = _BY_NAME,
    unit: str | int | None = None,
    dayfirst: bool | None = None,
    clock: Clock | None = None,
    shortest: int | None = None,
    outcome_optional: bool = False,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Intake:
    """Understand a table of forecasts, without changing it.

    Args:
        table: A pandas, Polars or Arrow table, a file's path, "-" for standard input, or a hubverse folder.
        outcomes: A second table or file, with the outcomes.
        columns: The roles of columns whose names do not say.
        unit: The unit of horizons, such as "month" or "15 minutes". Inferred if None.
        dayfirst: Whether 01/02/2024 is in February. Needed only if no date settles it.
        clock: A saved state's clock, against which times are read.
        outcome_optional: Whether a saved state lets the table lack outcomes, or hold nothing else.
        sheet: The sheet of an Excel `table`, by name or by number from 1.
        decimal: The decimal mark of text files, "." or ",". Needed only if no number settles it.
        encoding: The encoding of text files, if not UTF-8.
    """
    keeper = Timekeeper(clock, unit, dayfirst)
    reading = Reading(sheet=sheet, decimal=decimal, encoding=encoding, is_id=columns.is_id)
    hub = find_hub(table)
    forecasts = open_table(table, reading) if hub is None else read_models(hub, reading)
    if forecasts.frame.is_empty():
        raise InputError(f"{forecasts.name} has no rows")
    known = None
    if outcomes is not None:
        known = open_table(outcomes, reading._replace(sheet=None), "the table of outcomes")
    if is_model_output(forecasts):
        targets = Targets() if hub is None else read_targets(hub, reading)
        found = understand_hub(
            forecasts, targets.replaced_by(known), columns, keeper, resuming=outcome_optional
        )
    else:
        found = understand(forecasts, known, columns, keeper, resuming=outcome_optional)
    return replace(found, parts={n: completed(p, found.clock, shortest) for n, p in found.parts.items()})
