"""Hubs from end to end: their configuration, their target data, and the types cdf and sample."""

import pickle
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables.hubs import MODELS, THRESHOLDS, WEEKS, configuration, forecasts, make, observations, put, truth

import hedgerow as hr
from hedgerow.panel import read
from hedgerow.panel.hubverse.mixture import mixture_weights


def as_one_table(types, change=lambda frame, model: frame):
    return pl.concat(
        change(forecasts(week, bias, types), model).with_columns(model_id=pl.lit(model))
        for week in range(8)
        for model, bias in MODELS.items()
    )


@pytest.mark.parametrize("source", ["configured", "unconfigured", "table"])
@pytest.mark.parametrize("dropped", [[], ["horizon"], ["target_date"]])
def test_the_round_is_the_origin_whatever_its_name(tmp_path, source, dropped):
    def renamed(frame, model):
        return frame.drop(dropped).rename({"nowcast_date": "origin_date"})

    hub = make(tmp_path, change=lambda frame, model: frame.drop(dropped))
    if source == "unconfigured":
        shutil.rmtree(hub / "hub-config")
    table = as_one_table(["quantile"]).drop(dropped) if source == "table" else hub
    result = hr.combine(table, outcomes=observations())
    usual = hr.combine(as_one_table(["quantile"], renamed), outcomes=observations())
    assert result.summary.roles["origin"] == ["nowcast_date"]
    np.testing.assert_allclose(result.table["value"].sort(), usual.table["value"].sort())
    later = observations().with_columns(pl.col("observation") + 50 * (pl.col("target_date") > WEEKS[4]))
    moved = hr.combine(table, outcomes=later).table["value"] != result.table["value"]
    assert str(result.table.filter(moved)["nowcast_date"].min()) == WEEKS[5]


@pytest.mark.parametrize("is_dated", [True, False])
def test_rounds_that_only_files_name(tmp_path, is_dated):
    config, names = configuration(["quantile"]), WEEKS if is_dated else [f"round_{n}" for n in range(4)]
    tasks = config["rounds"][0]["model_tasks"]
    del tasks[0]["task_ids"]["nowcast_date"], tasks[0]["task_ids"]["horizon"]
    config["rounds"] = [{"round_id": n, "round_id_from_variable": False, "model_tasks": tasks} for n in names]
    put(tmp_path / "hub-config/tasks.json", config)
    for week in range(4):
        frame = forecasts(week, 0, ["quantile"]).drop("nowcast_date", "horizon")
        put(tmp_path / f"model-output/a-b/{names[week]}-a-b.csv", frame)
    result = hr.combine(tmp_path, outcomes=observations())
    assert sorted(result.main.rows["origin"].dt.date().cast(pl.String).unique()) == WEEKS[:4]
    submission = hr.submit(tmp_path, "our-own", outcomes=observations())
    assert submission.path.name == f"{names[3]}-our-own.csv"
    assert sorted(submission.table["target_date"].cast(pl.String).unique()) == WEEKS[4:6]


def test_each_target_counts_horizons_in_its_own_unit(tmp_path):
    config = configuration(["quantile", "pmf"])
    config["rounds"][0]["model_tasks"][1]["target_metadata"][0]["time_unit"] = "day"
    make(tmp_path, ["quantile", "pmf"], 2, lambda frame, model: frame.drop("target_date"))
    put(tmp_path / "hub-config/tasks.json", config)
    horizons = {name: set(part.rows["horizon"]) for name, part in hr.combine(tmp_path).parts.items()}
    assert horizons == {"quantile": {7, 14}, "classes": {1, 2}}


def test_the_declared_folder_and_date_column(tmp_path):
    expected = hr.combine(make(tmp_path / "usual")).table["value"]
    hub = make(tmp_path / "hub", change=lambda frame, model: frame.rename({"target_date": "week"}))
    (hub / "model-output").rename(hub / "forecasts")
    with pytest.raises(hr.InputError, match="has no folder model-output"):
        hr.combine(hub)
    put(hub / "hub-config/admin.json", {"model_output_dir": "forecasts"})
    config = hub / "hub-config/tasks.json"
    put(config, config.read_text().replace("target_date", "week"))
    put(hub / "hub-config/target-data.json", {"date_col": "week"})
    series = observations().rename({"target_date": "week"}).with_columns(loaded=pl.lit(WEEKS[-1]))
    put(hub / "target-data/time-series.csv", series)
    assert all(hr.combine(path).table["value"].equals(expected) for path in (hub, hub / "forecasts"))


