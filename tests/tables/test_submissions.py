"""One round of a hub's ensemble, in a file that the hub accepts."""

import json
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables.hubs import COLUMNS, OUTPUT, WEEKS, configuration, forecasts, make, observations, put, validate

import hedgerow as hr
from hedgerow.cli import main

EVERY_TYPE = ["quantile", "mean", "pmf", "cdf", "sample"]


def reconfigured(hub, types):
    """The configuration's first modelling task, and a function that saves it."""
    config = configuration(types)
    return config["rounds"][0]["model_tasks"][
        0
    ], lambda: put(hub / "hub-config/tasks.json", config) and config


def test_the_latest_round_passes_the_hubs_schema(tmp_path):
    submission = hr.submit(make(tmp_path, EVERY_TYPE), "our-own")
    assert submission.path == tmp_path / f"model-output/our-own/{WEEKS[7]}-our-own.csv"
    validate(submission.path, configuration(EVERY_TYPE))
    counts = dict(submission.table.group_by("output_type").len().rows())
    assert counts == {"quantile": 12, "mean": 4, "pmf": 8, "cdf": 28, "sample": 40}
    assert submission.notes == ["The hub also needs model-metadata/our-own.yml."]
    assert_frame_equal(hr.submit(tmp_path, "our-own").table, submission.table)


@pytest.mark.parametrize(
    ("types", "fixed", "id_type", "value_type"),
    [
        (["quantile"], "auto", pl.Float64, pl.Int32),
        (["quantile"], "character", pl.String, pl.Int32),
        (["quantile", "sample"], "auto", pl.Float64, pl.Float64),
        (["quantile", "pmf"], "auto", pl.String, pl.Float64),
        (["sample"], "auto", pl.Int32, pl.Float64),
        (["mean"], "auto", pl.String, pl.Float64),
    ],
)
def test_parquet_has_the_schemas_types(tmp_path, types, fixed, id_type, value_type):
    put(
        make(tmp_path, types, 2) / "hub-config/tasks.json",
        configuration(types) | {"output_type_id_datatype": fixed},
    )
    table = pl.read_parquet(hr.submit(tmp_path, "our-own", format="parquet").path)
    dtypes = [pl.Date, pl.String, pl.Int32, pl.String, pl.Date, pl.String, id_type, value_type]
    assert table.schema == dict(zip([*COLUMNS, *OUTPUT], dtypes, strict=True))
    assert hr.submit(tmp_path, "our-own").path.suffix == ".parquet"
    with pytest.raises(hr.InputError, match="a round has one file"):
        hr.submit(tmp_path, "our-own", format="csv")


def test_an_earlier_round_is_what_it_was_then(tmp_path):
    then = make(tmp_path / "then", EVERY_TYPE, 5)
    put(then / "target-data/time-series.csv", observations().filter(pl.col("target_date") <= WEEKS[4]))
    now = hr.submit(make(tmp_path / "now", EVERY_TYPE), "our-own", round=date.fromisoformat(WEEKS[4]))
    assert_frame_equal(now.table, hr.submit(then, "our-own").table)
    back_test = hr.combine(tmp_path / "now", ignore="our-own").table.filter(output_type="mean")
    assert now.table.filter(output_type="mean")["value"].to_list() == pytest.approx(
        back_test["value"][16:20].to_list()
    )


def test_only_eligible_models_take_part(tmp_path):
    make(tmp_path, rounds=2)
    put(tmp_path / "model-metadata/c-higher.yaml", 'team_name: "c"\ndesignated_model: False # for now\n')
    put(tmp_path / f"model-output/c-higher/{WEEKS[2]}-c-higher.csv", "damaged")
    assert hr.submit(tmp_path, "our-own").models == ["a-good", "b-high"]
    put(tmp_path / "model-metadata/b-high.yml", "designated_model: true\n")
    submission = hr.submit(tmp_path, "our-own")
    assert (submission.models, submission.round) == (["b-high"], WEEKS[1])
    assert submission.table["value"].to_list() == forecasts(1, 9, ["quantile"])["value"].round().to_list()
    assert hr.submit(tmp_path, "our-own", experts="*", ignore="c-*").models == ["a-good", "b-high"]
    with pytest.raises(hr.InputError, match=r"no model of .* is eligible"):
        hr.submit(tmp_path, "b-high")


