"""Random harm to tables and states. Each trial returns "answer" or "refusal", and raises on anything else."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from saved.test_released_states import JOBS, ROUNDS, panel
from tables.panels import SHAPES, answers, dressed, steps

import hedgerow as hr
from hedgerow.storage import save_archive

_VALUES = [None, -1, 0, 1, 2**40, 2**70, 0.5, float("nan"), "", "level", "boa", [], [None], {}, True]
_CELLS = [
    "",
    "NA",
    "inf",
    "-inf",
    "1e308",
    "-1",
    "0",
    "1e-320",
    "2",
    "x",
    "0.5",
    "2024-01-01",
    "9" * 18,
    '"',
    "é",
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def unpacked(path):
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def repack(path, header, arrays, resealed):
    """Write a state again, either under its old checksum or with a valid new one."""
    if resealed:
        save_archive(path, "daily job", {k: v for k, v in header.items() if k != "checksum"}, arrays)
    else:
        np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@contextmanager
def edited_manifest(path):
    """The latest manifest, which is then written back under a valid checksum."""
    with closing(sqlite3.connect(path)) as database, database:
        run, packed = database.execute("SELECT run, json FROM manifests ORDER BY run DESC").fetchone()
        manifest = json.loads(zlib.decompress(packed))
        yield manifest
        packed = zlib.compress(json.dumps(manifest).encode())
        database.execute("UPDATE manifests SET json = ? WHERE run = ?", (packed, run))


def _harm_bytes(rng, sound):
    """Much of a small database is empty, so half of the flips fall where a page says what it holds."""
    data = bytearray(sound)
    at = pick(rng, np.flatnonzero(np.frombuffer(sound, np.uint8)))
    at = pick(rng, [at, at - at % 16384 + rng.integers(16 if at >= 16384 else 116)])
    data[at] ^= 1 << rng.integers(8)
    hole = data[:at] + bytes(len(data[at : at + 4096])) + data[at + 4096 :]
    return pick(rng, [data, data, data, hole, data[:at], data[at:]])


def _harm_tables(rng, path):
    blob = f"(SELECT id FROM blobs ORDER BY id * {rng.integers(1, 997)} % 997 LIMIT 1)"
    harms = [
        f"DELETE FROM blobs WHERE id = {blob}",
        f"UPDATE blobs SET parquet = substr(parquet, 2) WHERE id = {blob}",
        f"UPDATE blobs SET (checksum, parquet) = (SELECT checksum, parquet FROM blobs WHERE id = {blob})",
        "DELETE FROM manifests WHERE run = (SELECT max(run) FROM manifests)",
        f"UPDATE manifests SET json = {pick(rng, ['NULL', '7', 'substr(json, 1, 99)'])}",
        f"DROP TABLE {pick(rng, ['blobs', 'manifests', 'dropped'])}",
    ]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(pick(rng, harms))


def _entries(tree) -> Iterator[tuple]:
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list) and "." not in str(key):
            yield from _entries(tree[key])


def _harm_header(rng, header):
    parent, key = pick(rng, list(_entries(header)))
    if rng.random() < 0.3:
        del parent[key]
    else:
        parent[key] = pick(rng, _VALUES)


def _harm_array(rng, array):
    poked = array.copy()
    if poked.size:
        with np.errstate(all="ignore"):
            value = np.array(pick(rng, [-1, -7, 0, 1, 3, 10**6, 2**62, -(2**63), np.nan, np.inf]))
            poked.flat[rng.integers(poked.size, size=pick(rng, [1, 30]))] = value.astype(array.dtype)
    reshaped = [array[:-1], array[:0], array[::-1], np.concatenate([array, array]), array.T, array[..., None]]
    retyped = [
        np.zeros(array.shape, dtype) for dtype in (np.int8, np.uint64, np.float32, bool, "U1", array.dtype)
    ]
    return poked if rng.random() < 0.5 else pick(rng, reshaped + retyped)


class SavedDay:
    """A sound state, the next day's table, and the right answer."""

    def __init__(self, path, second):
        self.path, self.sound, self.second = path, path.read_bytes(), second
        self.expected = hr.combine(second, state=path).table
        path.write_bytes(self.sound)

    @classmethod
    def of(cls, path, name):
        shape, table = SHAPES[name], steps(SHAPES[name], 0)
        for day in (6, 7):
            known = table.filter(pl.col("origin") <= day).with_columns(
                pl.when(pl.col("time") < day - 1).then("y")
            )
            hr.combine(dressed(shape, known), state=path, **shape.options)
        return cls(path, dressed(shape, table))

    @classmethod
    def of_version_1(cls, path, name):
        path.write_bytes((Path(__file__).parents[1] / "saved" / "v1" / f"{name}.npz").read_bytes())
        return cls(path, JOBS[name][1](panel(ROUNDS)))

    def _harm(self, rng, resealed):
        self.path.write_bytes(self.sound)
        if not resealed and rng.random() < 0.6:
            self.path.write_bytes(_harm_bytes(rng, self.sound))
        elif self.sound.startswith(b"PK"):
            self._harm_archive(rng, resealed)
        elif resealed:
            with edited_manifest(self.path) as manifest:
                _harm_header(rng, manifest)
        else:
            _harm_tables(rng, self.path)

    def _harm_archive(self, rng, resealed):
        header, arrays = unpacked(self.path)
        name = pick(rng, list(arrays))
        if rng.random() < 0.4:
            _harm_header(rng, header)
        else:
            arrays[name] = _harm_array(rng, arrays[name])
        repack(self.path, header, arrays, resealed)

    def trial(self, seed, resealed):
        """A state that was resealed after the harm is simply another state, so its answer is not compared."""
        self._harm(np.random.default_rng(seed), resealed)
        harmed = self.path.read_bytes()
        try:
            str(hr.inspect(self.path))
            result = hr.combine(self.second, state=self.path)
            str(result), result.weights
        except hr.HedgerowError:
            assert self.path.read_bytes() == harmed
            return "refusal"
        if not resealed:
            assert_frame_equal(result.table, self.expected, check_exact=True)
        return "answer"


