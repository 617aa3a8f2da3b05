"""What `inspect` says of a job, and when it calls for a person."""

import base64
import json
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.daily import inspection
from hedgerow.daily.drift import drifts
from hedgerow.daily.history import History
from hedgerow.daily.runs import COUNTS, LoggedRun, Progress
from hedgerow.daily.store import Store
from hedgerow.daily.supply import Supply
from hedgerow.panel import Clock
from hedgerow.panel.clock import HOUR

START, STEPS = datetime(2025, 1, 1, tzinfo=UTC), Clock("integers", "step")
FIRST, TODAY = 80, 84
time, y, models = pl.col("time"), pl.col("y"), pl.col("a", "b", "c")


def forecasts(times=120, series=3):
    rng, size = np.random.default_rng(0), times * series
    errors = {name: 20 + rng.normal(0, sd, size) for name, sd in {"y": 1, "a": 0.3, "b": 1, "c": 2}.items()}
    keys = {"series": np.tile(np.arange(series), times), "time": np.repeat(np.arange(times), series)}
    return pl.DataFrame(keys | errors)


TABLE = forecasts()


def day(number):
    """Its forecasts, with the outcomes of the day before."""
    known = TABLE.filter(time=number - 1).select("series", "time", "y")
    return pl.concat([known, TABLE.filter(time=number).drop("y")], how="diagonal")


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    state = tmp_path_factory.mktemp("watch") / "job"
    past = TABLE.filter(time < FIRST).with_columns(pl.when(time < FIRST - 1).then(y))
    hr.combine(past, state=state, rule="mlpoly", levels=[80], window=20)
    for number in range(FIRST, TODAY + 1):
        hr.combine(day(number), state=state)
    return state


@pytest.fixture
def state(healthy, tmp_path):
    return shutil.copy(healthy, tmp_path)


def test_the_history_is_that_of_the_back_test(healthy):
    found = hr.inspect(healthy)
    rows = hr.combine(TABLE.filter(time < TODAY), rule="mlpoly", levels=[80]).table
    ours, mean = pl.col("combined") - y, pl.mean_horizontal(models) - y
    columns = {
        "rows": pl.len(),
        "score": (ours**2).mean().sqrt(),
        "mean_score": (mean**2).mean().sqrt(),
        "bias": ours.mean(),
        "mean_bias": mean.mean(),
        "coverage-80": y.is_between(pl.col("combined-lo-80"), pl.col("combined-hi-80")).mean(),
    }
    assert_frame_equal(found.history, rows.group_by("time").agg(**columns).sort("time"), check_dtypes=False)
    recent = rows.filter(time >= TODAY - 28).select(**columns).row(0, named=True)
    assert found.recent == pytest.approx(recent | {"times": 28, "since": TODAY - 28})
    assert (found.problems, found.metric, found.pending_rows, found.reach) == ({}, "RMSE", 3, 59)
    assert found.average_weights == pytest.approx(
        dict(found.weights.group_by("expert").agg(pl.sum("weight") / 3).rows())
    )
    assert dict(found.weight_history.filter(run=6).drop("run").rows()) == pytest.approx(found.average_weights)


def as_classes(table):
    chances = [pl.col(name) / 40 for name in "abc"]
    common = table.with_columns(y=pl.when(y > 20).then(pl.lit("up")).otherwise(pl.lit("down")))
    sides = {"up": chances, "down": [(1 - chance).name.keep() for chance in chances]}
    return pl.concat(common.with_columns(*own, category=pl.lit(side)) for side, own in sides.items())


def as_quantiles(table):
    return pl.concat(table.with_columns(models + 4 * (q - 0.5), quantile=q) for q in (0.2, 0.5, 0.9))


def with_stakes(table):
    return table.with_columns(w=pl.col("series") + 1.0, s=3.0 - pl.col("series"))


@pytest.mark.parametrize(
    ("dress", "options"),
    [
        (as_classes, {"category": "category"}),
        (as_classes, {"category": "category", "loss": "brier"}),
        (as_quantiles, {}),
        (with_stakes, {"weight": "w", "scale": "s"}),
    ],
)
def test_recent_scores_are_the_summarys(tmp_path, dress, options):
    table = dress(TABLE.filter(time < 20))
    summary = hr.combine(table, state=tmp_path / "job", rule="mlpoly", **options).summary
    found = hr.inspect(tmp_path / "job")
    expected = summary.scores["combined"], summary.scores["mean"], summary.measures.get("bias")
    assert (found.recent["score"], found.recent["mean_score"], found.recent.get("bias")) == pytest.approx(
        expected
    )
    assert (found.metric, found.problems) == (summary.metric, {})


