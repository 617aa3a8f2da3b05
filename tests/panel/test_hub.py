import json
from datetime import date

import numpy as np
import polars as pl
import pytest

from hedgerow.errors import InputError
from hedgerow.files import read_table, write_table
from hedgerow.panel import read

HEADER = "reference_date,target,horizon,location,target_end_date,output_type,output_type_id,value"
OUTPUT = f"""{HEADER}
2024-01-06,hosp,0,06,2024-01-06,quantile,0.1,1
2024-01-06,hosp,0,06,2024-01-06,quantile,0.9,9
2024-01-06,hosp,1,06,2024-01-13,quantile,0.1,2
2024-01-06,hosp,1,06,2024-01-13,mean,NA,5
2024-01-06,hosp,1,06,2024-01-13,median,NA,4
2024-01-06,change,1,06,2024-01-13,pmf,up,0.75
2024-01-06,change,1,06,2024-01-13,pmf,down,0.25
2024-01-06,hosp,1,06,2024-01-13,sample,s1,3
2024-01-06,hosp,1,06,2024-01-13,mode,NA,3
2024-01-06,peak,NA,06,NA,quantile,0.5,30
"""
SERIES = """as_of,target,date,location,observation
2024-01-13,hosp,2024-01-06,06,3
2024-01-20,hosp,2024-01-06,06,4
2024-01-20,hosp,2024-01-13,06,6
2024-01-20,hosp,2024-01-13,US,600
"""
ORACLE = """target,location,horizon,target_end_date,output_type,output_type_id,oracle_value
hosp,06,1,2024-01-13,quantile,NA,7
change,06,1,2024-01-13,pmf,up,1
change,06,1,2024-01-13,pmf,down,0
"""


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def hub(tmp_path):
    first = put(tmp_path / "model-output/team-a/2024-01-06-team-a.csv", OUTPUT)
    put(tmp_path / "model-output/README.md", "About")
    second = tmp_path / "model-output/team-b/2024-01-06-team-b.parquet"
    second.parent.mkdir()
    typed = pl.read_csv(
        first, try_parse_dates=True, null_values="NA", schema_overrides={"location": pl.String}
    )
    typed.head(2).cast({"output_type_id": pl.Float64}).select(typed.columns[::-1]).write_parquet(second)
    put(tmp_path / "target-data/time-series.csv", SERIES)
    put(tmp_path / "target-data/oracle-output.csv", ORACLE)
    return tmp_path


def test_every_type_finds_its_outcomes(hub):
    intake = read(hub, {})
    found = {name: (panel.loss, panel.keys["y"].to_list()) for name, panel in intake.panels.items()}
    assert found == {
        "quantile": ("pinball", [4, 4, 6]),
        "point": ("square", [6]),
        "median": ("absolute", [6]),
        "classes": ("log", [1, 0]),
        "sample": ("pinball", [6] * 10),
    }
    quantile = intake.panels["quantile"]
    assert (quantile.experts, quantile.long.height, intake.schema.clock.unit) == (
        ["team-a", "team-b"],
        5,
        "week",
    )
    assert quantile.outcomes["as_of"].n_unique() == 2
    assert "line 4 of" in quantile.place(2, 0)
    assert intake.schema.notes[0] == "Skipped output types: mode."
    assert "1 rows that have no target_end_date" in intake.schema.notes[1]


def test_result_is_model_output(hub):
    intake = read(hub / "model-output", {})
    result = intake.finish({n: {"combined": np.full(p.keys.height, 0.5)} for n, p in intake.panels.items()})
    assert result.columns == HEADER.split(",")
    assert result.row(0) == (date(2024, 1, 6), "hosp", 0, "06", date(2024, 1, 6), "quantile", "0.1", 0.5)
    assert result["output_type_id"].to_list() == ["0.1", "0.9", "0.1", None, None, "up", "down", "1"]
    (hub / "model-output/ours").mkdir()
    write_table(result, hub / "model-output/ours/2024-01-06-ours.csv")
    again = read(hub, {"experts": ["ours"]})
    assert all(again.panels[name].keys.equals(panel.keys) for name, panel in intake.panels.items())


def test_oracle_alone_and_outcomes_that_depend_on_the_horizon(hub):
    (hub / "target-data/time-series.csv").unlink()
    other = "change,06,2,2024-01-13,pmf,up,0\nchange,06,2,2024-01-13,pmf,down,1\n"
    put(hub / "target-data/oracle-output.csv", ORACLE + other)
    panels = read(hub, {}).panels
    assert panels["point"].keys["y"].to_list() == [7]
    assert (panels["classes"].keys["y"].to_list(), panels["classes"].outcomes) == ([1, 0], None)


def test_times_from_horizons_and_a_scenario(tmp_path):
    rows = "origin_date,horizon,scenario,output_type,output_type_id,value\n2024-01-06,2,A,mean,,1\n"
    put(tmp_path / "model-output/m/2024-01-06-m.csv", rows + "2024-01-06,2,B,mean,,2\n")
    with pytest.raises(InputError, match="no outcomes"):
        read(tmp_path, {})
    put(tmp_path / "target-data/time-series.csv", "date,observation\n2024-01-20,8\n")
    with pytest.raises(InputError, match="--unit"):
        read(tmp_path, {})
    tasks = {"rounds": [{"model_tasks": [{"target_metadata": [{"time_unit": "week"}]}]}]}
    put(tmp_path / "hub-config/tasks.json", json.dumps(tasks))
    assert read(tmp_path, {}).panels["point"].keys["y"].to_list() == [8, 8]


def test_model_output_as_one_table(hub):
    table = read_table(hub / "model-output/team-a/2024-01-06-team-a.csv").with_columns(model_id=pl.lit("a"))
    intake = read(table.to_pandas(), {"outcomes": hub / "target-data/time-series.csv"})
    assert intake.panels["quantile"].keys["y"].to_list() == [4, 4, 6]
    assert "No outcome matches the pmf" in intake.schema.notes[-1]


def test_errors_name_the_models_file(hub):
    put(hub / "model-output/c/2024-01-06-c.csv", OUTPUT.replace("0.9,9", "0.9,high"))
    with pytest.raises(InputError, match=r"line 3 of .*2024-01-06-c.csv, column 'value': 'high'"):
        read(hub, {})
