import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables.panels import SHAPES, STYLES, Shape, answers, check_day_by_day, deliveries, steps

import hedgerow as hr


@pytest.fixture
def state(tmp_path):
    return tmp_path / "model.npz"


def line(times, **more):
    """One series without origins, in which expert a is exact."""
    time = np.asarray(times)
    y = 10 + np.sin(time)
    return pl.DataFrame({"time": time, "y": y, "a": y, "b": y + 1}).with_columns(**more)


# Two styles for each kind of table; scripts/fuzz.py tries them all.
PAIRS = [(name, STYLES[(i + j) % len(STYLES)]) for i, name in enumerate(SHAPES) for j in (1, 3)]


@pytest.mark.parametrize(("name", "style"), PAIRS)
def test_day_by_day_equals_one_back_test(name, style, state):
    check_day_by_day(SHAPES[name], style, STYLES.index(style), state)


@pytest.mark.parametrize("name", ["intervals", "quantiles", "classes"])
@pytest.mark.parametrize("style", ["history", "outcomes apart"])
def test_the_same_file_twice_changes_nothing(name, style, state):
    shape = SHAPES[name]
    for rows, _ in list(deliveries(shape, steps(shape, 0), style))[:4]:
        first = hr.combine(rows, state=state, **shape.options)
        saved = state.read_bytes()
        assert hr.combine(rows, state=state).table.equals(first.table)
        assert state.read_bytes() == saved
        assert "pending" in str(first)


def test_absent_series_and_experts_sleep(state):
    table = steps(Shape(), 0).filter((pl.col("series") != "s0") | ~pl.col("origin").is_between(5, 8))
    table = table.with_columns(b=pl.when(pl.col("origin") % 3 > 0).then("b"))
    days = []
    for (_,), rows in table.sort("origin").group_by("origin", maintain_order=True):
        present = [column.name for column in rows if column.count()]
        days.append(hr.combine(rows.select(present[::-1]), state=state).table)
    assert_frame_equal(answers(*days), answers(hr.combine(table).table), rel_tol=1e-9)


def test_rows_behind_the_journal_are_left_empty_and_the_cause_is_named(state):
    first = hr.combine(line(range(20)), "mlpoly", state=state, window=5).table["combined"]
    again = hr.combine(line(range(21)), state=state)
    assert again.table["combined"][:20].to_list() == [None] * 14 + first[14:].to_list()
    assert again.summary.state["too old"] == 14
    assert "Left 14 rows empty: they are from before the latest 5 origins" in str(again)
    with pytest.raises(hr.InputError, match=r"none of the table's 3 rows .* --window"):
        hr.combine(line(range(3)), state=state)


def test_a_late_outcome_is_learned_when_it_comes(state):
    hr.combine(line(range(3), y=None), "mlpoly", state=state)
    assert hr.inspect(state).weights["weight"].to_list() == [0.5, 0.5]
    assert hr.combine(line([0]).select("time", "y"), state=state).summary.state["arrived"] == 1
    assert hr.inspect(state).pending["time"].to_list() == [1, 2]
    assert hr.combine(line([3], y=None), state=state).table["combined"][0] == line([3])["a"][0]


def test_a_mistyped_date_does_not_shut_out_later_days(state):
    hr.combine(line([0, 1, 2, 9000]), "mlpoly", state=state)
    days = [hr.combine(line([time]), state=state).table for time in range(3, 8)]
    assert_frame_equal(answers(*days), answers(hr.combine(line(range(8)), "mlpoly").table[3:]))


def test_a_misdated_history_is_refused_before_it_shuts_out_later_days(state):
    hr.combine(line(range(8)), "mlpoly", state=state, window=5)
    with pytest.raises(hr.InputError, match=r"leaps from 7, where the state is, to 9000.*window=10"):
        hr.combine(line(range(9000, 9009)), state=state)
    assert hr.combine(line([8]), state=state).summary.state["new"] == 1
    assert hr.combine(line(range(9000, 9009)), state=state, window=10).summary.state["new"] == 9
    assert hr.combine(line([9]), state=state).summary.state["new"] == 1