def test_the_runs_say_which_can_be_undone(state, monkeypatch):
    assert hr.inspect(state).runs["new", "settled", "can_undo"].rows()[-2:] == [(3, 3, True)] * 2
    monkeypatch.setattr("hedgerow.daily.store.UNDOABLE", 2)
    hr.combine(day(TODAY + 1), state=state)
    assert hr.inspect(state).runs.filter("can_undo")["run"].to_list() == [6, 7]
    with pytest.raises(hr.InputError, match="can undo 2"):
        hr.undo(state, 3)


@pytest.mark.parametrize(
    ("kind", "days", "harm", "words"),
    [
        ("experts", 3, lambda rows: rows.drop("a"), r"from 'a' \(weight 0.\d+\) for 3 origins"),
        ("outcomes", 3, lambda rows: rows.drop_nulls("a"), "latest 3 runs"),
        ("jump", 2, lambda rows: rows.with_columns(models * 1000), "error for 85 is"),
        ("dates", 1, lambda rows: rows.drop_nulls("a").with_columns(time + 9000), "Run 7 forecast 9085"),
        ("empty", 1, lambda rows: rows.with_columns(pl.when(series=0).then(models)), "left 2 rows empty"),
    ],
)
def test_a_fault_is_named_until_it_is_undone(state, kind, days, harm, words):
    for number in range(TODAY + 1, TODAY + 1 + days):
        assert not hr.inspect(state).problems
        hr.combine(harm(day(number)), state=state)
    problems = hr.inspect(state).problems
    assert list(problems) == [kind]
    assert re.search(words, problems[kind])
    hr.undo(state, days)
    assert not hr.inspect(state).problems


def test_a_renamed_expert_keeps_its_past(state):
    before = hr.inspect(state).weight_history
    hr.combine(day(TODAY + 1).rename({"a": "z"}), state=state, rename={"a": "z"})
    after = hr.inspect(state).weight_history.filter(pl.col("run") <= 6)
    assert_frame_equal(after, before.with_columns(pl.col("expert").replace("a", "z")), check_row_order=False)


def test_many_pending_rows_are_read_only_when_asked_for(state, monkeypatch):
    expected, columns, get = hr.inspect(state).pending, set(), Store.get
    monkeypatch.setattr(inspection, "_PENDING_AT_HAND", 2)
    monkeypatch.setattr(Store, "get", lambda *args: columns.update((frame := get(*args)).columns) or frame)
    first, second = hr.inspect(state), hr.inspect(state)
    assert "3 rows" in str(first)
    assert "pending" not in first.to_dict(brief=True)
    assert "last_seen" in columns
    assert "id" not in columns
    assert_frame_equal(first.pending, expected)
    hr.combine(day(TODAY + 1), state=state)
    with pytest.raises(hr.StateError, match="has changed since"):
        second.to_dict()


