import numpy as np
import polars as pl
import pytest
from tables.panels import EXPERTS, SHAPES, Shape, steps

import hedgerow as hr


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
    assert hr.compare(steps(Shape(origins=150), 0), hr.AdaHedge()).verdict.startswith("Combining helped")


def test_only_a_rule_that_was_picked_afterwards_is_penalised_for_the_others():
    table, rules = hr.demo_table(), [hr.MLPoly(forget=share / 1000) for share in range(40)]
    assert hr.compare(table, ["auto", *rules]).evidence == hr.combine(table).summary.evidence
    picked = hr.compare(table.head(100), rules)
    assert picked.table.filter(name=picked.rule)["conclusion"].item() == "helped" != picked.conclusion


def test_says_when_it_does_not():
    noise = np.random.default_rng(0).normal(size=(300, 4))
    table = pl.DataFrame(noise, EXPERTS).with_columns(y=0.0)
    assert hr.compare(table, "ftl").verdict.startswith("Combining hurt")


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
