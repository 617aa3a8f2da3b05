"""A column `fold` in a plain table."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr

RANDOM = np.random.default_rng(0)
TIME = np.array([start + step for start in (0, 4, 6, 12) for step in range(4)])
Y = RANDOM.normal(size=16).cumsum()[TIME]
FOLDS = pl.DataFrame({"fold": np.arange(16) // 4, "time": TIME, "y": Y, "a": Y + 0.1, "b": Y - 2})
STATED = FOLDS.with_columns(origin=pl.col("time").min().over("fold") - 1).drop("fold")


def long(table):
    return table.unpivot(
        ["a", "b"], index=["fold", "time", "y"], variable_name="model", value_name="forecast"
    )


@pytest.mark.parametrize("layout", [pl.DataFrame.clone, long])
@pytest.mark.parametrize("kind", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_a_fold_is_forecast_from_one_origin(layout, kind):
    given = kind(layout(FOLDS))
    result = hr.combine(given)
    assert type(result.table) is type(given)
    np.testing.assert_allclose(result.table["combined"], hr.combine(STATED).table["combined"])
    assert "Each 'fold'" in str(result)


def test_shuffled_folds_and_issued_leave_the_rows_one_step_ahead():
    steps = FOLDS.unique("time", maintain_order=True)
    expected = hr.combine(steps.drop("fold")).table["combined"]
    np.testing.assert_allclose(hr.combine(steps, issued="step").table["combined"], expected)
    shuffled = steps.with_columns(fold=pl.col("time") % 3)
    np.testing.assert_allclose(hr.combine(shuffled).table["combined"], expected)
