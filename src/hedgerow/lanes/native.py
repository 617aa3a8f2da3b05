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

from hedgerow.lanes.records import Kind, address_of
from hedgerow.storage import replacing
from hedgerow.watching import on_compile

Entry = tuple[Callable[..., Any], Sequence[Any]]  # a function and its arguments' annotations

_PACKAGE = Path(__file__).resolve().parents[1]
_COMPILED_SOURCES = ("lanes", "rules", "engine", "losses", "default")
_DIGESTED = ("builtins.", *(f"hedgerow.{folder}." for folder in _COMPILED_SOURCES))
_lock = threading.RLock()
_engines: list[Any] = []  # machine code lives as long as the engine that loaded it

if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread that it lacks
    _renew = _lock._at_fork_reinit  # type: ignore[attr-defined]
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_renew)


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


def _kinds(kind: Kind) -> Iterator[Kind]:
    """A kind, and those of all the fields within it."""
    yield kind
    for field, _ in getattr(kind.item, "fields", {}).values():
        yield from _kinds(field)


def _cache_file(entries: dict[str, Entry]) -> Path | None:
    """Where this code is kept, or None if it comes from files whose changes the digest would miss."""
    if _sources() != _IMPORTED:  # what runs here is no longer what the files say
        return None
    kinds = [kind for _, args in entries.values() for arg in args for kind in _kinds(Kind.of(arg))]
    named = [function for function, _ in entries.values()] + [kind.item for kind in kinds]
    names = [f"{item.__module__}.{item.__qualname__}" for item in named if not isinstance(item, str)]
    if not all(name.startswith(_DIGESTED) for name in names):
        return None
    identity = repr([*entries, *names, *((kind.count, kind.width, kind.extra) for kind in kinds)])
    return cache_folder() / hashlib.sha256(_source_digest() + identity.encode()).hexdigest()[:32]


def _machine_code(entries: dict[str, Entry], tailored: bool) -> bytes:
    path = _cache_file(entries)
    with contextlib.suppress(OSError):
        stored = path.read_bytes() if path else b""
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    for listener in on_compile:
        listener()
    from hedgerow.lanes.compiler import optimised

    machine = target_machine()
    code: bytes = machine.emit_object(optimised(entries, machine, tailored))
    if path:
        with contextlib.suppress(OSError):  # without a writable cache, every process compiles
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with replacing(path) as scratch:
                scratch.write_bytes(hashlib.sha256(code).digest() + code)
    return code


def load(tailored: bool = False, **entries: Entry) -> dict[str, int]:
    """The address of a C function for each entry. It returns a double; a view is a pointer and a width."""
    with _lock:
        code = _machine_code({f"hedgerow_{name}": entry for name, entry in entries.items()}, tailored)
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _engines.append((engine, code))
        return {name: engine.get_function_address(f"hedgerow_{name}") for name in entries}


@functools.cache
def _method_address(record: Any, name: str) -> int:
    return load(record.tailored, method=(getattr(record, name), [record]))["method"]


def bind(record: Any, name: str, hold_gil: bool = False) -> Callable[[], float]:
    """A record's method without arguments, compiled. It releases the GIL, unless it is too brief to gain."""
    with _lock:
        address = _method_address(record.__class__, name)
    prototype = (ctypes.PYFUNCTYPE if hold_gil else ctypes.CFUNCTYPE)(ctypes.c_double)
    pointer = ctypes.c_void_p(address_of(record.data))
    pointer.owner = record  # type: ignore[attr-defined]
    function = prototype(address)
    function.argtypes = None  # type: ignore[assignment]  # ready-made arguments need no conversion
    return functools.partial(function, pointer, ctypes.c_int64(record.width))