@pytest.mark.parametrize("text", ["{", '{"rounds": [{}]}', "[]"])
def test_a_damaged_configuration_is_refused(tmp_path, text):
    put(make(tmp_path, rounds=1) / "hub-config/tasks.json", text)
    with pytest.raises(hr.InputError, match=r"tasks\.json does not follow the hubverse schema"):
        hr.combine(tmp_path)


def test_as_of_in_oracle_output_is_no_release_date(tmp_path):
    expected = hr.combine(make(tmp_path)).table
    (tmp_path / "target-data/time-series.csv").unlink()
    oracle = observations().rename({"observation": "oracle_value"}).with_columns(as_of=pl.lit("2030-01-01"))
    stale = oracle.with_columns(pl.col("oracle_value") + 9, as_of=pl.lit("2029-01-01"))
    put(tmp_path / "target-data/oracle-output.csv", pl.concat([oracle, stale]))
    assert_frame_equal(hr.combine(tmp_path).table, expected)
    assert not hr.combine(tmp_path, as_of="as_of").table.equals(expected)


@pytest.mark.parametrize("is_versioned", [True, False])
def test_a_target_in_oracle_output_alone_is_learned(tmp_path, is_versioned):
    deaths = pl.lit("deaths").alias("target")
    make(tmp_path, change=lambda frame, model: pl.concat([frame, frame.with_columns(deaths)]))
    both = pl.concat([observations(), observations().with_columns(deaths)])
    put(tmp_path / "target-data/oracle-output.csv", both.rename({"observation": "oracle_value"}))
    series = observations().filter(pl.col("target_date") < WEEKS[5]).with_columns(pl.col("observation") + 1)
    put(
        tmp_path / "target-data/time-series.csv",
        series.with_columns(as_of="target_date") if is_versioned else series,
    )
    result = hr.combine(tmp_path)
    rows = result.main.rows.filter(quantile=0.5, horizon=1).sort("time")
    y = [truth("US", week) for week in range(1, 9)]
    assert rows.filter(series="US / deaths")["y"].to_list() == y
    assert rows.filter(series="US / cases")["y"].to_list() == [x + 1 for x in y[:4]] + (
        [None] * 4 if is_versioned else y[4:]
    )
    assert abs(rows.filter(series="US / deaths")["combined"][-1] - y[-1]) < 4


def test_the_summary_says_why_nothing_is_learned(tmp_path):
    expected = hr.combine(make(tmp_path)).table
    late = observations().with_columns(as_of=pl.lit("2030-01-01"))
    assert "released after the last round" in hr.combine(tmp_path, outcomes=late).summary.notes[0]
    assert_frame_equal(hr.combine(tmp_path, outcomes=late, ignore="as_of").table, expected)
    make(
        tmp_path, change=lambda frame, model: pl.concat([frame, frame.with_columns(target=pl.lit("deaths"))])
    )
    assert "No outcome matches the quantile forecasts of 'deaths'." in hr.combine(tmp_path).summary.notes


def test_oracle_output_by_round_and_horizon(tmp_path):
    expected = hr.combine(make(tmp_path, change=lambda frame, model: frame.drop("target_date"))).table
    rows = pl.concat(forecasts(week, 0, ["quantile"]) for week in range(8)).filter(output_type_id="0.5")
    put(tmp_path / "oracle.csv", rows.drop("target_date").rename({"value": "oracle_value"}))
    assert_frame_equal(hr.combine(tmp_path, outcomes=tmp_path / "oracle.csv").table, expected)


def test_outcomes_that_differ_by_round_wait_for_their_release(tmp_path):
    rows = pl.concat(forecasts(week, 0, ["mean"]) for week in range(8))
    series = rows.select(
        "nowcast_date", "location", "target_date", observation=pl.col("value") + pl.col("horizon")
    )
    result = hr.combine(
        make(tmp_path, ["mean"]), "mlpoly", outcomes=series.with_columns(as_of=pl.lit("2030-01-01"))
    )
    assert result.main.rows["y"].null_count() == 0
    assert_frame_equal(result.table, hr.combine(tmp_path, "mean").table)


