"""Scores beside other libraries', and what `scale` and `weight` do to learning."""

import json

import numpy as np
import polars as pl
import pytest
from tables.panels import EXPERTS, SHAPES, Shape, steps

import hedgerow as hr
from hedgerow.cli import main

RULES = ["auto", "hedge", "adahedge", "tunedhedge", "fixedshare", "mlpoly", "mlewa", "mlprod", "boa", "ogd"]
RULES += ["ridge", "ftl"]


def combined(table, *args, **options):
    return hr.combine(table, *args, **options).table["combined"].to_numpy()


def test_point_scores_are_those_of_utilsforecast():
    theirs = pytest.importorskip("utilsforecast.losses")
    rng, ids = np.random.default_rng(0), np.repeat([0, 1, 2], 30)
    y = (20 + rng.normal(size=90)) * 10.0**ids
    whole = pl.DataFrame({"unique_id": ids, "ds": np.tile(np.arange(30), 3), "y": y})
    past, table = whole.filter(pl.col("ds") < 10), whole.filter(pl.col("ds") >= 10)
    table = table.with_columns(
        a=pl.col("y") * rng.normal(1, 0.1, 60), b=pl.col("y") * rng.normal(1.1, 0.1, 60)
    )
    step = pl.col("y").diff(2)
    naive = past.group_by("unique_id").agg(absolute=step.abs().mean(), square=(step**2).mean().sqrt())
    for loss, metric, function in (("absolute", "MASE", theirs.mase), ("square", "RMSSE", theirs.rmsse)):
        scaled = table.join(naive.select("unique_id", size=loss), "unique_id")
        result = hr.combine(scaled, loss=loss, scale="size")
        out, ours = result.table, result.scores_by("series")
        expected = function(out, ["combined"], 2, past).sort("unique_id")["combined"].to_numpy()
        assert result.summary.metric == metric
        assert ours["score"].to_numpy() == pytest.approx(expected)
        pooled = expected.mean() if loss == "absolute" else np.sqrt((expected**2).mean())
        assert result.summary.scores["combined"] == pytest.approx(pooled)
        for name, measure in (("bias", theirs.bias), ("wape", theirs.nd)):
            assert ours[name].to_list() == pytest.approx(
                measure(out, ["combined"]).sort("unique_id")["combined"]
            )
            overall = measure(out.with_columns(unique_id=0), ["combined", "a", "b"]).row(0)[1:]
            assert result.scores[name].gather([0, 3, 4]).to_list() == pytest.approx(overall)


def test_quantile_scores_are_those_of_scoringrules():
    theirs = pytest.importorskip("scoringrules")
    result = hr.combine(steps(Shape(kind="quantile"), 0))
    wide = result.table.pivot("quantile", index=["series", "origin", "time", "y"], values="combined")
    y, low, middle, high = wide.select("y", "0.1", "0.5", "0.9").to_numpy().T
    wis = (0.5 * abs(y - middle) + 0.1 * theirs.interval_score(y, low, high, 0.2)) / 1.5
    assert wis == pytest.approx(theirs.crps_quantile(y, np.c_[low, middle, high], np.array([0.1, 0.5, 0.9])))
    rows = wide.with_columns(horizon=pl.col("time") - pl.col("origin"), wis=wis, bias=middle - y)
    rows = rows.with_columns(pl.Series("coverage-80", (low <= y) & (y <= high)))
    names = ["wis", "bias", "coverage-80"]
    assert result.scores.select(names).row(0) == pytest.approx(rows.select(names).mean().row(0))
    for by in ("horizon", "series"):
        expected = rows.group_by(by).agg(pl.col(names).mean()).sort(by).select(names)
        assert result.scores_by(by).select(names).to_numpy() == pytest.approx(expected.to_numpy())
    assert f"WIS {wis.mean():.4g}" in str(result)


