import json
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from hedgerow.errors import InputError
from hedgerow.panel import Clock, Schema, read


def timed(times, origins=None, clock=None, **options):
    table = pl.DataFrame({"time": times}).with_columns(y=1.0, a=2.0)
    if origins is not None:
        table = table.with_columns(origin=pl.Series(origins))
    intake = read(table, options, clock and Schema(clock))
    return intake.schema.clock, intake.panels["point"].keys


def ticks(*moments):
    return pl.Series(moments).cast(pl.Datetime("us")).to_physical().to_list()


@pytest.mark.parametrize(
    ("origin", "times", "unit", "horizons"),
    [
        ("2024-01-01", ["2024-02-01"], "month", [1]),
        ("2023-02-01", ["2023-03-01"], "month", [1]),
        ("2024-01-31", ["2024-02-29"], "month", [1]),
        ("2024-01-31", ["2024-02-29", "2024-03-31", "2024-04-30"], "month", [1, 2, 3]),
        ("2024-01-20", ["2024-02-01", "2024-03-01"], "month", [1, 2]),
        ("2024-02-29", ["2024-03-29", "2024-04-30", "2024-05-31", "2024-06-28"], "month", [1, 2, 3, 4]),
        ("2024-01-31", ["2024-02-01"], "day", [1]),
        ("2024-01-01", ["2024-01-03"], "day", [2]),
        ("2024-01-06", ["2024-01-13"], "week", [1]),
        ("2024-01-06", ["2023-12-30", "2024-01-06", "2024-01-13"], "week", [-1, 0, 1]),
        ("2024-01-01", ["2024-01-06", "2024-01-13"], "week", [1, 2]),
        ("2024-01-01", ["2024-01-29", "2024-02-26"], "week", [4, 8]),
        ("2023Q4", ["2024Q1", "2024Q2"], "quarter", [1, 2]),
        ("2023-12-31", ["2024-12-31"], "year", [1]),
        ("2024-01-01 23:00", ["2024-01-02 00:00"], "hour", [1]),
        ("2024-01-01 10:00", ["2024-01-02 00:00"], "day", [1]),
        ("2024-01-01 09:13:22", ["2024-01-02 00:00", "2024-01-03 00:00"], "day", [1, 2]),
        ("2024-01-01 09:13:22", ["2024-01-01 10:00"], "hour", [1]),
        ("2024-01-01 10:00", ["2024-01-01 10:15", "2024-01-01 10:30"], "15 minutes", [1, 2]),
        ("2024-03-31T00:00+01:00", ["2024-04-01T00:00+02:00"], "day", [1]),
        ("2024-10-27T00:00+02:00", ["2024-10-28T00:00+01:00"], "day", [1]),
        ("2024-03-01T00:00+00:00", ["2024-04-01T00:00+01:00", "2024-05-01T00:00+01:00"], "month", [1, 2]),
    ],
)
def test_unit_from_a_single_origin(origin, times, unit, horizons):
    clock, keys = timed(times, [origin] * len(times))
    assert clock.unit == unit
    assert clock.horizon(keys["origin"], keys["time"]).to_list() == horizons


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/London", "America/New_York", "Pacific/Auckland"])
@pytest.mark.parametrize(
    ("step", "unit"),
    [
        ("1d", "day"),
        ("1w", "week"),
        ("1mo", "month"),
        ("end", "month"),
        ("3mo", "quarter"),
        ("7h", "7 hours"),
    ],
)
@pytest.mark.parametrize("start", [datetime(2022, 1, 1), datetime(2022, 7, 1)])
def test_first_day_and_whole_history_agree(zone, step, unit, start):
    every = step.replace("end", "1mo")
    times = pl.datetime_range(start, datetime(2024, 1, 1), every, time_zone=zone, eager=True)
    times = times.dt.month_end() if step == "end" else times
    whole, keys = timed(times[2:], times[:-2])
    first, _ = timed(times[1:3], times[[0, 0]])
    assert whole.unit == first.unit == timed(times)[0].unit == unit
    for clock in (whole, first):
        assert set(clock.horizon(keys["origin"], keys["time"])) == {2}
        assert clock.shift(keys["origin"], 2).to_list() == keys["time"].to_list()
        back = pl.Series([-2] * keys.height)
        assert clock.shift(keys["time"], back).to_list() == keys["origin"].to_list()
        assert clock.times(keys["time"]).to_list() == times[2:].to_list()
        assert Clock.from_json(json.loads(json.dumps(clock.to_json()))) == clock


def test_sparse_windows_keep_the_unit_of_their_horizon():
    origins = [date(2024, 1, 1) + timedelta(weeks=n) for n in range(5)]
    assert timed([day + timedelta(days=1) for day in origins], origins)[0].unit == "day"


