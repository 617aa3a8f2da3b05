import json
import pickle
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from tables.panels import EXPERTS, SHAPES, Shape, dressed, steps

import hedgerow as hr
from hedgerow.results.findings import Findings
from hedgerow.results.significance import p_value, relative_t_statistic, t_statistic
from hedgerow.results.verdict import Verdict


def panel(series, windows, noise, seed=0, horizons=4):
    """Windows that do not overlap, series of very different sizes, and models with this much noise."""
    rng = np.random.default_rng(seed)
    ids, window, horizon = np.mgrid[:series, :windows, :horizons].reshape(3, -1)
    size, origin = rng.lognormal(0, 3, series)[ids], window * horizons
    models = {
        name: size * rng.normal(20, spread, len(ids)) for name, spread in zip(EXPERTS, noise, strict=True)
    }
    y = size * rng.normal(20, 0.5, len(ids))
    return pl.DataFrame({"series": ids, "origin": origin, "time": origin + horizon + 1, "y": y, **models})


def verdict(table, rule="mlpoly", **options):
    return hr.combine(table, rule, **options).summary.evidence


def numbers(found):
    return [found.rows, found.series, *(x for one in found.against.values() for x in asdict(one).values())]


@pytest.mark.parametrize(("times", "horizon"), [(30, 1), (40, 4), (100, 12), (400, 48)])
def test_the_test_keeps_its_size_when_horizons_overlap(times, horizon):
    shocks = np.random.default_rng(times + horizon).normal(size=(4000, 2, times + horizon)).cumsum(axis=2)
    errors = shocks[..., horizon:] - shocks[..., :-horizon]
    for differences in (errors[:, 0] ** 2 - errors[:, 1] ** 2, errors[:, 0]):
        rejected = np.mean([p_value(*t_statistic(d, horizon)) < 0.05 for d in differences])
        assert 0.03 < rejected < 0.07