def test_a_day_without_any_forecast_is_refused_even_if_it_brings_outcomes(state):
    hr.combine(line(range(3), y=None), "mlpoly", state=state)
    empty = {name: pl.lit(None, pl.Float64) for name in "ab"}
    day = line([1, 2, 3], y=pl.when(pl.col("time") == 1).then("y"), **empty)
    with pytest.raises(hr.InputError, match="every forecast is empty"):
        hr.combine(day, state=state)
    assert hr.combine(day[:2], state=state).summary.state["arrived"] == 1


def test_pending_rows_expire(state):
    hr.combine(line(range(10), y=None), "mlpoly", state=state, patience=12)
    result = hr.combine(line(range(10, 20), y=None), state=state)
    assert result.summary.state["expired"] == 7
    assert hr.inspect(state).pending["time"].to_list() == list(range(7, 20))
    assert hr.combine(line(range(20), y=None), state=state).summary.state["repeated"] == 20
    assert hr.inspect(state).pending["time"].to_list() == list(range(7, 20))


def test_the_state_does_not_grow_with_history(state):
    table = steps(Shape(origins=330, horizons=(1, 2)), 0).with_columns(
        y=pl.when(pl.col("time") % 5 > 0).then("y")
    )
    sizes, days = [], []
    for start in range(2, 332, 10):
        rows = table.filter(pl.col("origin").is_between(start, start + 9))
        days.append(hr.combine(rows, state=state, levels=[90], window=20, patience=30).table)
        sizes.append(state.stat().st_size)
    assert sizes[-1] <= 1.1 * sizes[-3]
    assert_frame_equal(answers(*days), answers(hr.combine(table, levels=[90]).table), rel_tol=1e-8)


def test_named_columns_keep_their_roles(state):
    table = line(range(6), cost=3.0).rename({"y": "sales"})
    hr.combine(table[:2], state=state, outcome="sales", ignore="cost")
    hr.combine(table[2:4].drop("sales", "cost"), state=state, outcome="sales", ignore="cost")
    result = hr.combine(table, state=state)
    assert hr.inspect(state).experts == ["a", "b"]
    assert result.summary.state["arrived"] == 2


def test_apply_does_not_take_the_outcome_for_an_expert():
    table = line(range(8), c=0.0).rename({"y": "sales"})
    options = {"outcome": "sales", "experts": ["a", "b"]}
    learned, expected = hr.combine(table[:6], **options), hr.combine(table, **options).table["combined"]
    assert learned.apply(table[6:]).table["combined"].to_list() == expected[6:].to_list()
    assert learned.apply(table[6].drop("sales")).table["combined"][0] == expected[6]


def test_numbered_classes_are_settled_by_outcomes_alone(state):
    hr.combine(
        pl.DataFrame({"time": 1, "class": [0, 1, 2], "a": [0.2, 0.3, 0.5]}), state=state, category="class"
    )
    with pytest.raises(hr.InputError, match="'7' is not one of the classes"):
        hr.combine(pl.DataFrame({"time": [1], "y": [7]}), state=state)
    hr.combine(pl.DataFrame({"time": [1], "y": [2]}), state=state)
    assert hr.inspect(state).pending.is_empty()