@pytest.mark.parametrize("by", ["series", "all"])
def test_weighted_scores(by):
    table = steps(Shape(), 0).with_columns(price=pl.col("time") % 3)
    result = hr.combine(table, "mlpoly", weight="price", by=by)
    rows = result.table.with_columns(
        mean=pl.mean_horizontal(EXPERTS), horizon=pl.col("time") - pl.col("origin")
    )

    def measures(name):
        error, price = pl.col(name) - pl.col("y"), pl.when(pl.col(name).is_not_null()).then("price")
        return {
            "rows": (price > 0).sum(),
            "score": ((price * error**2).sum() / price.sum()).sqrt(),
            "bias": (price * error).sum() / price.sum(),
            "wape": (price * error.abs()).sum() / (price * pl.col("y").abs()).sum(),
        }

    for name in ("combined", "mean", "d"):
        found = result.scores.filter(name=name).select(*measures(name))
        assert found.row(0) == pytest.approx(rows.select(**measures(name)).row(0))
    for key in ("horizon", "series"):
        expected = rows.group_by(key).agg(**measures("combined")).sort(key).drop(key)
        assert result.scores_by(key).select(expected.columns).to_numpy() == pytest.approx(expected.to_numpy())
    with pytest.raises(hr.InputError, match="by 'horizon' or by 'series'"):
        result.scores_by("region")


@pytest.mark.parametrize("rule", RULES[1:])
@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_a_scale_is_the_same_as_dividing_the_table(rule, loss):
    table = steps(Shape(origins=20), 0).with_columns(size=2.0 ** (pl.col("time") % 5))
    divided = table.with_columns(pl.col("y", *EXPERTS) / pl.col("size")).drop("size")
    expected = combined(divided, rule, loss) * table["size"].to_numpy()
    assert combined(table, rule, loss, scale="size") == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("role", ["weight", "scale"])
def test_every_rule_follows_the_expert_who_is_right_where_it_counts(rule, role):
    rng, counts = np.random.default_rng(0), np.arange(600) % 3 == 0
    y = rng.normal(20, 1, 600)
    a, b = (y + rng.normal(size=600) * np.where(is_right, 0.1, 2) for is_right in (counts, ~counts))
    table = pl.DataFrame({"y": y, "a": a, "b": b})
    column = np.where(counts, 1.0, 0.01 if role == "weight" else 10.0)
    plain = hr.combine(table, rule).summary.weights
    told = hr.combine(table.with_columns(column=column), rule, **{role: "column"}).summary.weights
    assert told["a"] > 0.7 > 0.5 > plain.get("a", 0)


@pytest.mark.parametrize(("rule", "name"), [*((rule, "overlapping") for rule in RULES), ("auto", "classes")])
def test_the_unit_of_the_weights_does_not_matter(rule, name):
    table = steps(SHAPES[name], 0)
    for unit in (2.0**-10, 2.0**10):
        found = combined(table.with_columns(price=unit), rule, weight="price")
        assert found == pytest.approx(combined(table, rule), rel=1e-6)


@pytest.mark.parametrize("rule", ["auto", "mlpoly", "ridge"])
def test_a_row_of_weight_0_teaches_nothing(rule):
    table = steps(Shape(), 0).with_columns(price=(pl.col("time") % 3).sign())
    unknown = table.with_columns(pl.when(price=1).then("y")).drop("price")
    assert combined(table, rule, weight="price") == pytest.approx(combined(unknown, rule))


def test_a_later_table_needs_weights_only_for_its_outcomes():
    table, is_early = steps(Shape(), 0), pl.col("origin") < 11
    result = hr.combine(table.filter(is_early).with_columns(price=2.0), weight="price")
    assert result.apply(table.filter(~is_early, pl.col("time") > 13).drop("y")).table["combined"].count() > 0
    with pytest.raises(hr.InputError, match="has an outcome but no weight"):
        result.apply(table.filter(~is_early))


def test_scales_that_cannot_be_used():
    table = steps(Shape(), 0)
    with pytest.raises(hr.InputError, match=r"a scale divides errors under .* not Percentage"):
        hr.combine(table.with_columns(size=1.0), loss="percentage", scale="size")
    with pytest.raises(hr.InputError, match="has a scale outside"):
        hr.combine(table.with_columns(size=1e-200), scale="size")


def test_the_commands_take_them(tmp_path, capsys):
    table = steps(Shape(), 0).with_columns(size=1.0 + pl.col("time"), price=pl.col("time") % 3)
    table.write_csv(path := tmp_path / "table.csv")
    options = [str(path), "--scale", "size", "--weight", "price", "--loss", "absolute", "--json"]
    assert main(["combine", *options]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["metric"], len(summary["by_horizon"]), len(summary["by_series"])) == (
        "weighted MASE",
        3,
        3,
    )
    assert main(["compare", *options, "--rule", "auto"]) == 0
    scores = {row["name"]: row["score"] for row in json.loads(capsys.readouterr().out)["ranking"]}
    assert scores["Auto"] == pytest.approx(summary["scores"]["combined"])
    assert scores["best convex mixture"] <= scores["best expert"] * (1 + 1e-6)
