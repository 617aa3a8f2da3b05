"""What is known when, in tables that have no origins; and horizons in the data's own steps."""

import json
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.panel import Schema, read


def filled(**keys):
    frame = pl.DataFrame(keys)
    y, a, b = np.random.default_rng(0).normal([[0], [0], [2]], 1, (3, len(frame)))
    return frame.with_columns(y=y, a=a, b=b)


def combined(table, **options):
    return hr.combine(table, "mlpoly", **options).table["combined"].to_numpy()


def saved(schema):
    again = Schema.from_json(json.loads(json.dumps(schema.to_json())))
    assert again == schema
    return again


def horizons(intake):
    keys = intake.panels["point"].keys
    return intake.schema.clock.horizon(keys["origin"], keys["time"]).to_list()


def hours(days=5, every="3h", zone=None, start=datetime(2024, 3, 28)):
    return pl.datetime_range(start, start + timedelta(days), every, closed="left", time_zone=zone, eager=True)


@pytest.mark.parametrize("lag", [0, 1])
def test_several_times_a_day_are_issued_daily(lag):
    table = filled(time=hours())
    explicit = table.with_columns(origin=pl.col("time").dt.truncate("1d") - timedelta(hours=3))
    assert (combined(table, lag=lag) == combined(explicit, lag=lag)).all()
    assert 'issued="step"' in str(hr.combine(table, "mlpoly"))
    assert (combined(table, issued="step") == combined(table.drop("time"))).all()


@pytest.mark.parametrize("start", [datetime(2024, 3, 28), datetime(2024, 10, 24)])
@pytest.mark.parametrize("as_text", [False, True])
def test_days_are_the_datas_own_across_a_clock_change(start, as_text):
    times = hours(6, "1h", "Europe/Berlin", start)
    table = filled(time=times.dt.to_string("%Y-%m-%d %H:%M%:z") if as_text else times)
    origins = read(table, {}).panels["point"].keys["origin"]
    assert origins.to_list() == (times.dt.truncate("1d") - timedelta(seconds=1)).to_physical().to_list()


def test_times_on_no_grid_share_their_weights():
    seconds = np.sort(np.random.default_rng(0).choice(5 * 86400, 40, replace=False))
    intake = read(filled(time=[datetime(2024, 1, 1) + timedelta(seconds=int(s)) for s in seconds]), {})
    assert (intake.schema.issued, set(horizons(intake))) == ("day", {1})


def test_other_tables_are_issued_step_by_step():
    jittered = [datetime(2024, 1, day, 9, 7 * day) for day in range(1, 8)]
    for times in (hours(1), hours(9, "1d"), jittered, range(50)):
        assert read(filled(time=times), {}).schema.issued == "step"


def test_other_periods():
    days = filled(time=hours(14, "1d", start=datetime(2024, 1, 1)))
    assert horizons(read(days, {"issued": "weekly"})) == [1, 2, 3, 4, 5, 6, 7] * 2
    assert horizons(read(filled(time=range(6)), {"issued": 3})) == [1, 2, 3] * 2
    with pytest.raises(InputError, match="cannot use 'often' for issued="):
        read(days, {"issued": "often"})
    with pytest.raises(InputError, match="leave out issued="):
        read(days.with_columns(horizon=1), {"issued": "day"})


def test_an_earlier_schema_keeps_its_reading():
    table = filled(time=hours())
    released = Schema.from_json({"clock": {"kind": "instants", "base": "hour", "count": 3}, "experts": ["a"]})
    intake = read(table, {}, released, resuming=True)
    assert (intake.schema.issued, intake.schema.clock) == ("step", released.clock)
    assert "origin" not in intake.panels["point"].keys.columns
    with pytest.raises(InputError, match="issued every step, not every day"):
        read(table, {"issued": "day"}, released, resuming=True)
    first = saved(read(table[:8], {}, resuming=True).schema)
    assert horizons(read(table[10:11], {}, first, resuming=True)) == [3]
    later = hr.combine(table[:24], "mlpoly").apply(table[24:]).table["combined"]
    assert (later.to_numpy() == combined(table)[24:]).all()


def windows(times):
    times = pl.Series(times).dt.cast_time_unit("us")
    starts = np.arange(len(times) - 3).repeat(3)
    return filled(origin=times[starts], time=times[starts + np.tile([1, 2, 3], len(times) - 3)])


BUSINESS = pd.bdate_range("2024-02-01", periods=70)
STEPS = {
    "weekdays": (BUSINESS, "business day"),
    "holidays": (BUSINESS.delete([12, 41, 42]), "business day"),
    "zoned": (BUSINESS.tz_localize("America/New_York"), "business day"),
    "month ends": (pd.date_range("2024-01-01", periods=30, freq="SME"), "half-month"),
    "month starts": (pd.date_range("2023-01-01", periods=30, freq="SMS"), "half-month"),
    "sixteenths": (pd.to_datetime([f"2024-{m}-{d}" for m in range(1, 13) for d in (1, 16)]), "half-month"),
}


@pytest.mark.parametrize(("times", "unit"), STEPS.values(), ids=STEPS)
def test_horizons_count_the_datas_own_steps(times, unit):
    table = windows(times)
    intake = read(table, {})
    clock, keys = saved(intake.schema).clock, intake.panels["point"].keys
    assert (clock.unit, horizons(intake)) == (unit, [1, 2, 3] * (len(times) - 3))
    assert clock.shift(keys["time"], -pl.Series(horizons(intake))).to_list() == keys["origin"].to_list()
    assert read(table, {"unit": unit}).schema.clock == clock
    counted = table.drop("origin").with_columns(horizon=pl.Series(horizons(intake)))
    assert read(counted, {}).panels["point"].keys["origin"].equals(keys["origin"])