def test_a_lag_needs_a_unit_that_one_time_cannot_show(state):
    rows = pl.DataFrame({"time": ["2024-01-01"], "a": 1.0})
    with pytest.raises(hr.InputError, match="unit="):
        hr.combine(rows, state=state, lag=1)
    hr.combine(rows, state=state, lag=1, unit="month")
    assert hr.inspect(state).settings["unit"] == "month"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (line([9]), {"rule": "boa"}, "made with rule MLPoly, not BOA"),
        (line([9]), {"loss": "absolute"}, "made with loss Square"),
        (line([9]), {"lag": 1}, "made with lag=0"),
        (line([9]), {"by": "all"}, "made with by="),
        (line([9]), {"rule": "best"}, "^unknown rule"),
        (line([9]), {"window": 0}, "^window must be"),
        (line([9], series=pl.lit("x")), {}, "no series column"),
        (line([9], origin=8), {}, "no origin column"),
        (line([9], quantile=0.5), {}, "holds point forecasts"),
        (line([9], time=pl.date(2024, 1, 1)), {}, "integer times"),
        (line([9]).drop("time"), {}, "no time column"),
        (pl.DataFrame({"time": [4], "y": ["high"]}), {}, "outcomes are text"),
        (pl.DataFrame({"time": [4], "y": [1e200]}), {}, "pending in the state"),
        (line([9, 9]), {}, "duplicate"),
    ],
)
def test_a_mismatch_is_refused_and_the_state_left_alone(table, options, message, state):
    hr.combine(line(range(5), y=None), "mlpoly", state=state)
    saved = state.read_bytes()
    with pytest.raises(hr.HedgerowError, match=message):
        hr.combine(table, state=state, **options)
    assert state.read_bytes() == saved


@pytest.mark.parametrize("table", [line([1]).select("time", "y"), line([1], a=None, b=None)])
def test_a_first_day_needs_forecasts(table, state):
    with pytest.raises(hr.InputError, match="no forecasts"):
        hr.combine(table, state=state)
    assert not state.exists()


def test_a_column_stays_its_expert_in_another_case(state):
    hr.combine(line(range(5)), state=state)
    today = hr.combine(line([5]).rename({"a": "A"}), state=state)
    assert today.summary.experts == 2
    assert today.table["combined"][0] == pytest.approx(hr.combine(line(range(6))).table["combined"][5])


def test_a_known_expert_is_not_dropped_for_what_it_holds_today(state):
    hr.combine(line(range(5)).rename({"b": "week"}), state=state)
    whole = hr.combine(line([5], week=11).drop("b"), state=state)
    assert whole.summary.roles["experts"] == ["a", "week"]
    broken = line([6], a=pl.lit("failed"))
    with pytest.raises(hr.InputError, match="'failed' is not a number"):
        hr.combine(broken, state=state)
    assert hr.combine(broken, state=state, ignore="a").summary.roles["experts"] == ["b"]


def test_the_summary_names_newcomers_and_counts_stray_outcomes(state):
    assert "gains" not in str(hr.combine(line(range(5), series=pl.lit("06")), state=state))
    today = str(hr.combine(line([5], series=pl.lit("6"), c=9.5, y=None), state=state))
    assert "gains 1 expert: c." in today
    assert "gains 1 series: 6." in today
    outcomes = pl.DataFrame({"series": ["6", "06", "06"], "time": [5, 5, 6], "y": [9.0, 9.0, None]})
    settled = hr.combine(outcomes, state=state)
    assert settled.summary.state["arrived"] == 1
    assert "Found no forecast for 1 outcome:" in str(settled)


def test_a_renamed_outcome_column_does_not_join_as_an_expert(state):
    def day(last):
        return line(range(last + 1), y=pl.when(pl.col("time") < last).then("y"))

    hr.combine(day(5), state=state)
    renamed = day(6).rename({"y": "sales"})
    with pytest.raises(hr.InputError, match="'sales' has values only for rows that were forecast before"):
        hr.combine(renamed, state=state)
    assert hr.combine(renamed, state=state, outcome="sales").summary.state["arrived"] == 1


def test_a_row_that_waits_only_for_its_intervals_is_certified_once(tmp_path):
    table = steps(Shape(horizons=(1, 2), series=3, origins=12), 0)
    table = table.filter((pl.col("series") != "s1") | ~pl.col("origin").is_between(5, 8))
    for (_,), day in table.sort("origin").group_by("origin", maintain_order=True):
        found = hr.combine(day, levels=[90], state=tmp_path / "model.npz").certificate
    expected = hr.combine(table, levels=[90]).certificate
    assert found.rounds == expected.rounds
    assert found.regrets == pytest.approx(expected.regrets)
