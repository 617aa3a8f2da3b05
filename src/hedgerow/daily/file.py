"""Opens a state's file, whichever release wrote it, one job at a time."""

import filecmp
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from hedgerow.daily.store import Store, transaction
from hedgerow.daily.upgrade import upgrade
from hedgerow.errors import StateError
from hedgerow.storage import DATABASE_MAGIC, FilePath, remove_scratch, replacing

_LOCK_SECONDS = 3600


@contextmanager
def opened(path: FilePath, may_create: bool = False, only_reads: bool = False) -> Iterator[Store]:
    """A transaction on a state. One of format version 1 is upgraded, in memory if it `only_reads`."""
    target = Path(path).resolve()
    if only_reads:
        is_current = _is_current(path)
        with transaction(target if is_current else None, path, not is_current) as store:
            yield store if is_current else upgrade(path, store)
        return
    with _locked(target, path):
        is_new = may_create and not target.exists()
        if not is_new and _is_current(path):
            with transaction(target, path, False) as store:
                yield store
            if store.is_discarded:
                target.unlink()
            return
        with replacing(path) as scratch:
            with transaction(scratch, path, True) as store:
                yield store if is_new else upgrade(path, store)
            if not is_new:
                _back_up(target)
            target.with_name(f"{target.name}-journal").unlink(missing_ok=True)  # of a state that is gone


def _is_current(path: FilePath) -> bool:
    with Path(path).open("rb") as file:
        return file.read(len(DATABASE_MAGIC)) == DATABASE_MAGIC


def _back_up(target: Path) -> None:
    """Keep a copy as `model.v1.npz`, or under the next name that holds nothing else."""
    for number in count(1):
        backup = target.with_name(f"{target.stem}.v1{f'-{number}' * (number > 1)}{target.suffix}")
        if not backup.exists():
            remove_scratch(backup)
            with replacing(backup, like=target) as scratch:
                shutil.copyfile(target, scratch)
        if filecmp.cmp(target, backup, shallow=False):
            return


@contextmanager
def _locked(target: Path, path: FilePath) -> Iterator[None]:
    """Wait until no other job is using the state. The system frees the lock of a process that dies."""
    import filelock

    if not target.parent.is_dir() or target.is_dir():
        raise StateError(f"cannot keep a state at {path}: it must be a file in a folder that exists")
    try:
        with filelock.FileLock(target.with_name(f".{target.name}.lock"), timeout=_LOCK_SECONDS):
            remove_scratch(target)
            yield
    except filelock.Timeout:
        raise StateError(f"another job has been using {path} for an hour") from None