def test_days_that_include_a_weekend_or_skip_weekdays_are_not_business_days():
    assert read(windows(pd.date_range("2024-01-01", periods=9)), {}).schema.clock.unit == "day"
    assert read(windows(pd.date_range("2024-01-01", periods=9, freq="14D")), {}).schema.clock.unit == "week"


@pytest.mark.parametrize(
    ("times", "unit"),
    [
        (pd.date_range("2024-01-01", periods=4, freq="MS"), "month"),
        (pd.date_range("2024-01-01", periods=4, freq="7D"), "week"),
        (pd.date_range("2024-01-01", periods=4, freq="15min"), "15 minutes"),
        (pd.date_range("2024-01-01", periods=4, freq="SMS"), "half-month"),
        (pd.bdate_range("2024-01-02", periods=6), "business day"),
        ([10, 20, 30], "10 steps"),
    ],
)
def test_later_tables_settle_a_unit_that_one_time_cannot_show(times, unit):
    table, schema = filled(time=pl.Series(times)), None
    for row in range(len(table)):
        schema = saved(read(table[row], {}, schema, resuming=True).schema)
    assert (schema.clock.unit, schema.clock.seen) == (unit, ())


def test_the_shortest_horizon_follows_a_settled_unit():
    first = read(filled(origin=[date(2024, 1, 1)], time=[date(2024, 1, 8)]), {}).schema
    later = read(filled(time=[date(2024, 1, 9)]).drop("y"), {}, first, resuming=True)
    assert (first.clock.unit, later.schema.clock.unit, horizons(later)) == ("week", "day", [7])


@pytest.mark.parametrize(
    ("labels", "months"),
    [
        (["2034:01", "2033:04", "2033:3"], [1, 10, 7]),
        (["2034:01", "2033:12", "2033:04"], [1, 12, 4]),
        (["2034:Q2", "3Q2033", "2033H2"], [4, 7, 7]),
    ],
)
def test_labels_of_periods(labels, months):
    table = filled(when=labels)
    intake = read(table, {})
    assert intake.schema.clock.times(intake.panels["point"].keys["time"]).dt.month().to_list() == months
    later = read(table[2], {}, saved(intake.schema), resuming=True)
    assert later.panels["point"].keys["time"][0] == intake.panels["point"].keys["time"][2]


@pytest.mark.parametrize(
    "keys",
    [
        {"season": ["Spring 2024", "Fall 2023", "Spring 2023"]},
        {"year": [2024, 2023, 2023], "month": [1, 12, 11]},
    ],
)
def test_unread_periods_must_not_run_backwards(keys):
    with pytest.raises(InputError, match="newest rows come first"):
        read(filled(**keys), {})
    assert read(filled(**keys).reverse(), {}).schema.clock.counts_rows


def test_events_share_weights_and_learn_from_earlier_days():
    table = filled(time=hours(8, "6h").dt.date())
    result, day = hr.combine(table, "mlpoly"), pl.col("time") == table["time"][12]
    ours, changed = result.table["combined"].to_numpy(), combined(table.with_columns(y=pl.col("y") + 9 * day))
    assert result.current_weights.height == hr.combine(table[::4], "mlpoly").current_weights.height
    assert (ours[:16] == changed[:16]).all()
    assert (ours[16:20] != changed[16:20]).any()
    assert (combined(table.reverse())[::-1] == ours).all()
    earlier = hr.combine(table[:20], "mlpoly")
    assert (earlier.apply(table[20:]).table["combined"].to_numpy() == ours[20:]).all()
    with pytest.raises(InputError, match="in a row with its forecasts"):
        earlier.apply(table.select("time", "y"))


def day_by_day(days, state):
    """Each day's forecasts come without outcomes, which follow on their own rows, one by one."""
    issued = []
    for day in days:
        issued += [combined(day.drop("y"), state=state)]
        for row in range(len(day)):
            combined(day[row], state=state)
    return np.concatenate(issued)


@pytest.mark.parametrize("times", [hours(3, "6h"), hours(3, "6h").dt.date()], ids=["day ahead", "events"])
def test_day_by_day_equals_the_back_test(times, tmp_path):
    table = filled(time=times)
    assert day_by_day(table.iter_slices(4), tmp_path / "state") == pytest.approx(combined(table))


def test_a_state_learns_again_once_its_unit_is_settled(tmp_path):
    days = hours(12, "1d", start=datetime(2024, 1, 1))
    table = filled(origin=days - timedelta(7), time=days)
    issued = [combined(day, state=tmp_path / "state") for day in table.iter_slices(1)]
    assert np.concatenate(issued) == pytest.approx(combined(table))
    assert hr.inspect(tmp_path / "state").weights["horizon"].unique().to_list() == [7]


def test_repeats_that_are_not_events_are_refused():
    table = filled(time=np.arange(20) // 2)
    with pytest.raises(InputError, match=r"column 'shop' tells them apart.*--series"):
        hr.combine(table.with_columns(shop=pl.Series(["north", "south"] * 10)))
    for repeats in (table.with_columns(y="time"), pl.concat([table[::2]] * 2)):
        with pytest.raises(InputError, match="duplicate"):
            hr.combine(repeats)


@pytest.mark.parametrize("make", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_last_rows_without_a_time_are_left_out_and_counted(make):
    table = filled(time=[*hours(6, "1d"), None, None])
    result = hr.combine(make(table), "mlpoly")
    assert (np.asarray(result.table["combined"]) == combined(table[:6])).all()
    assert "Left out 2 rows that have no time, from row 6" in str(result)
    for broken in (table.reverse(), table.with_columns(series=1)):
        with pytest.raises(InputError, match="empty cell cannot be the time"):
            hr.combine(make(broken))
