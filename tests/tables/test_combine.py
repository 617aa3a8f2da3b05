import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables.panels import EXPERTS, SHAPES, Shape, answers, dressed, own_experts, revised_releases, steps

import hedgerow as hr
from hedgerow.report.trace import Trace

POINTS = [name for name, shape in SHAPES.items() if shape.kind == "point"]


def slow_mlpoly(table, lag=0, by="series", prior=None, released=None, levels=None):
    """Each row from scratch: find the outcomes that it may use, and weigh the experts by their regrets."""
    rows, weights = table.sort("origin").to_dicts(), np.array([(prior or {}).get(e, 1.0) for e in EXPERTS])
    for row in rows:
        group = [r for r in rows if by == "all" or r[by] == row[by]]
        unknown = min(r["time"] for r in group if r["origin"] >= row["origin"])
        usable = [
            r
            for r in group
            if r["time"] - r["origin"] == row["time"] - row["origin"]
            and r["time"] <= row["origin"] - lag
            and r["time"] < unknown
            and (released is None or released[r["series"], r["time"]] <= row["origin"])
        ]
        past = [2 * (r["combined"] - r["y"]) * (r["combined"] - r["x"]) for r in usable]
        regrets = np.nan_to_num(np.array([np.zeros(4), *past]))
        row["x"] = x = np.array([row[e] for e in EXPERTS], float)
        scores = np.maximum(regrets.sum(0), 0) / ((regrets**2).sum(0) + (regrets**2).max() + 1e-300)
        scores = scores * weights * ~np.isnan(x)
        scores = scores if scores.any() else weights * ~np.isnan(x)
        row["combined"] = float(np.nan_to_num(x) @ (scores / scores.sum()))
    return table.sort("origin").with_columns(combined=pl.Series([row["combined"] for row in rows]))


@pytest.mark.parametrize("name", POINTS)
@pytest.mark.parametrize("seed", range(2))
def test_equals_the_slow_reference(name, seed):
    shape, table = SHAPES[name], steps(SHAPES[name], seed)
    expected = answers(
        dressed(Shape(shape.horizons, monthly=shape.monthly), slow_mlpoly(table, **shape.options))
    )
    found = hr.combine(dressed(shape, table), "mlpoly", **shape.options).table
    assert_frame_equal(answers(found).select(expected.columns), expected, rel_tol=1e-9)


def test_a_time_that_a_later_origin_still_forecasts_is_not_known():
    table = steps(Shape(horizons=(-2, 1)), 0).filter(
        (pl.col("time") > pl.col("origin")) | (pl.col("origin") == 9)
    )
    assert_frame_equal(answers(hr.combine(table, "mlpoly").table), answers(slow_mlpoly(table)))


def test_a_nowcast_holds_back_the_other_groups_of_its_series():
    table = steps(Shape(horizons=(0, 1), series=1), 0)
    grouped = table.with_columns(lead=(pl.col("time") - pl.col("origin")).cast(pl.String))
    assert_frame_equal(answers(hr.combine(grouped, "mlpoly", by="lead").table), answers(slow_mlpoly(table)))


def revisions(table, seed):
    first = table.unique(["series", "time"]).select("series", "time", "y").sort("series", "time")
    first = first.with_columns(as_of=pl.col("time") + np.random.default_rng(seed).integers(0, 4, len(first)))
    return first, pl.concat([first.with_columns(pl.col("y") + 7, pl.col("as_of") + 30), first])


def test_waits_for_each_outcomes_first_release():
    table = steps(Shape(), 1)
    first, both = revisions(table, 1)
    released = {(series, time): as_of for series, time, _, as_of in first.rows()}
    result = hr.combine(table.drop("y"), "mlpoly", outcomes=both)
    assert_frame_equal(answers(result.table), answers(slow_mlpoly(table, released=released)))
    np.testing.assert_allclose(result.main.rows["y"], table["y"] + 7)


@pytest.mark.parametrize(
    ("rule", "name"), [("auto", "intervals"), ("mlpoly", "nowcasts"), ("auto", "quantiles")]
)
def test_each_origin_learns_from_the_latest_values_known_then(rule, name):
    shape = SHAPES[name]
    table, releases = steps(shape, 3), revised_releases(steps(shape, 3), 3)
    found = hr.combine(table.drop("y"), rule, outcomes=releases, **shape.options).table
    for day in table["origin"].unique():
        out = releases.filter(pl.col("as_of") <= day).sort("as_of").group_by("series", "time")
        known = pl.concat(
            [
                out.agg(pl.last("y"), pl.first("as_of")),
                releases.head(1).with_columns(time=pl.lit(-9, pl.Int64)),
            ]
        )
        so_far = table.filter(pl.col("origin") <= day).drop("y")
        expected = hr.combine(so_far, rule, outcomes=known, **shape.options).table
        assert_frame_equal(*(answers(t.filter(origin=day)) for t in (found, expected)), rel_tol=1e-9)