def test_what_the_hub_does_not_accept_is_left_out_or_clipped(tmp_path):
    def change(frame, model):
        extra = frame.filter(output_type_id="0.5").with_columns(output_type_id=pl.lit("0.6"))
        partial = frame.filter(location="01", horizon=1).with_columns(location=pl.lit("02"))
        return pl.concat([frame, extra, partial, partial.with_columns(location=pl.lit("99"))])

    task, save = reconfigured(make(tmp_path, ["quantile", "mean"], 2, change), ["quantile"])
    task["task_ids"]["location"]["optional"].append("02")
    task["task_ids"]["horizon"] = {"required": [1, 2], "optional": None}
    task["output_type"]["quantile"]["value"] |= {"minimum": 17.5, "maximum": 25}
    config, submission = save(), hr.submit(tmp_path, "our-own", rule="mean")
    validate(submission.path, config)
    assert (len(submission.table), set(submission.table["location"])) == (12, {"01", "US"})
    assert (submission.table["value"].min(), submission.table["value"].max()) == (18, 25)
    assert submission.notes[0].startswith("Left out 16 rows")


def test_a_column_that_the_hub_does_not_declare_splits_nothing(tmp_path):
    expected = hr.submit(make(tmp_path, rounds=3), "our-own").table
    make(tmp_path, rounds=3, change=lambda frame, model: frame.with_columns(team=pl.lit(model)))
    assert_frame_equal(hr.submit(tmp_path, "our-own").table, expected)
    with pytest.raises(hr.InputError, match="differ only in 'team'"):
        hr.submit(tmp_path, "our-own", series=["location", "target", "team"])


def test_a_required_forecast_that_nobody_gave_is_refused(tmp_path):
    task, save = reconfigured(make(tmp_path, rounds=1), ["quantile"])
    task["task_ids"]["location"] = {"required": ["72"], "optional": ["01", "US"]}
    save()
    with pytest.raises(hr.InputError, match=r"requires a quantile for .* location 72"):
        hr.submit(tmp_path, "our-own")
    assert not (tmp_path / "model-output/our-own").exists()


@pytest.mark.parametrize("dropped", [[], ["target_date"]])
def test_a_target_without_a_date_is_submitted_too(tmp_path, dropped):
    def change(frame, model):
        peak = frame.filter(horizon=1).with_columns(target=pl.lit("peak"), horizon=None, target_date=None)
        return pl.concat([frame, peak]).drop(dropped)

    config = configuration(["quantile"])
    tasks = config["rounds"][0]["model_tasks"]
    tasks[0]["task_ids"] = {name: ids for name, ids in tasks[0]["task_ids"].items() if name not in dropped}
    peak = {name: {"required": None, "optional": None} for name in {"horizon", "target_date"} - {*dropped}}
    peak["target"] = {"required": ["peak"], "optional": None}
    tasks.append({"task_ids": tasks[0]["task_ids"] | peak, "output_type": tasks[0]["output_type"]})
    put(make(tmp_path, rounds=3, change=change) / "hub-config/tasks.json", config)
    table = hr.submit(tmp_path, "our-own", rule="median").table.filter(target="peak")
    assert table["value"].equals(forecasts(2, 9, ["quantile"]).filter(horizon=1)["value"].round())
    assert all(table[name].null_count() == 6 for name in peak if name != "target")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "../x-y"}, "a model's id is team-model"),
        ({"model": "ensemble"}, "a model's id is team-model"),
        ({"round": "2020-01-01"}, "tasks.json does not have the round"),
        ({"round": WEEKS[5]}, "no eligible model has a file for the round"),
        ({"format": "arrow"}, "the hub accepts 'csv', 'parquet' files"),
    ],
)
def test_bad_arguments(tmp_path, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.submit(make(tmp_path, rounds=1), **{"model": "our-own"} | options)


def test_a_hub_without_a_configuration_is_refused(tmp_path):
    with pytest.raises(hr.InputError, match="not a hubverse folder"):
        hr.submit(tmp_path, "our-own")
    (make(tmp_path, rounds=1) / "hub-config/tasks.json").unlink()
    with pytest.raises(hr.InputError, match=r"needs the rounds of .*tasks\.json"):
        hr.submit(tmp_path, "our-own")


def test_the_command(tmp_path, capsys):
    hub, out = make(tmp_path / "hub", EVERY_TYPE, 4), tmp_path / "out"
    command = ["submit", str(hub), "--model", "our-own", "--folder", str(out), "--ignore", "c-*"]
    assert main([*command, "--round", WEEKS[2], "--rule", "mlpoly", "--json"]) == 0
    said = json.loads(capsys.readouterr().out)
    assert (said["rule"], said["submission"]["models"]) == ("MLPoly", ["a-good", "b-high"])
    validate(out / f"{WEEKS[2]}-our-own.csv", configuration(EVERY_TYPE))
    assert main(command) == 0
    assert capsys.readouterr().out.endswith(f"Wrote {out / WEEKS[3]}-our-own.csv\n")