def test_an_outcome_file_names_its_own_columns(tmp_path):
    expected = hr.combine(make(tmp_path)).table
    own = observations().select(fips="location", week="target_date", count="observation", out="target_date")
    names = {"outcome": "count", "time": "week", "series": "fips", "as_of": "out"}
    path = put(tmp_path / "own.csv", own)
    assert_frame_equal(hr.combine(tmp_path, outcomes=path, **names).table, expected)
    for role in names:
        with pytest.raises(hr.InputError, match="no column 'typo'"):
            hr.combine(tmp_path, outcomes=path, **names | {role: "typo"})
    with pytest.raises(hr.InputError, match=r"no column 'location'.*--series"):
        hr.combine(tmp_path, outcomes=path, **names | {"series": None})


@pytest.mark.parametrize("is_folder", [True, False])
def test_experts_and_ignore_take_patterns(tmp_path, is_folder):
    def noted(frame, model):
        return frame.with_columns(note=pl.lit(model))

    table = make(tmp_path, rounds=2, change=noted) if is_folder else as_one_table(["quantile"], noted)
    if is_folder:
        put(tmp_path / "model-output/c-higher/2024-01-06-c-higher.csv", "damaged")

    def experts(**names):
        roles = hr.combine(table, outcomes=observations(), **names).summary.roles
        assert (roles["series"], roles["ignored"]) == (["location", "target"], ["note"])
        return roles["experts"]

    assert experts(ignore=["*-high*", "no?e"]) == ["a-good"]
    assert experts(experts="*-high*", ignore=["c-higher", "note"]) == ["b-high"]
    for names in ({"experts": ["a-good", "z*"]}, {"ignore": ["c-higher", "z*"]}):
        with pytest.raises(hr.InputError, match=r"'z\*' in .* matches nothing"):
            experts(**names)
    with pytest.raises(hr.InputError, match="leaves no model"):
        experts(ignore="*-*")


def test_the_quantiles_0_and_1(tmp_path):
    ends = pl.col("output_type_id").replace({"0.1": "0", "0.9": "1"})
    make(tmp_path, change=lambda frame, model: frame.with_columns(ends))
    table = hr.combine(tmp_path).table
    assert table["output_type_id"].head(3).to_list() == [0, 0.5, 1]
    assert (np.diff(table["value"].to_numpy().reshape(-1, 3)) >= 0).all()


def test_a_repeated_forecast_is_named_in_both_files(tmp_path):
    folder = make(tmp_path, rounds=1) / "model-output/b-high"
    forecasts(0, 9, ["quantile"]).tail(1).write_parquet(folder / "2024-01-06-b-high.parquet")
    with pytest.raises(hr.InputError, match=r"'b-high' has two .* line 13 of \S*csv and row 1 of \S*parquet"):
        hr.combine(tmp_path)


def test_what_was_read_pickles(tmp_path):
    intake = read(make(tmp_path, ["cdf", "sample"], 1), {})
    answers = {name: {"combined": np.full(len(panel), 0.5)} for name, panel in intake.panels.items()}
    assert_frame_equal(pickle.loads(pickle.dumps(intake)).finish(answers), intake.finish(answers))


@pytest.mark.parametrize("rule", ["auto", "mlpoly", "ridge"])
def test_a_cdf_is_monotone_and_learned(tmp_path, rule):
    def gaps(frame, model):
        return frame.reverse().filter(
            pl.col("output_type_id") != {"a-good": "30", "b-high": "15.5"}.get(model, "")
        )

    make(tmp_path, ["cdf"], 12, gaps)

    def score(rule):
        table = hr.combine(tmp_path, rule).table.sort("nowcast_date", "location", "horizon", "output_type_id")
        chances = table["value"].to_numpy().reshape(-1, len(THRESHOLDS))
        assert (np.diff(chances, prepend=0, append=1) >= 0).all()
        rows = table.cast({"target_date": pl.String}).join(observations(), ["location", "target_date"])
        return ((rows["value"] - (rows["observation"] <= rows["output_type_id"]).cast(float)) ** 2).mean()

    assert score(rule) < 0.8 * score("mean")


