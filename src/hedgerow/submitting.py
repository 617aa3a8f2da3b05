"""`submit`: one round of a hub's ensemble, as a file that the hub accepts."""

import re
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.combining import combine
from hedgerow.errors import InputError
from hedgerow.files import write_table
from hedgerow.files.loaded import listed, quoted
from hedgerow.panel.columns import Columns, as_names
from hedgerow.panel.hubverse.folder import Hub, find_hub
from hedgerow.panel.hubverse.naming import chosen_models
from hedgerow.panel.hubverse.submission import Round, as_text
from hedgerow.results import Result
from hedgerow.results.wording import count, labelled, listing
from hedgerow.storage import FilePath


@dataclass(frozen=True)
class Submission:
    """What `submit` wrote.

    Attributes:
        path, round: The file, and the id of its round.
        table: The file's rows, with the types of the hub's schema.
        models: The models that had a file for the round and were combined.
        notes: What was left out, and what the hub still needs.
        result: The back-test of this round and all earlier ones.
    """

    path: Path
    round: str
    table: pl.DataFrame
    models: list[str]
    notes: list[str]
    result: Result

    def to_dict(self) -> dict[str, object]:
        """What `--json` prints: the back-test's summary, with the `submission` in it."""
        own = {"path": str(self.path), "round": self.round, "rows": len(self.table), "models": self.models}
        return self.result.summary.to_dict() | {"submission": own | {"notes": self.notes}}

    def __str__(self) -> str:
        size = f"{self.round}: {count(len(self.table), 'row')}, from {listing(self.models)}"
        return f"{self.result}\n\n{labelled({'Round': [size], 'Note': self.notes})}\n\nWrote {self.path}"


def submit(
    hub: FilePath,
    model: str,
    *,
    round: str | date | None = None,
    folder: FilePath | None = None,
    format: str | None = None,
    **options: Any,
) -> Submission:
    """Combine a hub's eligible models, and write one round as `<round>-<model>.csv`. Nothing is uploaded.

    Args:
        hub: A hubverse folder that has hub-config/tasks.json.
        model: The ensemble's own id, as `team-model`. Its earlier files are never combined.
        round: The round's id. By default, the latest for which an eligible model has a file.
        folder: Where the file goes. By default, the ensemble's own folder in the hub.
        format: "csv", "parquet" or "arrow". By default, the first that the hub accepts.
        **options: As for `combine`. `experts` takes the place of the models that the hub designates.
    """
    if not isinstance(model, str) or not re.fullmatch(r"\w+-\w+", model, re.ASCII):
        raise InputError(f"a model's id is team-model, each of letters, digits and _, not {quoted(model)}")
    if (whole := find_hub(hub)) is None:
        raise InputError(f"{hub} is not a hubverse folder: it has no model-output and no hub-config")
    eligible = _eligible(whole, model, options)
    chosen = Round.of(eligible, None if round is None else str(round))
    path = _path(whole, chosen, model, folder, format)
    history = chosen.history(eligible)
    result = combine(history, **options)
    rows = chosen.own_rows(result.table)
    table = chosen.typed(chosen.accepted(rows))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    write_table(as_text(table) if path.suffix == ".csv" else table, path)
    notes = []
    if dropped := len(rows) - len(table):
        notes.append(f"Left out {count(dropped, 'row')} that the hub does not accept, or not without others.")
    if whole.metadata(model) is None:
        notes.append(f"The hub also needs model-metadata/{model}.yml.")
    models = sorted({file.model for file in history.files if file.round == chosen.id})
    return Submission(path, chosen.id, table, models, notes, result)


def _eligible(hub: Hub, model: str, options: dict[str, Any]) -> Hub:
    """The hub with only the files that may go into the ensemble."""
    named = {role: as_names(options.get(role)) for role in ("experts", "ignore")}
    models = set(chosen_models(hub.models, Columns(named))) - {model}
    models &= set(hub.models if named["experts"] else hub.eligible())
    if not models:
        raise InputError(
            f"no model of {hub.root} is eligible: set designated_model to true in its metadata, "
            "or name it with experts= (--experts)"
        )
    return replace(hub, files=[file for file in hub.files if file.model in models])


def _path(hub: Hub, chosen: Round, model: str, folder: FilePath | None, format: str | None) -> Path:
    formats = chosen.rules.formats
    if format is not None and format not in formats:
        raise InputError(f"the hub accepts {listed(formats)} files, not {quoted(format)}")
    home = hub.folder / model if folder is None else Path(folder).expanduser()
    earlier = [kind for kind in formats if (home / f"{chosen.id}-{model}.{kind}").exists()]
    path = home / f"{chosen.id}-{model}.{format or (earlier or formats)[0]}"
    for kind in earlier if folder is None else []:
        if path.suffix != f".{kind}":
            raise InputError(f"a round has one file: remove {path.with_suffix('.' + kind)} first")
    return path