@pytest.mark.parametrize("series", [1, 3])
def test_revisions_day_by_day_equal_a_back_test(series, tmp_path):
    table = steps(Shape(series=series, origins=12), 2)
    first, both = revisions(table, 2)
    days = [
        hr.combine(
            table.filter(origin=day).drop("y"),
            outcomes=first.filter(pl.col("as_of") <= day),
            state=tmp_path / "state.npz",
        ).table
        for day in range(2, 14)
    ]
    assert_frame_equal(
        answers(*days), answers(hr.combine(table.drop("y"), outcomes=both).table), rel_tol=1e-9
    )


@pytest.mark.parametrize("name", SHAPES)
def test_outcomes_that_are_not_yet_known_change_nothing(name):
    shape, table, day = SHAPES[name], steps(SHAPES[name], 4), 8
    other = pl.lit("up") if shape.kind == "class" else pl.col("y") + 3
    changed = table.with_columns(y=pl.when(pl.col("time") > day - shape.delay).then(other).otherwise("y"))
    results = [hr.combine(dressed(shape, t), **shape.options).table for t in (table, changed)]
    early = answers(dressed(shape, table.filter(pl.col("origin") <= day).with_columns(combined=0)))
    keys = early.drop("combined").unique()
    before = [answers(result.join(keys, keys.columns, "semi")) for result in results]
    assert len(before[0]) == len(keys)
    assert_frame_equal(*before, check_exact=True)
    assert not answers(results[0]).equals(answers(results[1]))


def test_the_pool_waits_for_the_series_that_reports_last():
    table = steps(Shape(horizons=(-1, 1), series=4), 5)
    table = table.filter((pl.col("time") > pl.col("origin")) | (pl.col("series") == "s0"))
    is_unknown = (pl.col("series") == "s0") & (pl.col("time") >= 7)
    changed = table.with_columns(y=pl.col("y") + 2 * is_unknown)
    results = [hr.combine(t).table.filter(pl.col("origin") <= 8) for t in (table, changed)]
    assert_frame_equal(*map(answers, results), check_exact=True)
    assert not hr.combine(table).table.equals(hr.combine(table, hr.Auto(pool=False)).table)


@pytest.mark.parametrize("name", ["overlapping", "nowcasts", "all", "classes"])
def test_row_order_and_layout_do_not_matter(name):
    shape, table = SHAPES[name], steps(SHAPES[name], 6)
    expected = answers(hr.combine(table, **shape.options).table)
    for other in (table.sort("series", "origin", "time"), table.reverse(), dressed(Shape(long=True), table)):
        assert_frame_equal(answers(hr.combine(other, **shape.options).table), expected, rel_tol=1e-9)


@pytest.mark.parametrize("kind", ["to_pandas", "to_arrow"])
def test_returns_the_kind_of_table_that_it_was_given(kind):
    table = steps(Shape(), 7)
    given = getattr(table, kind)()
    result = hr.combine(given)
    for found in (result.table, result.weights, result.scores, result.current_weights, result.discounted):
        assert type(found) is type(given)
    assert_frame_equal(pl.DataFrame(result.table), hr.combine(table).table)


