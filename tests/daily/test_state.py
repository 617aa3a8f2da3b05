import io
import os
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from daily.damage import SavedDay, edited_manifest, repack, table_trial, unpacked
from saved.test_released_states import JOBS, SAVED_AT, panel
from tables.panels import Shape, steps

import hedgerow as hr
from hedgerow.storage import FORMAT_VERSION


@pytest.fixture
def day(tmp_path):
    return SavedDay.of(tmp_path / "model.npz", "intervals")


@pytest.fixture
def old_day(tmp_path):
    return SavedDay.of_version_1(tmp_path / "model.npz", "daily-shared")


@pytest.fixture(params=["day", "old_day"])
def any_day(request):
    return request.getfixturevalue(request.param)


def check_refusal(day, message):
    saved = day.path.read_bytes()
    for use in (hr.inspect, hr.undo, lambda path: hr.combine(day.second, state=path)):
        with pytest.raises(hr.StateError, match=message):
            use(day.path)
    assert day.path.read_bytes() == saved


@pytest.mark.parametrize("resealed", [False, True])
def test_a_harmed_state_gives_an_answer_or_a_clear_error(any_day, resealed):
    outcomes = [any_day.trial(seed, resealed) for seed in range(20)]
    assert outcomes.count("refusal") > 7


def test_an_odd_table_gives_an_answer_or_a_clear_error(tmp_path):
    assert {table_trial(seed, tmp_path) for seed in range(10)} == {"answer", "refusal"}


def test_a_newer_state_asks_for_an_upgrade(day):
    with edited_manifest(day.path) as manifest:
        manifest |= {"version": FORMAT_VERSION + 1, "books": "laid out anew"}
    check_refusal(day, rf"version {FORMAT_VERSION + 1}.*upgrade")


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9])
def test_a_truncated_state_is_damage(any_day, share):
    any_day.path.write_bytes(any_day.sound[: int(share * len(any_day.sound))])
    check_refusal(any_day, "is damaged")


def test_a_lost_run_is_damage(day):
    with closing(sqlite3.connect(day.path)) as database, database:
        database.execute("DELETE FROM manifests WHERE run = 2")
    check_refusal(day, "is damaged")


@pytest.mark.parametrize("wrong", [{"zone": 3}, {"zone": "Mars"}, {"dayfirst": []}])
def test_an_impossible_clock_is_damage(day, wrong):
    with edited_manifest(day.path) as manifest:
        manifest["schema"]["clock"] |= wrong
    check_refusal(day, "not a clock")


def test_another_kind_of_state_is_named(day):
    hr.Learner(3).save(day.path)
    check_refusal(day, "not a daily job")


@pytest.mark.parametrize("kind", [hr.Combiner, hr.Learner, hr.MatrixLearner])
def test_a_daily_job_is_named_to_other_readers(any_day, kind):
    with pytest.raises(hr.StateError, match="holds a saved daily job, not a"):
        kind.load(any_day.path)


def test_another_database_is_left_alone(day):
    day.path.unlink()
    with closing(sqlite3.connect(day.path)) as database, database:
        database.execute("CREATE TABLE sales (day)")
    check_refusal(day, "not a hedgerow state")


def test_an_array_that_lies_about_its_size_is_not_allocated(old_day):
    lie = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        lie, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
    )
    with zipfile.ZipFile(old_day.path, "a") as archive:
        archive.writestr("huge.npy", lie.getvalue())
    check_refusal(old_day, "more than the file holds")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("point.rows.slot", lambda slots: np.where(slots >= 0, slots + 10**9, slots)),
        ("point.rounds", lambda rounds: rounds[:1]),
        ("point.states", lambda states: -1 - states),
        ("point.streams.horizon", np.zeros_like),
        ("point.weights", lambda weights: weights[:0]),
    ],
)
def test_indices_are_checked_even_under_a_valid_checksum(old_day, name, change):
    header, arrays = unpacked(old_day.path)
    repack(old_day.path, header, arrays | {name: change(arrays[name])}, resealed=True)
    check_refusal(old_day, "do not fit")


def test_an_upgrade_on_a_day_without_news_leaves_a_sound_state(old_day):
    hr.combine(JOBS["daily-shared"][1](panel(SAVED_AT)), state=old_day.path)
    assert hr.combine(old_day.second, state=old_day.path).table.equals(old_day.expected)


def test_what_numpy_2_0_wrote_opens(old_day):
    header, arrays = unpacked(old_day.path)
    repack(old_day.path, header, arrays, resealed=False)
    np.save(stray := io.BytesIO(), False)
    with zipfile.ZipFile(old_day.path, "a") as archive:
        archive.writestr("allow_pickle.npy", stray.getvalue())
    assert hr.combine(old_day.second, state=old_day.path).table.equals(old_day.expected)


@pytest.mark.parametrize("room", [0.1, 1.0])
def test_a_full_disk_loses_nothing(any_day, room):
    """A limit on the size of files makes writes fail as a full disk does."""
    resource, day = pytest.importorskip("resource"), any_day
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(room * len(day.sound)), limits[1]))
    try:
        with pytest.raises(OSError, match=r"model\.npz") as caught:
            hr.combine(day.second, state=day.path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(caught.value).count("model.npz") == 1
    assert day.path.read_bytes() == day.sound
    assert not list(day.path.parent.glob("*partial*"))
    assert hr.combine(day.second, state=day.path).table.equals(day.expected)


def test_a_state_and_its_backup_keep_the_owner_and_the_mode(any_day):
    if not hasattr(os, "chown"):
        pytest.skip("files have no owner here")
    path = any_day.path
    for backup in path.parent.glob("*.v1.npz"):
        backup.unlink()
    owner = (1234, 4321) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    os.chown(path, *owner)
    path.chmod(0o640)
    hr.combine(any_day.second, state=path)
    for status in (file.stat() for file in path.parent.glob("*.npz")):
        assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (*owner, 0o640)


def test_jobs_at_once_each_leave_their_rows(tmp_path):
    table, state = steps(Shape(series=4), 0).with_columns(y=pl.lit(None, pl.Float64)), tmp_path / "model.npz"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: hr.combine(rows, state=state), table.partition_by("series")))
    assert len(hr.inspect(state).pending) == len(table)
