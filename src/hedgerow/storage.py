"""Files that are written whole or not at all, and the archive format of saved state."""

import glob
import json
import math
import os
import secrets
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.errors import StateError

FilePath = str | os.PathLike[str]
FORMAT_VERSION = 2
DATABASE_MAGIC = b"SQLite format 3\0"


@contextmanager
def replacing(path: FilePath, like: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path beside `path`; if the block succeeds, it replaces `path` in one step.

    It gets the permissions of the file that it replaces, or of `like`, and its owner where that is allowed.
    """
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.stem[:80]}.{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        scratch.touch()
        if (model := like or target).exists():
            _copy_owner(model, scratch)
            shutil.copymode(model, scratch)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        if error.filename not in (None, os.fspath(scratch)):
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def _copy_owner(source: Path, target: Path) -> None:
    """Anyone may choose among their own groups, but only root can give a file away."""
    status = source.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError, AttributeError):  # Windows has no chown
            os.chown(target, *owner)


def check_version(path: FilePath, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StateError(
            f"{path} has format version {version}, and this hedgerow reads up to {FORMAT_VERSION}: "
            "upgrade hedgerow"
        )


def damaged(path: FilePath, cause: object) -> StateError:
    return StateError(f"{path} is damaged or is not a hedgerow state ({cause})")


@contextmanager
def expecting_damage(path: FilePath) -> Iterator[None]:
    """For a block that interprets a file. Libraries have many ways to reject what it holds."""
    try:
        yield
    except (StateError, MemoryError, sqlite3.OperationalError):
        raise
    except Exception as error:
        raise damaged(path, error) from error


def _sync_folder(folder: Path) -> None:
    """Make a renaming survive a power cut, on systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_scratch(path: Path) -> None:
    """Delete what killed writers of `path` left behind. No writer may be at work."""
    pattern = f".{glob.escape(path.stem[:80])}.{'[0-9a-f]' * 8}.partial{glob.escape(path.suffix)}"
    for leftover in path.parent.glob(pattern):
        leftover.unlink(missing_ok=True)


def save_archive(
    path: FilePath, kind: str, settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write JSON settings and plain arrays as an uncompressed .npz, atomically and without pickle."""
    described = json.loads(json.dumps({"kind": kind, "version": FORMAT_VERSION, **settings}))
    header = json.dumps(described | {"checksum": _checksum(described, arrays)}).encode()
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=np.frombuffer(header, np.uint8), **arrays)  # type: ignore[arg-type]


@contextmanager
def opened_archive(path: FilePath, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, NDArray[Any]]]]:
    """Yield what `save_archive` wrote. Whatever fails to fit inside the block is reported as damage."""
    with Path(path).open("rb") as file, expecting_damage(path):
        if file.read(len(DATABASE_MAGIC)) == DATABASE_MAGIC:
            raise StateError(f"{path} holds a saved daily job, not a {kind}")
        with zipfile.ZipFile(file) as archive:
            size = os.fstat(file.fileno()).st_size
            if sum(member.file_size for member in archive.infolist()) > size:
                raise ValueError("its arrays claim more bytes than the file holds")
            arrays = {n.removesuffix(".npy"): _read_array(archive, n, size) for n in archive.namelist()}
        arrays.pop("allow_pickle", None)  # NumPy before 2.2 stored that argument as an array
        settings = json.loads(arrays.pop("header").tobytes())
        check_version(path, settings["version"])
        if settings["kind"] != kind:
            raise StateError(f"{path} holds a saved {settings['kind']}, not a {kind}")
        if settings.pop("checksum") != _checksum(settings, arrays):
            raise ValueError("its contents have changed since it was saved")
        yield settings, arrays


def _checksum(settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> int:
    """One checksum over the whole state, which an archive that was unpacked and altered no longer has."""
    shapes = [(name, arrays[name].dtype.str, arrays[name].shape) for name in sorted(arrays)]
    checksum = zlib.crc32(json.dumps([settings, shapes]).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ravel(arrays[name]).view(np.uint8).data, checksum)
    return checksum


def _read_array(archive: zipfile.ZipFile, name: str, file_size: int) -> NDArray[Any]:
    """Read one member, refusing before allocation any that claims more bytes than the file has."""
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * max(dtype.itemsize, 1) > file_size:
            raise ValueError(f"{name} claims shape {shape}, more than the file holds")
        member.seek(0)
        array: NDArray[Any] = np.lib.format.read_array(member, allow_pickle=False)
        member.read()  # reaching the end makes zipfile verify the checksum
        return array