def test_threads_do_not_change_the_result():
    rng, rows = np.random.default_rng(0), 60_000
    y = rng.normal(size=rows)
    table = pl.DataFrame({"series": np.arange(rows) % 50, "time": np.arange(rows) // 50, "y": y})
    table = table.with_columns(**{name: y + rng.normal(size=rows) for name in EXPERTS})
    assert hr.combine(table, threads=1).table.equals(hr.combine(table, threads=2).table)


@pytest.mark.parametrize("name", ["overlapping", "long", "all", "quantiles", "classes"])
def test_weights_and_correction_add_up_to_the_forecast(name):
    shape, table = SHAPES[name], steps(SHAPES[name], 8)
    result = hr.combine(dressed(shape, table), **shape.options)
    weights, keys = result.weights, answers(result.table).drop("combined").columns
    if "expert" not in weights.columns:
        weights = weights.unpivot(
            EXPERTS, index=[*keys, "correction"], variable_name="expert", value_name="weight"
        )
    sums = weights.join(dressed(Shape(long=True), table), [*keys, "expert"]).group_by(keys)
    sums = sums.agg(
        pl.col("weight").sum(), combined=pl.col("weight").dot("forecast") + pl.col("correction").first()
    )
    np.testing.assert_allclose(sums["weight"], 1)
    assert_frame_equal(answers(sums), answers(result.table), rel_tol=1e-9)


def test_scores_are_those_of_the_table():
    result = hr.combine(steps(Shape(), 9))
    table = result.table.with_columns(
        mean=pl.mean_horizontal(EXPERTS), median=pl.concat_list(EXPERTS).list.median()
    )
    for name, score in result.scores.select("name", "score").rows():
        assert score == pytest.approx(((table[name] - table["y"]) ** 2).mean() ** 0.5)


def test_an_outcome_in_one_row_serves_every_forecast_of_its_time():
    table = steps(Shape(), 10)
    once = table.with_columns(y=pl.when(pl.struct("series", "time").is_first_distinct()).then("y"))
    apart = pl.concat(
        [table.drop("y"), table.unique(["series", "time"]).select("series", "time", "y")], how="diagonal"
    )
    for other in (once, apart):
        result = hr.combine(other)
        assert_frame_equal(answers(result.table), answers(hr.combine(table).table))
        assert result.scores["score"][0] == pytest.approx(hr.combine(table).scores["score"][0])


def test_series_with_experts_of_their_own_stay_sparse():
    table = own_experts(2000, 6)
    result = hr.combine(table, "mlpoly")
    assert result.main.combination.current.shape == (2000, 3)
    assert_frame_equal(result.table.filter(series=77), hr.combine(table.filter(series=77), "mlpoly").table)
    assert result.current_weights.filter(series=77).select("expert", "weight").row(0)[0] == "77-0"
    assert Trace.of(result.main, 77).experts == ["77-0", "77-1", "77-2"]


@pytest.mark.parametrize(("joining", "widest"), [(0, 3), (3, 30)])
def test_a_sparse_state_stays_narrow_and_equals_a_back_test(joining, widest, tmp_path):
    table, state, days = own_experts(200, 6, joining), tmp_path / "state.npz", []
    for time in range(6):
        today = table.filter(time=time)
        days.append(hr.combine(today.drop("y"), "mlpoly", state=state))
        hr.combine(today.select("series", "time", "y").unique(), state=state)
    assert days[-1].main.combination.current.shape == (200, widest)
    assert_frame_equal(answers(*(day.table for day in days)), answers(hr.combine(table, "mlpoly").table))


@pytest.mark.parametrize("by", ["series", "all", "region"])
def test_duplicates_are_refused(by):
    table = steps(SHAPES["region"], 0)
    twice = pl.concat([table, table[3].with_columns(region=pl.lit("north"))])
    with pytest.raises(hr.InputError, match=rf"row {len(table)} .* duplicate of row 3 "):
        hr.combine(twice, by=by)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lag": -1}, "lag must be"),
        ({"levels": [0.9]}, "in percent"),
        ({"by": 3}, "by must be"),
        ({"by": "nowhere"}, "no column 'nowhere'"),
        ({"prior": {"z": 1}}, "prior names 'z'"),
        ({"prior": [1, 2]}, "prior maps"),
        ({"rule": ""}, "unknown rule"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.combine(steps(Shape(), 0), **options)


def test_weights_that_are_left_until_asked_for_are_the_same(monkeypatch):
    eager = hr.combine(hr.demo_table(), levels=[80])
    monkeypatch.setattr("hedgerow.backtest._DEFERRED_CELLS", 0)
    deferred = hr.combine(hr.demo_table(), levels=[80])
    assert deferred.main.combination.weights is None
    assert deferred.weights.equals(eager.weights)
    assert deferred.table.equals(eager.table)


def test_a_row_without_forecasts_does_not_let_nowcasts_look_ahead():
    rows = {"origin": [1, 2, 2, 3], "time": [1, 1, 2, 3], "y": 10.0}
    table = pl.DataFrame(rows | {"a": [10.0, 10.0, 10.0, None], "b": [14.0, 14.0, 14.0, None]})
    late = pl.DataFrame({"origin": 3, "time": 1, "y": 10.0, "a": 10.0, "b": 14.0}, schema=table.schema)
    assert hr.combine(pl.concat([table, late]), "mlpoly").table["combined"][2] == 12
