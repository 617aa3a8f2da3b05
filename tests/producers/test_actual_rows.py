"""modeltime's tables, in the shape that its source gives them, and others with outcomes among the rows."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr

Y = np.random.default_rng(1).normal(size=10).cumsum()
WIDE = pl.DataFrame(
    {"time": [f"2031-{month:02}-01" for month in range(1, 11)], "y": Y, "A": Y + 0.2, "B": Y - 2}
)
NAMES = {"time": ".index", "variable": ".model_desc", "value": ".value"}


def modeltime(wide=WIDE):
    """The first two months were for training, and have no forecasts."""
    rows = wide.rename({"y": "ACTUAL"}).unpivot(index="time").rename(NAMES)
    is_actual = pl.col(".model_desc") == "ACTUAL"
    return rows.filter(is_actual | (pl.col(".index") >= "2031-03")).with_columns(
        pl.col(".model_desc").replace_strict({"A": 1, "B": 2}, default=None).alias(".model_id"),
        pl.when(is_actual).then(pl.lit("actual")).otherwise(pl.lit("prediction")).alias(".key"),
    )


def test_actual_rows_are_the_outcomes(tmp_path):
    modeltime().write_csv(tmp_path / "table.csv", null_value="NA")
    found, plain = hr.combine(tmp_path / "table.csv").table, hr.combine(WIDE[2:]).table
    assert found.columns == [".index", "actual", "combined"]
    np.testing.assert_allclose(found["actual", "combined"], plain["y", "combined"])


def test_series_intervals_and_models_of_one_description():
    table = pl.concat(modeltime().with_columns(pl.col(".value") + k, id=pl.lit(f"s{k}")) for k in (0, 50))
    value = pl.when(pl.col(".key") == "prediction").then(".value")
    table = table.with_columns(
        (value - 1).alias(".conf_lo"), (value + 1).alias(".conf_hi"), pl.col(".model_desc").replace("B", "A")
    )
    result = hr.combine(table, "mean")
    assert (result.summary.series, result.summary.roles["experts"]) == (2, ["A_1", "A_2"])
    assert set(result.parts["quantile"].combination.keys["level"]) == {0.025, 0.975}
    np.testing.assert_allclose(result.table[".conf_hi"], result.table["actual"] + 0.1)


def test_actual_rows_may_come_later_and_alone():
    table, last = modeltime(), pl.col(".index") == "2031-10-01"
    is_actual = pl.col(".key") == "actual"
    result = hr.combine(table.filter(~last & ~(is_actual & (pl.col(".index") == "2031-09-01"))))
    found = result.apply(table.filter(is_actual & ~last)).apply(table.filter(last & ~is_actual)).table
    assert found["combined"].item() == pytest.approx(hr.combine(table).table["combined"][-1])


@pytest.mark.parametrize(("name", "options"), [("Observed", {}), ("sales", {"outcome": "sales"})])
def test_any_long_table_may_have_them(name, options):
    long = WIDE.rename({"y": name}).unpivot(index="time")
    result = hr.combine(long, expert="variable", **options)
    assert result.summary.roles["experts"] == ["A", "B"]
    np.testing.assert_allclose(result.table["combined"], hr.combine(WIDE).table["combined"])