def test_hard_stretches_neither_fool_the_test_nor_hide_a_steady_gain():
    level, sizes = np.where(np.arange(400) // 40 == 6, 100.0, 1.0), np.ones(400)
    losses = level * np.random.default_rng(0).chisquare(1, (1000, 2, 400))
    false, found = (
        np.mean([p_value(*relative_t_statistic(share * a, b, sizes, 1, 400)) < 0.05 for a, b in losses])
        for share in (1.0, 0.5)
    )
    assert false < 0.06
    assert found > 0.9


def test_few_windows_get_students_test():
    for count in range(2, 10):
        differences = np.random.default_rng(count).normal(0.5, size=count)
        assert p_value(*t_statistic(differences, 1)) == pytest.approx(
            stats.ttest_1samp(differences, 0).pvalue
        )
    assert p_value(2.3, 41) == pytest.approx(2 * stats.t.sf(2.3, 41))
    assert p_value(*t_statistic(np.zeros(50), 1)) == 1
    assert t_statistic(np.ones(6), 4)[1] == 0


def test_a_few_crowded_origins_count_as_few():
    sizes = np.array([1000.0, 1000.0, *[1.0] * 50])
    assert t_statistic(np.random.default_rng(0).normal(size=52) * sizes, 1, sizes)[1] == 1


@pytest.mark.parametrize(
    ("series", "windows", "noise", "rule", "conclusion"),
    [
        (100, 3, (0.3, 4, 4, 4), "auto", "helped"),
        (1, 100, (0.3, 4, 4, 4), "mlpoly", "helped"),
        (100, 5, (1, 1, 1, 1), "ftl", "hurt"),
        (20, 30, (1, 1, 1, 1), "mean", "no clear difference"),
        (20, 30, (1, 1, 1, 50), "median", "no clear difference"),
        (100, 2, (0.3, 4, 4, 4), "ftl", "too little to tell"),
        (100, 1, (0.3, 4, 4, 4), "ftl", "too little to tell"),
        (1, 6, (0.3, 4, 4, 4), "ftl", "too little to tell"),
    ],
)
def test_each_conclusion(series, windows, noise, rule, conclusion):
    table = panel(series, windows, noise)
    summary, comparison = hr.combine(table, rule).summary, hr.compare(table, rule, switches=0)
    assert json.loads(json.dumps(summary.to_dict()))["conclusion"] == conclusion
    assert comparison.to_dict()["conclusion"] == conclusion
    assert conclusion in summary.verdict.lower().split(":")[0]
    assert numbers(comparison.evidence) == pytest.approx(numbers(summary.evidence))


def test_equal_models_are_seldom_said_to_help():
    found = [verdict(panel(10, 6, (1, 1, 1, 1), seed), "hedge(rate=1e-9)").conclusion for seed in range(30)]
    assert set(found) == {"no clear difference"}


def test_it_is_free_of_the_series_scales():
    table = steps(Shape(origins=40), 0)
    stretched = table.with_columns(pl.col("y", *EXPERTS) * pl.when(series="s1").then(1e6).otherwise(1e-3))
    assert numbers(verdict(stretched)) == pytest.approx(numbers(verdict(table)), rel=1e-6)


@pytest.mark.parametrize("name", ["overlapping", "lag", "no origins", "nowcasts", "all"])
def test_the_sentence_is_true_of_the_table(name):
    shape = SHAPES[name]
    wide = steps(shape, 1)
    result = hr.combine(dressed(shape, wide), "mlpoly", **shape.options)
    first = pl.col("time").min() if name == "all" else pl.col("time").min().over("series")
    rows = wide.with_columns(result.table["combined"]).filter(pl.col("origin") - shape.delay >= first)
    rows = rows.with_columns(mean=pl.mean_horizontal(EXPERTS), median=pl.concat_list(EXPERTS).list.median())
    losses = rows.select("series", (pl.col("combined", "mean", "median") - pl.col("y")) ** 2)
    unit = pl.mean_horizontal("combined", "mean", "median").mean().over("series")
    ours, *theirs = losses.select((pl.exclude("series") / unit).mean().sqrt()).row(0)
    found = result.summary.evidence
    assert (found.rows, found.early_rows) == (len(rows), len(wide) - len(rows))
    for baseline, score in zip(("mean", "median"), theirs, strict=True):
        assert found.against[baseline].change == pytest.approx(ours / score - 1)
        assert f"{abs(ours / score - 1):.1%} {'below' if ours < score else 'above'}" in result.summary.verdict
        sums = losses.group_by("series").sum()
        assert found.against[baseline].wins == (sums["combined"] < sums[baseline]).sum()


def test_a_later_table_is_judged_from_its_first_row():
    table = panel(5, 12, (0.3, 4, 4, 4))
    earlier = hr.combine(table.filter(pl.col("origin") < 8), "mlpoly")
    later = earlier.apply(table.filter(pl.col("origin") >= 8)).summary.evidence
    assert (later.rows, later.early_rows, later.conclusion) == (200, 0, "helped")


def test_perfect_forecasts_and_missing_outcomes():
    table = panel(3, 12, (1, 1, 1, 1))
    exact = table.with_columns(pl.col("y").round().alias(name) for name in ["y", *EXPERTS])
    assert verdict(exact).conclusion == "no clear difference"
    summary = hr.combine(table.with_columns(y=None), "mlpoly").summary
    assert (summary.conclusion, summary.verdict[-17:]) == ("too little to tell", "nothing to score.")
    assert summary.to_dict()["by_series"] == []


@pytest.mark.parametrize("table", [panel(4, 3000, (1, 1, 1, 2), horizons=1), steps(SHAPES["quantiles"], 0)])
def test_the_findings_of_pieces_add_up_and_stay_small(table):
    table = table.filter(pl.col("origin") >= 2 * pl.col("series").rank("dense") ** 2 - 10)
    whole = hr.combine(table, "mlpoly").main.findings
    pieces = [hr.combine(piece, "mlpoly").main.findings for piece in table.partition_by("series")]
    merged = Findings.merged([Findings.merged(pieces[:2]), *pieces[2:]])
    ours, expected = (Verdict.of(one.evidence, one.recipe.loss) for one in (merged, whole))
    assert numbers(ours) == pytest.approx(numbers(expected))
    assert_frame_equal(merged.scores, whole.scores)
    for by in ("horizon", "series"):
        assert_frame_equal(merged.scores_by(by), whole.scores_by(by))
    assert len(pickle.dumps(whole)) < 100_000


def test_experts_are_set_beside_the_combination_on_shared_rows():
    table, time = panel(1, 100, (1, 1.5, 0.01, 3), horizons=1), pl.col("time")
    hard = table.with_columns(y=pl.col("y") * (1 + 0.3 * (time > 60)), b=pl.when(time <= 60).then("b"))
    summary = hr.combine(hard.with_columns(c=pl.when(time > 95).then("y")), "mean").summary
    scores = {name: ((hard[name] - hard["y"]) ** 2).mean() for name in "ab"}
    assert scores["b"] < scores["a"]  # only because it missed the hard rows
    assert summary.best_expert["name"] == "a"
    assert summary.beaten_by == 2  # a, and c on its five rows
    assert "did better than combined on the rows that they share" in str(summary)
