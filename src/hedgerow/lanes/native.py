"""Machine code for compiled functions: built once, kept on disk, and loaded without importing Numba."""

import contextlib
import ctypes
import functools
import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding

from hedgerow.lanes.records import LANES, Kind, Record, address_of
from hedgerow.storage import replacing
from hedgerow.watching import on_compile

Entry = tuple[Callable[..., Any], Sequence[Any]]  # a function and its arguments' annotations

_PACKAGE = Path(__file__).resolve().parents[1]
_COMPILED_SOURCES = ("lanes", "rules", "engine", "losses")
_TAILORED_BLOCKS = 4
_lock = threading.RLock()
_engines: list[Any] = []  # machine code lives as long as the engine that loaded it

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock._at_fork_reinit
    )  # type: ignore[attr-defined]


def cache_folder() -> Path:
    home = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    )
    return Path(os.environ.get("HEDGEROW_CACHE_DIR") or Path(home, "hedgerow"))


@functools.cache
def _processor() -> tuple[str, str, str]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return (
        binding.get_process_triple(),
        binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
    )


def target_machine() -> Any:
    triple, name, features = _processor()
    return binding.Target.from_triple(triple).create_target_machine(name, features, opt=2, jit=True)


def _sources() -> dict[Path, int]:
    """Each compiled source, and when it was last changed."""
    paths = sorted(path for folder in _COMPILED_SOURCES for path in (_PACKAGE / folder).rglob("*.py"))
    return {path: path.stat().st_mtime_ns for path in paths if path.exists()}


_IMPORTED = _sources()


@functools.cache
def _source_digest() -> bytes:
    digest = hashlib.sha256(repr((_processor(), llvmlite.__version__)).encode())
    for path in _IMPORTED:
        digest.update(path.read_bytes())
    return digest.digest()


def _parts(annotation: Any) -> Iterator[Any]:
    """A kind's class and count, and those of all the records that it holds."""
    yield (item := annotation.item)
    yield str(annotation.count)
    for kind, _ in getattr(item, "fields", {}).values():
        yield from _parts(kind)


def _cache_file(entries: dict[str, Entry], blocks: int) -> Path | None:
    """Where this code is kept, or None if it comes from files whose changes the digest would miss."""
    if _sources() != _IMPORTED:  # what runs here is no longer what the files say
        return None
    parts = [function for function, _ in entries.values()]
    parts += [part for _, args in entries.values() for arg in args for part in _parts(Kind.of(arg))]
    names = [f"{part.__module__}.{part.__qualname__}" for part in parts if not isinstance(part, str)]
    counts = [part for part in parts if isinstance(part, str)]
    if not all(
        name.startswith(("builtins.", "numpy.", *(f"hedgerow.{f}" for f in _COMPILED_SOURCES)))
        for name in names
    ):
        return None
    return (
        cache_folder()
        / hashlib.sha256(_source_digest() + repr([*entries, *names, *counts, blocks]).encode()).hexdigest()[
            :32
        ]
    )


def _machine_code(entries: dict[str, Entry], blocks: int) -> bytes:
    path = _cache_file(entries, blocks)
    with contextlib.suppress(OSError):
        stored = path.read_bytes() if path else b""
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    for listener in on_compile:
        listener()
    from hedgerow.lanes.compiler import optimised

    machine = target_machine()
    code: bytes = machine.emit_object(optimised(entries, machine, blocks))
    if path:
        with contextlib.suppress(OSError):  # without a writable cache, every process compiles
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with replacing(path) as scratch:
                scratch.write_bytes(hashlib.sha256(code).digest() + code)
    return code


def load(blocks: int = 0, **entries: Entry) -> dict[str, int]:
    """The address of a C function for each entry. It returns a double; a view is a pointer and a width."""
    with _lock:
        code = _machine_code({f"hedgerow_{name}": entry for name, entry in entries.items()}, blocks)
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _engines.append((engine, code))
        return {name: engine.get_function_address(f"hedgerow_{name}") for name in entries}


@functools.cache
def _method_address(record: type[Record], name: str, blocks: int) -> int:
    return load(blocks, method=(getattr(record, name), [record]))["method"]


def bind(record: Record, name: str, hold_gil: bool = False, tailored: bool = False) -> Callable[[], float]:
    """A method that takes no arguments, compiled. It releases the GIL, unless it is too brief to gain."""
    blocks = -(-record.width // LANES)
    with _lock:
        address = _method_address(
            type(record), name, blocks if tailored and blocks <= _TAILORED_BLOCKS else 0
        )
    prototype = (ctypes.PYFUNCTYPE if hold_gil else ctypes.CFUNCTYPE)(ctypes.c_double)
    pointer = ctypes.c_void_p(address_of(record.data))
    pointer.owner = record  # type: ignore[attr-defined]
    function = prototype(address)
    function.argtypes = None  # type: ignore[assignment]  # ready-made arguments need no conversion
    return functools.partial(function, pointer, ctypes.c_int64(record.width))