def test_step_is_taken_within_series_whatever_the_row_order():
    days = [date(2000, 1, 1) + timedelta(days=7 * (n // 50) + n % 50 % 7) for n in range(50_000)]
    table = pl.DataFrame({"series": [n % 50 for n in range(50_000)], "time": days, "y": 1.0, "a": 1.0})
    assert read(table.sample(fraction=1, shuffle=True, seed=1), {}).schema.clock.unit == "week"


def test_integers_and_rows():
    clock, keys = timed([10, 20, 40])
    assert (clock.unit, clock.shift(keys["time"], 1).to_list()) == ("10 steps", [20, 30, 50])
    intake = read(pl.DataFrame({"time": [3, 4], "origin": [1, None], "y": [1.0, None], "a": 2.0}), {})
    assert (intake.schema.shortest, intake.panels["point"].keys["origin"].to_list()) == (2, [1, 2])
    intake = read(pl.DataFrame({"y": [5.0, 3.0], "a": [1.0, 2.0]}), {})
    assert intake.schema.clock.counts_rows
    assert intake.panels["point"].keys["time"].to_list() == [0, 1]


@pytest.mark.parametrize(
    "spelled",
    [
        *("2024-03-15", "2024/3/15", "15/03/2024", "3/15/2024", "15.03.2024", "15.3.24", "15 March 2024"),
        *("Mar 15, 2024", "Friday, March 15th 2024", "15-Mar-24", "15MAR2024", "20240315", " 2024-03-15 "),
        *("2024-03-15T00:00:00", "2024-03-15 00:00:00.000", "3/15/2024 12:00 AM", "2024-03-15T00:00:00Z"),
        *("2024-W11-5", "2024年3月15日", 20240315, 2024031500, 1710460800, 1710460800000, date(2024, 3, 15)),
    ],
)
def test_spellings_give_the_same_ticks(spelled):
    assert timed([spelled])[1]["time"].to_list() == ticks(date(2024, 3, 15))


@pytest.mark.parametrize("spelled", ["2024-04", "2024M04", "Apr 2024", "Apr-24", "4/2024", "Q2 2024", 202404])
def test_periods_start_on_their_first_day(spelled):
    assert timed([spelled])[1]["time"].to_list() == ticks(date(2024, 4, 1))


@pytest.mark.parametrize("resolution", ["ms", "us", "ns"])
def test_resolution_does_not_change_ticks(resolution):
    moment = datetime(2024, 3, 15, 18, 30)
    assert timed(pl.Series([moment], dtype=pl.Datetime(resolution)))[1]["time"].to_list() == ticks(moment)
    assert timed(["3/15/2024 6:30 pm"])[1]["time"].to_list() == ticks(moment)


def test_zones_and_offsets_mean_instants():
    clock, keys = timed(
        pl.Series([datetime(2024, 7, 1, 12, tzinfo=UTC)]).dt.convert_time_zone("Europe/Paris")
    )
    for spelled in ("2024-07-01T12:00:00Z", "2024-07-01 17:30+0530", "2024-07-01 14:00"):
        assert timed([spelled], clock=clock)[1]["time"].equals(keys["time"])
    with pytest.raises(InputError, match="clock change in Europe/Paris"):
        timed(["2024-10-27 02:30"], clock=clock)


def test_day_or_month_first():
    with pytest.raises(InputError, match=r"row 0.*'01/02/2024'.*dayfirst=.*--monthfirst"):
        timed(["01/02/2024", "01/03/2024"])
    assert timed(["01/02/2024"], dayfirst=False)[1]["time"].to_list() == ticks(date(2024, 1, 2))
    clock, keys = timed(["01/02/2024"], ["31/01/2024"])
    assert keys["time"].to_list() == ticks(date(2024, 2, 1))
    assert timed(["02/03/2024"], clock=clock)[1]["time"].to_list() == ticks(date(2024, 3, 2))
    with pytest.raises(InputError, match=r"row 2.*'01/13/2024' is not a date with the day first"):
        timed(["13/01/2024", "14/01/2024", "01/13/2024"])


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2024-01-01", "soon"], "row 1.*'soon' is not a date"),
        (["2024-01-01", "2024-02-30"], "row 1.*not a date"),
        (["1", "2", "x"], "row 2.*'x'"),
        (["2024-01-01", None], "row 1.*empty cell"),
        (["2024-01-01 00:00+01:00", "2024-01-02 00:00"], "row 1.*no UTC offset"),
        (["24-03-15", "24-03-16"], "year first or last"),
        ([1.0, 1.5], "row 1.*whole number"),
        ([1, 2**62], "row 1.*too large"),
        ([None, None], "row 0.*empty cell"),
        ([timedelta(1)], "Duration"),
    ],
)
def test_bad_times(times, message):
    with pytest.raises(InputError, match=message):
        timed(times)


def test_saved_clock_and_given_unit():
    clock, _ = timed(["2024-01-01", "2024-01-08"], unit="daily")
    assert clock.unit == "day"
    assert timed(["2024-02-01", "2024-03-01"], clock=clock)[0] == clock
    with pytest.raises(InputError, match="integer times, but the saved state has dates"):
        timed([1, 2], clock=clock)
    with pytest.raises(InputError, match="unit is day, not week"):
        timed(["2024-01-01"], clock=clock, unit="week")
    with pytest.raises(InputError, match="times are integers"):
        timed([1, 2], unit="month")
    with pytest.raises(ValueError, match="not a clock"):
        Clock.from_json(clock.to_json() | {"count": 0})


def test_numbers_are_dates_only_when_all_can_be():
    assert timed([200001], [200000])[0].kind == "integers"
    assert timed([202401, 202402], unit="step")[0].kind == "integers"
    assert timed([45292, 45323])[0].kind == "integers"
    serials = pl.DataFrame({"date": [45292, 45323], "y": 1.0, "a": 1.0})
    assert read(serials, {}).panels["point"].keys["time"].to_list() == ticks(
        date(2024, 1, 1), date(2024, 2, 1)
    )
