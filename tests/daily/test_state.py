import errno
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from daily.damage import SavedDay, repack, table_trial, unpacked
from tables.panels import Shape, steps

import hedgerow as hr


@pytest.fixture
def day(tmp_path):
    return SavedDay.of(tmp_path / "model.npz", "intervals")


@pytest.mark.parametrize("resealed", [False, True])
def test_a_harmed_state_gives_an_answer_or_a_clear_error(day, resealed):
    outcomes = [day.trial(seed, resealed) for seed in range(20)]
    assert outcomes.count("refusal") > 7


def test_an_odd_table_gives_an_answer_or_a_clear_error(tmp_path):
    assert {table_trial(seed, tmp_path) for seed in range(10)} == {"answer", "refusal"}


def test_a_newer_state_asks_for_an_upgrade(day):
    header, arrays = unpacked(day.path)
    repack(day.path, header | {"version": 2}, arrays, resealed=False)
    with pytest.raises(hr.StateError, match=r"version 2.*upgrade"):
        hr.combine(day.second, state=day.path)


@pytest.mark.parametrize("wrong", [{"zone": 3}, {"zone": "Mars"}, {"dayfirst": []}])
def test_an_impossible_clock_is_damage(day, wrong):
    header, arrays = unpacked(day.path)
    repack(day.path, header | {"clock": header["clock"] | wrong}, arrays, resealed=True)
    with pytest.raises(hr.StateError, match="not a clock"):
        hr.inspect(day.path)


def test_another_kind_of_state_is_named(day):
    hr.Learner(3).save(day.path)
    with pytest.raises(hr.StateError, match="not a daily job"):
        hr.inspect(day.path)


def test_an_array_that_lies_about_its_size_is_not_allocated(day):
    lie = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        lie, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
    )
    with zipfile.ZipFile(day.path, "a") as archive:
        archive.writestr("huge.npy", lie.getvalue())
    with pytest.raises(hr.StateError, match="more than the file holds"):
        hr.inspect(day.path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("point.rows.slot", lambda slots: np.where(slots >= 0, slots + 10**9, slots)),
        ("point.rounds", lambda rounds: rounds[:1]),
        ("point.states", lambda states: -1 - states),
        ("point.streams.horizon", np.zeros_like),
        ("point.buckets", lambda buckets: buckets[:1]),
    ],
)
def test_indices_are_checked_even_under_a_valid_checksum(day, name, change):
    header, arrays = unpacked(day.path)
    repack(day.path, header, arrays | {name: change(arrays[name])}, resealed=True)
    with pytest.raises(hr.StateError, match="do not fit"):
        hr.combine(day.second, state=day.path)


def test_a_full_disk_loses_nothing(day, monkeypatch):
    def fail(file, **_):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    day.path.write_bytes(day.sound)
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fail)
        with pytest.raises(OSError, match=r"No space.*model\.npz"):
            hr.combine(day.second, state=day.path)
    assert day.path.read_bytes() == day.sound
    assert not list(day.path.parent.glob("*partial*"))
    assert hr.combine(day.second, state=day.path).table.equals(day.expected)


def test_jobs_at_once_each_leave_their_rows(tmp_path):
    table, state = steps(Shape(series=4), 0).with_columns(y=pl.lit(None, pl.Float64)), tmp_path / "model.npz"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: hr.combine(rows, state=state), table.partition_by("series")))
    assert len(hr.inspect(state).pending) == len(table)
