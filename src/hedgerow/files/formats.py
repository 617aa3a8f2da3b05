"""The file formats, by name and by extension."""

from pathlib import PurePath

from hedgerow.errors import InputError

EXTENSIONS = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather", ".ipc"),
    "jsonl": (".jsonl", ".ndjson"),
    "excel": (".xlsx",),
}
_BY_EXTENSION = {extension: name for name, extensions in EXTENSIONS.items() for extension in extensions}


def format_of(path: str, given: str | None) -> str | None:
    """The format that is given, by name or as an extension, or else the one of the path's extension."""
    if given is None:
        return _BY_EXTENSION.get(PurePath(path).suffix.lower())
    name = given.lower().lstrip(".")
    name = _BY_EXTENSION.get(f".{name}", name)
    if name not in EXTENSIONS:
        raise InputError(f"unknown format {given!r}: use one of {', '.join(EXTENSIONS)}")
    return name
