import json
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hedgerow.errors import InputError
from hedgerow.files import write_table
from hedgerow.files.loaded import Reading
from hedgerow.panel import Panel, Schema, read
from hedgerow.panel.layouts import read_with
from hedgerow.panel.table import open_table

WIDE = pl.DataFrame(
    {
        "time": [1, 2, 3],
        "y": [5.0, 4.0, None],
        "a": [1.0, 2.0, 3.0],
        "b": [3.0, 6.0, 9.0],
        "size": [2, 2, 4],
        "price": [0.0, 1.5, 2.0],
        "promo": [True, None, False],
        "sky": ["sun", "rain", None],
    }
)
LONG = WIDE.unpivot(
    ["a", "b"], index=WIDE.drop("a", "b").columns, variable_name="expert", value_name="forecast"
)
INTERVALS = WIDE.with_columns(**{"a-lo-80": 0.0, "a-hi-80": 9.0})
HUB = LONG.drop("y").rename({"expert": "model_id", "forecast": "value"})
HUB = HUB.with_columns(output_type=pl.lit("mean"), output_type_id=None)
FACTS = {"scale": "size", "weight": "price", "context": ["promo", "sky"]}


def main(intake):
    return next(iter(intake.panels.values()))


def test_a_schema_is_frozen_and_survives_json():
    table = pl.DataFrame({"when": ["13/01/2024"] * 2, "class": ["u", "v"], "a": 0.5})
    schema = read(table, {"time": "when", "outcomes": table[:1].select("when", y=pl.lit("u"))}).schema
    assert (schema.layout, schema.kind, schema.outcomes.classes) == ("wide", "classes", ["u", "v"])
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema
    with pytest.raises(FrozenInstanceError):
        schema.shortest = 1


@pytest.mark.parametrize(
    "damage",
    [
        {"experts": "a"},
        {"named": {"colour": ["a"]}},
        {"named": []},
        {"shortest": "1"},
        {"clock": {}},
        {"x": 1},
    ],
)
def test_damaged_json_is_refused(damage):
    with pytest.raises((ValueError, TypeError)):
        Schema.from_json(read(WIDE, {}).schema.to_json() | damage)


def test_an_earlier_schema_carries_over_and_accumulates():
    saved = {
        "named": {"outcome": ["sold"], "ignore": ["gone"]},
        "experts": ["My Model", "week"],
        "shortest": 2,
    }
    earlier = Schema.from_json({"clock": {"kind": "integers", "base": "step"}, **saved})
    table = pl.DataFrame({"at": [10, 20], "sold": None, "my_model": 1.0, "week": 2, "new": 3.0})
    intake = read(table, {"time": "at"}, earlier, resuming=True)
    assert main(intake).experts == intake.schema.experts == ["My Model", "week", "new"]
    assert main(intake).keys["origin"].to_list() == [8, 8]
    assert intake.schema.named == saved["named"] | {"time": ["at"]}
    later = read(table.select("at", "new", origin=pl.col("at") - 1), {}, intake.schema, resuming=True).schema
    assert (later.experts, later.shortest, later.clock) == (intake.schema.experts, 1, earlier.clock)


def test_unknown_options_are_refused():
    with pytest.raises(TypeError, match="unexpected keyword argument 'colour'"):
        read(WIDE, {"colour": "red"})


@pytest.mark.parametrize(
    "table",
    [
        {"time": ["01/02/2024", "13/02/2024"], "y": 1.0, "a": 2.0},
        {"time": [1, 1], "y": 1.0, "expert": ["z", "a"], "forecast": 2.0},
        {"time": [3, 3], "origin": [None, 1], "y": None, "a": 2.0},
        {"time": [1, 2, 2], "class": [0, 0, 1], "y": [1, 0, 1], "a": [1.0, 0.5, 0.5]},
        {"time": [1, 2], "y": 1.0, "window": [1.0, 1.5]},
    ],
)
def test_one_row_reads_as_it_does_within_the_whole(table):
    whole = read(pl.DataFrame(table), {})
    alone = read_with(whole.schema, open_table(pl.DataFrame(table)[:1], Reading()), None)
    assert main(alone).keys.equals(main(whole).keys[:1])
    assert main(alone).experts == main(whole).experts