def test_a_cdf_of_words_follows_the_hubs_order_and_its_oracle(tmp_path):
    words = dict(zip(map(str, THRESHOLDS), ["z", "y", "x", "w", "v", "u", "t"], strict=True))
    expected = hr.combine(make(tmp_path, ["cdf"]), "mlpoly").table
    make(
        tmp_path,
        ["cdf"],
        change=lambda frame, model: frame.with_columns(pl.col("output_type_id").replace(words)),
    )
    config = configuration(["cdf"])
    config["rounds"][0]["model_tasks"][0]["output_type"]["cdf"]["output_type_id"]["required"] = [
        *words.values()
    ]
    put(tmp_path / "hub-config/tasks.json", config)
    ids = pl.DataFrame(
        {"output_type": "cdf", "output_type_id": [*words.values()], "x": map(float, THRESHOLDS)}
    )
    oracle = (
        observations().join(ids, how="cross").with_columns(oracle_value=pl.col("observation") <= pl.col("x"))
    )
    put(tmp_path / "target-data/oracle-output.csv", oracle.drop("observation", "x"))
    np.testing.assert_allclose(hr.combine(tmp_path, "mlpoly").table["value"], expected["value"])


def authors(table):
    """The bias of the model that each sample came from."""
    return (table["value"] % 1 * 100).round().cast(int)


@pytest.mark.parametrize("is_configured", [True, False])
def test_samples_are_whole_paths_mostly_from_the_best_model(tmp_path, is_configured):
    make(tmp_path, ["sample"], 12)
    if not is_configured:
        shutil.rmtree(tmp_path / "hub-config")
    table = hr.combine(tmp_path).table
    assert set(table.group_by("nowcast_date", "location", "horizon").len()["len"]) == {
        10 if is_configured else 20
    }
    given = pl.concat(forecasts(week, bias, ["sample"]) for week in range(12) for bias in MODELS.values())

    def paths(rows):
        rows = rows.with_columns(author=authors(rows)).sort("horizon")
        rows = rows.group_by(pl.col("nowcast_date").cast(pl.String), "output_type_id", "author").agg(
            "location", "value"
        )
        return {(day, *places, *values) for day, _, _, places, values in rows.rows()}

    assert paths(table) <= paths(given)
    last = table.filter(pl.col("nowcast_date") == table["nowcast_date"].max())
    assert (authors(last) == 0).mean() >= 0.7
    assert last.filter(horizon=1, location="US")["value"].std() > 1


def test_the_mean_gives_an_equal_pool(tmp_path):
    table = hr.combine(as_one_table(["sample"]), "mean", outcomes=observations()).table
    counts = (
        table.with_columns(author=authors(table))
        .group_by("nowcast_date", "location", "horizon", "author")
        .len()
    )
    assert (set(counts["len"]), len(counts)) == ({6, 7}, 8 * 2 * 2 * 3)


def test_samples_span_what_most_models_give(tmp_path):
    make(
        tmp_path, ["sample"], 1, lambda frame, model: frame.filter(horizon=1) if model == "a-good" else frame
    )
    table = hr.combine(tmp_path, "mean").table
    assert set(table.group_by("output_type_id").len()["len"]) == {2}
    assert set(authors(table)) == {9, 14}


def test_samples_stay_joint_over_a_task_id_that_all_of_them_span():
    def joint(frame, model):
        return frame.with_columns(pl.col("output_type_id").str.slice(2))

    table = hr.combine(as_one_table(["sample"], joint), outcomes=observations()).table
    samples = table.with_columns(author=authors(table)).group_by("nowcast_date", "output_type_id")
    assert set(samples.agg(pl.len(), pl.col("author").n_unique()).select("len", "author").rows()) == {(4, 1)}


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_mixture_weights_recover_a_mixture(scale):
    models = np.array([np.arange(10.0), np.arange(10.0) + 50, np.arange(10.0) + 50, np.arange(10.0) + 1e6])
    mixed = np.array([0.5, 2.5, 4.5, 6.5, 8.5, 50.5, 52.5, 54.5, 56.5, 58.5])
    weights = mixture_weights(scale * models[None], scale * mixed[None])
    np.testing.assert_allclose(weights, [0.5, 0.25, 0.25, 0], atol=0.01)