def _odd_file(rng, table, path):
    lines = [line.split(",") for line in table.write_csv().splitlines()]
    for _ in range(rng.integers(1, 3)):
        row, column, harm = rng.integers(len(lines)), rng.integers(len(lines[0])), rng.integers(8)
        if harm == 0:
            lines = lines[: 1 + row % 4]
        elif harm == 1:
            lines.append(list(lines[row]))
        elif harm == 2 and len(lines[0]) > 1:
            lines = [line[:column] + line[column + 1 :] for line in lines]
        else:
            cell = pick(rng, _CELLS) if rng.random() < 0.5 else pick(rng, lines)[column]
            for line in lines[1:] if harm == 3 else [lines[row]]:
                line[column] = cell
    path.write_text("\n".join(map(",".join, lines)), encoding="utf-8")


def table_trial(seed, folder):
    """An odd file goes to a back-test, to a new state and to a running one. The first two must agree."""
    rng = np.random.default_rng(seed)
    shape, path = pick(rng, list(SHAPES.values())), folder / "odd.csv"
    table, new, running = steps(shape, seed), folder / "new.npz", folder / "running.npz"
    _odd_file(rng, dressed(shape, table), path)
    for state in (new, running):
        state.unlink(missing_ok=True)
    hr.combine(dressed(shape, table.filter(pl.col("origin") < 6)), state=running, **shape.options)
    found = {}
    for state in (None, new, running):
        try:
            result = hr.combine(path, state=state, **shape.options)
            str(result), result.weights, result.discounted
        except hr.HedgerowError:
            continue
        found[state] = answers(result.table)
        assert found[state]["combined"].is_finite().all()
        assert state is None or hr.inspect(state).experts
    if None in found and new in found:
        assert_frame_equal(found[None], found[new], rel_tol=1e-6)
    return "answer" if None in found else "refusal"