def test_the_command(state, tmp_path, capsys):
    def run(*options):
        return main(["inspect", state, *map(str, options)]), capsys.readouterr().out

    assert run("--check") == (0, "Nothing needs attention.\n")
    assert re.search(
        r"RMSE [\d.]+, [\d.]+% below the mean's.*bias.*80% interval.*since run 1", run()[1], re.S
    )
    run("-o", tmp_path / "history.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "history.parquet"), hr.inspect(state).history)
    assert run("--runs", "-o", tmp_path / "runs.csv")[1].count("3 new, 3 settled") == 5
    assert pl.read_csv(tmp_path / "runs.csv")["run"].to_list() == [1, 2, 3, 4, 5, 6]
    assert run("--report", state)[0] == 1  # which would overwrite it
    hr.combine(day(TODAY + 1).with_columns(y * 1000), state=state)
    status, out = run("--check", "--json")
    assert (status, list(json.loads(out)["problems"]), run()[0]) == (3, ["jump"], 0)


def test_the_page_keeps_names_as_text(tmp_path):
    name, file = "<b>$x^$", tmp_path / "<i>.csv"
    TABLE.rename({"a": name}).write_csv(file)
    hr.combine(file, state=tmp_path / "job", rule="mlpoly", levels=[80])
    hr.inspect(tmp_path / "job").report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert not re.search("<[bi]>", page)
    assert "&lt;i&gt;.csv" in page
    pictures = dict(map(reversed, re.findall(r'<img src="[^,]*,([^"]*)" alt="(\w+)"', page)))
    assert list(pictures) == ["Error", "Bias", "Coverage", "Weights"]
    assert "&lt;b&gt;$x^$" in base64.b64decode(pictures["Weights"]).decode()


def test_a_job_without_outcomes(tmp_path):
    hr.combine(TABLE.filter(time=0).with_columns(y=None), state=tmp_path / "job", rule="mlpoly")
    found = hr.inspect(tmp_path / "job")
    assert (len(found.history), found.recent, found.problems, found.reach) == (0, {}, {}, None)
    assert "no forecast has been scored yet" in str(found)
    found.report(tmp_path / "page.html")


def history(errors, mean_errors=None, width=1.28, clock=STEPS, step=1):
    """Of errors by time and series, with an 80% interval of this half-width."""
    mean_errors = errors if mean_errors is None else mean_errors
    sums = {"loss": errors**2, "mean_loss": mean_errors**2, "error": errors, "mean_error": mean_errors}
    ones = np.ones(errors.shape, int)
    sums |= {
        "miss": abs(errors),
        "size": 20.0 * ones,
        **dict.fromkeys(("rows", "mass", "central"), ones),
        "tries-80": ones,
        "hits-80": abs(errors) < width,
    }
    table = pl.DataFrame({name: values.sum(axis=1) for name, values in sums.items()})
    return History.of([table.with_columns(time=step * pl.int_range(pl.len()))], clock, hr.Square(), "RMSE")


NOISE = np.random.default_rng(1).normal(size=(2, 200, 10))
IS_LATE = (np.arange(200) >= 180)[:, None]


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_each_drift_is_told_apart_in_any_unit(scale):
    errors, more = scale * NOISE
    assert not drifts(history(errors, width=1.28 * scale))
    assert list(drifts(history(errors + IS_LATE * more, errors, 3 * scale))) == ["worse"]
    assert list(drifts(history(errors, width=np.where(IS_LATE, 0.5, 1.28) * scale))) == ["coverage"]
    assert "too low" in drifts(history(errors - IS_LATE * scale, width=3 * scale))["bias"]
    assert not drifts(history(errors - scale, width=3 * scale))  # it has always leant
    assert not drifts(history(errors - ~IS_LATE * scale, width=3 * scale))  # it has stopped


def test_errors_that_come_in_spells_rarely_raise_an_alarm():
    shocks = np.random.default_rng(2).normal(size=700)
    errors = np.convolve(shocks, 0.6 * 0.8 ** np.arange(40), "valid")[:, None]
    alarms = [bool(drifts(history(errors[:end]))) for end in range(1, len(errors), 3)]
    assert np.mean(alarms) < 0.02


def test_the_hours_of_a_day_count_as_one():
    errors = np.repeat(NOISE[0, :41, :1], 24, axis=0)
    errors[-24:] = 2.0
    hourly = history(errors, clock=Clock("instants", "hour"), step=HOUR)
    assert hourly.periods()["rows"].to_list() == [24] * 41
    assert not drifts(hourly)


def supply(scored, furthest=None, absent=(), idle=timedelta(0)):
    """A run a day, each with 10 new rows. `absent` has, for the latest runs, expert a's gaps."""
    gaps, runs = [0] * (len(scored) - len(absent)) + list(absent), []
    for k, total in enumerate(np.cumsum(scored).tolist()):
        progress = Progress(furthest[k] if furthest else k, k + 1, total, {"a": gaps[k]} if gaps[k] else {})
        counts = dict.fromkeys(COUNTS, 0) | {"new": 10}
        runs.append(LoggedRun(k + 1, START + timedelta(k), None, counts, {"a": 0.5}, progress, True))
    return Supply(runs, STEPS, runs[-1].progress.absent, 99, runs[-1].when + idle)


WEEK = [70, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("job", "kinds"),
    [
        (supply(WEEK), []),
        (supply(WEEK * 5), []),
        (supply(WEEK * 5 + [0] * 7), ["outcomes"]),
        (supply([10] * 20 + [5] * 3), ["outcomes"]),
        (supply([10] * 20, absent=[1, 2, 3, 4, 0, 1, 2, 3, 4]), []),
        (supply([10] * 20, absent=[1, 2, 3, 4]), ["experts"]),
        (supply([10] * 60, absent=range(1, 40)), []),
        (supply([10] * 5, furthest=[1, 2, 9000, 4, 5]), ["dates"]),
        (supply([10] * 5, furthest=[9000, 2, 3, 4, 5]), ["dates"]),
        (supply([10] * 5, furthest=[1, 2, 3, 200, 201]), []),
        (supply([10] * 5, furthest=[101, 102, 103, 104, 50]), []),
        (supply([10] * 20, idle=timedelta(2)), []),
        (supply([10] * 20, idle=timedelta(3)), ["idle"]),
    ],
)
def test_what_is_usual_comes_from_earlier_runs(job, kinds):
    assert list(job.faults()) == kinds


def test_outcomes_that_are_not_due_are_not_missed():
    assert not replace(supply([0] * 20), overdue=-5).faults()
    assert list(supply([0] * 20).faults()) == ["outcomes"]
