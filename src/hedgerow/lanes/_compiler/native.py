"""Machine code for compiled functions: built once, kept on disk, and loaded without importing Numba."""

import contextlib
import functools
import hashlib
import os
import threading
from collections.abc import Mapping

import llvmlite
from llvmlite import binding

from hedgerow.lanes.cache import Entry, cache_file
from hedgerow.lanes.refusals import RuleError
from hedgerow.storage import replacing
from hedgerow.watching import on_compile

_lock = threading.RLock()
_engines: list[object] = []  # machine code lives as long as the engine that loaded it

if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread that it lacks
    _renew = _lock._at_fork_reinit  # type: ignore[attr-defined]
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_renew)


@functools.cache
def _processor() -> tuple[str, str, str]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return (
        binding.get_process_triple(),
        binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
    )


def _target_machine() -> binding.TargetMachine:
    triple, name, features = _processor()
    return binding.Target.from_triple(triple).create_target_machine(name, features, opt=2, jit=True)


def _machine_code(entries: Mapping[str, Entry], tailored: bool) -> bytes:
    path = cache_file(entries, (_processor(), llvmlite.__version__, tailored))
    with contextlib.suppress(OSError):
        stored = path.read_bytes() if path else b""
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    for listener in on_compile:
        listener()
    from hedgerow.lanes._compiler.linking import optimised

    machine = _target_machine()
    try:
        code: bytes = machine.emit_object(optimised(entries, machine, tailored))
    except RuleError as error:
        raise error.with_traceback(None) from None  # Numba's frames would bury the message
    if path:
        with contextlib.suppress(OSError):  # without a writable cache, every process compiles
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with replacing(path) as scratch:
                scratch.write_bytes(hashlib.sha256(code).digest() + code)
    return code


def load(entries: tuple[Entry, ...], tailored: bool = False) -> list[int]:
    """The address of a C function for each entry. It returns a double; a view is a pointer and a width."""
    with _lock:  # around the cache, so that threads which arrive together compile once
        return _load(entries, tailored)


@functools.cache
def _load(entries: tuple[Entry, ...], tailored: bool) -> list[int]:
    symbols = {f"hedgerow_{i}": entry for i, entry in enumerate(entries)}
    code = _machine_code(symbols, tailored)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append((engine, code))
    return [engine.get_function_address(symbol) for symbol in symbols]