@pytest.mark.parametrize("table", [WIDE, LONG, INTERVALS, HUB], ids=["wide", "long", "intervals", "hub"])
@pytest.mark.parametrize("form", ["polars", "lazy", "pandas", "arrow", "csv", "jsonl", "parquet", "xlsx"])
def test_an_intake_pickles(table, form, tmp_path):
    makers = {"polars": table.clone, "lazy": table.lazy, "pandas": table.to_pandas, "arrow": table.to_arrow}
    if form not in makers:
        write_table(table, tmp_path / f"f.{form}")
    source = makers[form]() if form in makers else tmp_path / f"f.{form}"
    intake = read(source, {"outcomes": WIDE.select("time", "y"), "scale": "size", "ignore": ["promo", "sky"]})
    again = pickle.loads(pickle.dumps(intake))
    answers = {name: {"combined": np.ones(len(panel))} for name, panel in intake.panels.items()}
    ours, theirs = (one.finish(answers) for one in (again, intake))
    assert ours.collect().equals(theirs.collect()) if form == "lazy" else ours.equals(theirs)
    kinds = {"lazy": pl.LazyFrame, "pandas": pd.DataFrame, "arrow": pa.Table}
    assert isinstance(again.native(WIDE), kinds.get(form, pl.DataFrame))
    assert [p.place(1, 0) for p in again.panels.values()] == [p.place(1, 0) for p in intake.panels.values()]


@pytest.mark.parametrize("table", [WIDE, LONG, INTERVALS, HUB], ids=["wide", "long", "intervals", "hub"])
def test_scales_weights_and_context_are_never_experts(table):
    intake = read(table, FACTS | {"outcomes": WIDE.select("time", "y")})
    assert main(intake).experts == ["a", "b"]
    for panel in intake.panels.values():
        copies = len(panel) // 3
        assert panel.keys.select("scale", "weight").rows() == [(2.0, 0.0), (2.0, 1.5), (4.0, 2.0)] * copies
        assert panel.context.rows() == [(1.0, "sun"), (None, "rain"), (0.0, None)] * copies


def test_context_follows_its_rows():
    panel, plain = main(read(WIDE, FACTS)), main(read(WIDE, {}))
    joined = Panel.joined([plain.take(np.array([0])), panel.take(np.array([1, 0]))])
    assert joined.context["sky"].to_list() == [None, "rain", "sun"]
    assert Panel.joined([plain, plain]).context is None


def test_keys_may_be_context_too():
    panel = main(read(WIDE.select("time", "y", "a", horizon=2), {"context": ["horizon", "time"]}))
    assert (panel.keys["origin"].to_list(), panel.context.row(0)) == ([-1, 0, 1], (2.0, 1.0))


def test_a_later_table_may_lack_the_scale():
    earlier = read(WIDE, FACTS).schema
    assert read(WIDE.select("time", "y"), FACTS, earlier, resuming=True).schema.notes == []
    assert "lacks 'size'" in read(WIDE.drop("size"), {}, earlier, resuming=True).schema.notes[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (WIDE, {"scale": "price"}, "row 0.*'price': 0.0 is not a scale"),
        (WIDE.with_columns(price=-1), {"weight": "price"}, "row 0.*-1 is not a weight"),
        (WIDE.with_columns(price=np.inf), {"weight": "price"}, "row 0.*inf is not a weight"),
        (WIDE.with_columns(price=np.inf), {"context": "price"}, "row 0.*inf cannot be context"),
        (WIDE, {"weight": "promo"}, "row 1.*empty cell cannot be the weight"),
        (WIDE, {"scale": "sky"}, "'sun' is not a number"),
        (WIDE, {"scale": "nothing"}, "no column 'nothing' for scale="),
        (WIDE, {"scale": ["size", "price"]}, "takes one column"),
        (WIDE, {"context": "y"}, "both outcome and context"),
        (WIDE, {"scale": "a", "experts": ["a"]}, "both scale and experts"),
        (LONG.with_columns(size=pl.col("forecast")), {"scale": "size"}, "row 3.*disagree.*scale="),
        (LONG.with_columns(sky="expert"), {"context": ["promo", "sky"]}, "row 3.*disagree.*context="),
    ],
)
def test_bad_scales_weights_and_context(table, options, message):
    with pytest.raises(InputError, match=message):
        read(table, options)
