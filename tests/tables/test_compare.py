import numpy as np
import polars as pl
import pytest
from tables.panels import EXPERTS, SHAPES, Shape, steps

import hedgerow as hr
from hedgerow.results.significance import diebold_mariano


@pytest.mark.parametrize(("times", "horizon"), [(30, 1), (40, 4), (100, 12), (400, 48)])
def test_the_test_keeps_its_size_when_horizons_overlap(times, horizon):
    shocks = np.random.default_rng(times + horizon).normal(size=(4000, 2, times + horizon)).cumsum(axis=2)
    errors = shocks[..., horizon:] - shocks[..., :-horizon]
    for differences in (errors[:, 0] ** 2 - errors[:, 1] ** 2, errors[:, 0]):
        rejected = np.mean([diebold_mariano(d, horizon) < 0.05 for d in differences])
        assert 0.03 < rejected < 0.07


def test_the_test_finds_a_real_difference_and_abstains_on_little_data():
    differences = np.random.default_rng(0).normal(0.5, size=200)
    assert diebold_mariano(differences, 4) < 0.001
    assert diebold_mariano(differences[:7], 1) is None
    assert diebold_mariano(np.zeros(50), 1) == 1


@pytest.mark.parametrize("name", ["all", "quantiles", "classes", "brier"])
def test_scores_are_those_of_combine(name):
    shape, table = SHAPES[name], steps(SHAPES[name], 0)
    scores = dict(
        hr.compare(table, ["auto", hr.MLPoly()], **shape.options).table.select("name", "score").rows()
    )
    expected = hr.combine(table, **shape.options).summary.scores
    assert [scores["Auto"], scores["mean"], scores["median"]] == pytest.approx(list(expected.values())[:3])
    assert list(scores.values()) == sorted(scores.values())
    assert scores["best convex mixture"] <= scores["best expert"] * (1 + 1e-6)
    assert scores["best with 3 changes"] <= scores["best expert"]


def test_says_when_combining_helps():
    assert hr.compare(steps(Shape(origins=150), 0), hr.MLPoly()).verdict.startswith("Combining helps")


def test_the_default_is_not_penalised_for_the_other_rules_tried():
    rules = ["auto", *(hr.MLPoly(forget=share / 100) for share in range(20))]
    assert hr.compare(hr.demo_table(), rules).verdict.startswith("Combining helps")
    assert hr.compare(hr.demo_table(), rules[1:]).verdict.startswith("Combining does not clearly help")


def test_says_when_it_does_not():
    noise = np.random.default_rng(0).normal(size=(300, 4))
    table = pl.DataFrame(noise, EXPERTS).with_columns(y=0.0)
    assert hr.compare(table, "mlpoly").verdict.startswith("Combining does not")


def test_copies_of_a_series_are_no_more_evidence():
    table = steps(Shape(series=1, origins=40), 0)
    copies = pl.concat([table.with_columns(series=copy) for copy in range(10)])
    one, many = (hr.compare(t, "mlpoly").table.filter(kind="rule")["p_value"].item() for t in (table, copies))
    assert many == pytest.approx(one)


def test_needs_outcomes():
    with pytest.raises(hr.InputError, match="nothing to compare"):
        hr.compare(steps(Shape(), 0).with_columns(y=None))


def test_it_says_what_it_assumes_without_origins():
    assert "no origin column" in str(hr.compare(hr.demo_table().drop("origin"), "mlpoly"))
    assert "no origin column" not in str(hr.compare(hr.demo_table(), "mlpoly"))
