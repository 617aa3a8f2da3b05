"""The names that a user gives for a hub, each of which may be a model or a column of any of its tables."""

from collections.abc import Sequence
from dataclasses import replace

from hedgerow.errors import InputError
from hedgerow.panel.columns import Columns, Finder, Picker, matching, option
from hedgerow.panel.hubverse.tasks import FILE_ROUND
from hedgerow.panel.table import Table


def chosen_models(models: Sequence[str], columns: Columns) -> list[str]:
    """Those that `experts` names, or else all but for earlier output; less those that `ignore` names."""
    chosen = set(matching(columns.named("experts"), models, "experts")) or set(models) - {"combined"}
    finder = Finder(models)
    ignored = {name for pattern in columns.named("ignore") for name in finder.fitting(pattern)}
    if not (kept := (chosen or set(models)) - ignored):
        raise InputError(f"{option('ignore')} leaves no model to combine")
    return sorted(kept)


def check_names(columns: Columns, models: Sequence[str], tasks: Table, outcomes: Sequence[Table]) -> None:
    """Refuse names that match nothing, unless they are only remembered from an earlier table."""
    pickers = [*map(Picker, outcomes)]
    for role in ("outcome", "as_of") if pickers else ():
        for name in [] if role in columns.optional else columns.named(role):
            next((picker for picker in pickers if picker.matches(name)), pickers[0]).resolve(role, name)
    if "ignore" not in columns.optional:
        names = [name for table in (tasks, *outcomes) for name in table.frame.columns if name != FILE_ROUND]
        matching(columns.named("ignore"), dict.fromkeys([*models, *names]), "ignore")


def without_models(columns: Columns, models: Sequence[str]) -> Columns:
    """A pattern of `ignore` that fits a model is not meant for columns."""
    finder = Finder(models)
    patterns = [pattern for pattern in columns.named("ignore") if not finder.fitting(pattern)]
    return replace(columns, given=columns.given | {"ignore": patterns})


def for_forecasts(columns: Columns, tasks: Table, outcomes: Sequence[Table]) -> Columns:
    """Without the names of columns that only outcomes have."""
    ours, theirs = Picker(tasks), Finder(name for table in outcomes for name in table.frame.columns)
    given = {
        role: [name for name in columns.named(role) if ours.matches(name) or not theirs.matches(name)]
        for role in ("time", "series")
    }
    return replace(columns, given=columns.given | given)
