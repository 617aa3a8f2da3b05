"""The older hubs' format, as the COVID-19 Forecast Hub's instructions give it."""

import pickle
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.panel import read

COLUMNS = ["forecast_date", "target", "target_end_date", "location", "type", "quantile", "value"]
SATURDAYS = [date(2031, 1, 4) + timedelta(weeks=week) for week in range(9)]
PLACES = ["07", "US"]
TRUTH = pl.DataFrame(
    [
        (day, place, 70.0 * (k + 1) + 7 * w)
        for w, day in enumerate(SATURDAYS)
        for k, place in enumerate(PLACES)
    ],
    ["date", "location", "value"],
    orient="row",
)


def team(bias, days=2, quantity="inc death"):
    """Submitted `days` after each Saturday."""
    rows = []
    for week, k, ahead in np.ndindex(6, 2, 2):
        end, y = SATURDAYS[week + ahead + 1], 70.0 * (k + 1) + 7 * (week + ahead + 1) + bias
        task = (SATURDAYS[week] + timedelta(days), f"{ahead + 1} wk ahead {quantity}", end, PLACES[k])
        rows += [
            (*task, "point", None, y),
            *((*task, "quantile", q, y + 8 * q - 4) for q in (0.25, 0.5, 0.75)),
        ]
    return pl.DataFrame(rows, COLUMNS, orient="row")


def teams(**tables):
    return pl.concat(table.with_columns(model=pl.lit(name)) for name, table in tables.items())


@pytest.fixture(scope="module")
def combined():
    return hr.combine(teams(oak=team(1), elm=team(9)), outcomes=TRUTH).table


@pytest.mark.parametrize("kind", ["point", "quantile"])
def test_each_type_is_combined_as_a_plain_long_table_is(combined, kind):
    long = teams(oak=team(1), elm=team(9)).filter(type=kind).drop("target", "type")
    long = long.drop("quantile") if kind == "point" else long
    names = {"origin": "forecast_date", "series": "location", "unit": "week"}
    plain = hr.combine(long, outcomes=TRUTH.rename({"value": "y"}), **names).table
    assert_frame_equal(combined.filter(type=kind).drop("value"), team(0).filter(type=kind).drop("value"))
    np.testing.assert_allclose(combined.filter(type=kind)["value"], plain["combined"])


def test_files_of_sundays_and_mondays_share_a_round(combined, tmp_path):
    for name, table in (("team-oak", team(1)), ("team-elm", team(9, days=1))):
        for (day,), rows in table.group_by("forecast_date", maintain_order=True):
            rows.write_csv(tmp_path / f"{day}-{name}.csv", null_value="NA")
    result = hr.combine(sorted(tmp_path.iterdir()), outcomes=TRUTH)
    assert result.summary.roles["experts"] == ["team-elm", "team-oak"]
    assert_frame_equal(result.table, combined, check_row_order=False)


def test_a_teams_last_forecast_of_a_round_counts(combined):
    result = hr.combine(teams(oak=pl.concat([team(50, days=1), team(1)]), elm=team(9)), outcomes=TRUTH)
    assert_frame_equal(result.table, combined)
    assert "Skipped 96 rows that their team replaced within the round." in result.summary.notes


def test_daily_counts_are_summed_over_whole_weeks(combined):
    days = [TRUTH.with_columns(pl.col("date") - timedelta(k), pl.col("value") / 7 + k - 3) for k in range(7)]
    daily, table = pl.concat(days), teams(oak=team(1), elm=team(9))
    assert_frame_equal(hr.combine(table, outcomes=daily).table, combined)
    keys = read(table, {"outcomes": daily.filter(pl.col("date") != date(2031, 1, 8))}).panels["point"].keys
    assert keys["y"].fill_nan(None).null_count() == 2
    totals = read(teams(oak=team(1, quantity="cum death")), {"outcomes": daily}).panels["point"].keys
    assert totals["y"][0] == 77 / 7 - 3


def test_several_quantities_need_outcomes_that_say_which():
    table = teams(oak=pl.concat([team(1), team(1, quantity="cum death")]))
    with pytest.raises(hr.InputError, match=r"of 'cum death', 'inc death'.*add a column 'target'"):
        hr.combine(table, outcomes=TRUTH)
    keys = (
        read(table, {"outcomes": TRUTH.with_columns(target=pl.lit("1 wk ahead inc death"))})
        .panels["point"]
        .keys
    )
    assert set(keys.filter(pl.col("y").is_not_nan())["series"]) == {"07 / inc death", "US / inc death"}


def test_codes_read_as_numbers_and_rows_of_other_kinds():
    table = teams(oak=team(1)).filter(location="07").cast({"location": pl.Int64})
    table = pl.concat([table, table.head(3).with_columns(type=pl.lit("observed"))])
    intake = pickle.loads(pickle.dumps(read(table, {"outcomes": TRUTH})))
    assert intake.panels["point"].keys["y"].count() == 12
    assert intake.schema.notes[0].startswith("Skipped 3 rows")


def test_a_later_round_gets_what_a_back_test_gives(combined):
    table, last = teams(oak=team(1), elm=team(9)), pl.col("forecast_date") > SATURDAYS[5]
    found = hr.combine(table.filter(~last), outcomes=TRUTH).apply(table.filter(last)).table
    assert_frame_equal(found, combined.filter(last))


def test_outcomes_may_be_in_the_table(combined):
    truth = TRUTH.rename({"date": "target_end_date", "value": "observed"})
    table = teams(oak=team(1), elm=team(9)).join(
        truth, ["target_end_date", "location"], maintain_order="left"
    )
    assert_frame_equal(hr.combine(table).table, combined)
