"""Not every column of numbers is a model, but a poor model is."""

import json
import re
import shlex

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.panel import Schema, read
from hedgerow.panel.columns import matching

ROWS, MODELS = 60, ["oak", "elm", "ash"]
RNG = np.random.default_rng(0)
TRUTH = 100 + 15 * np.sin(np.arange(ROWS) / 3)
Y, OAK, ELM, ASH = RNG.normal(TRUTH, 2, (4, ROWS))
NOISE = RNG.normal(0, 1, ROWS)
TABLE = pl.DataFrame({"time": range(ROWS), "actual": Y, "oak": OAK, "elm": ELM, "ash": ASH})
LONG = TABLE.unpivot(MODELS, index=["time", "actual"], variable_name="model", value_name="forecast")


def beside(columns):
    return TABLE.with_columns(pl.Series(name, column) for name, column in columns.items())


def experts(table, earlier=None, **options):
    return read(table, options, earlier, resuming=earlier is not None).schema.roles["experts"]


@pytest.mark.parametrize(
    "columns",
    [
        {"abs_error": abs(Y - OAK), "Residual": Y - OAK, "oakError": Y - OAK, "elm_sd": 2 + NOISE / 9},
        {"oak_rmse": 2 + NOISE / 9, "temperature": 15 + NOISE, "n_orders": np.round(900 + 50 * NOISE)},
        {"order_id": np.arange(ROWS) + 70, "is_holiday": 1 * (NOISE > 1), "DayOfWeek": np.arange(ROWS) % 7},
        {"q10": OAK - 3, "q90": OAK + 3},
        {"P5": OAK - 3, "P95": OAK + 3, "elm_q025": ELM - 4, "elm_q975": ELM + 4},
        {"yhat_lower": OAK - 3, "yhat_upper": OAK + 3, "Lo 80": OAK - 2, "Hi 80": OAK + 2},
        {"oak_low": OAK - 3, "oak_high": OAK + 3},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_what_is_plainly_no_forecast_is_left_out_and_named(columns):
    result = hr.combine(beside(columns), "mlpoly")
    assert result.table["combined"].equals(hr.combine(TABLE, "mlpoly").table["combined"])
    assert all(repr(name) in result.summary.notes[0] for name in columns)
    assert experts(beside(columns), experts="*") == [*MODELS, *columns]


@pytest.mark.parametrize(
    "names",
    [
        ["lgbm_mae", "error_correction", "price_team", "n_beats", "q50", "var"],
        ["p1", "p2", "p10", "q3", "low", "high", "upper_austria"],
        ["mlp_h32", "mlp_h64", "ma_7d", "ma_28d", "actual_last_year", "nat0.05", "nat0.95"],
    ],
)
def test_models_with_suggestive_names_stay(names):
    rng = np.random.default_rng(1)
    assert experts(beside({name: rng.normal(TRUTH, 3) for name in names})) == [*MODELS, *names]


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"actual_revised": Y + 3 * NOISE}, "named like the outcome"),
        ({"settled": Y + NOISE / 50}, "too closely"),
        ({"gross, taxed": 1.19 * Y, "sales": Y}, "too closely"),
        ({"Abweichung": Y - ELM}, "is the error of 'elm'"),
        ({"visitors": 9 * Y + 40 * NOISE, "Grad": 15 + 3 * NOISE}, "where the outcome is about"),
    ],
)
@pytest.mark.parametrize("apart", [False, True])
def test_a_doubtful_column_stops_the_run_with_options_that_work(columns, reason, apart):
    table, options = beside(columns), {}
    if apart:
        table, options = table.drop("actual"), {"outcomes": TABLE.select("time", "actual")}
    with pytest.raises(InputError, match=reason) as raised:
        read(table, options)
    ignore, keep = (
        shlex.split(re.search(rf"--{name} ('.*?'|\S+)", str(raised.value))[1])[0].split(",")
        for name in ("ignore", "experts")
    )
    assert experts(table, ignore=ignore, **options) == MODELS
    assert experts(table, experts=keep, **options) == [*MODELS, *columns]


def test_counts_beside_a_yes_or_no_outcome_are_doubtful():
    table = pl.DataFrame({"y": NOISE > 0, "oak": 0.5, "elm": OAK / 200, "Tore": np.arange(ROWS) * 7 % 5})
    with pytest.raises(InputError, match="'Tore' reaches 4, and the outcome is 0 or 1"):
        read(table, {})


@pytest.mark.parametrize(
    "poor",
    [
        *(0 * Y, 0 * Y + 1e4, Y + 5, OAK + 40, 0.4 * OAK, TRUTH + 60 * NOISE, Y[::-1], np.roll(Y, 9)),
        *(OAK * (np.arange(ROWS) < 15), np.where(NOISE > 1.5, 1000, 1) * OAK, Y[::20].repeat(20)),
    ],
)
def test_a_poor_model_runs(poor):
    assert experts(beside({"fir": poor})) == [*MODELS, "fir"]


@pytest.mark.parametrize("seed", range(5))
def test_models_of_noise_and_of_rare_counts_run(seed):
    rng = np.random.default_rng(seed)
    for y, mean in ((rng.normal(0, 1, 40), 0), (rng.poisson(0.1, 40), 0.1)):
        models = {"oak": rng.normal(mean, 0.02, 40), "elm": np.roll(y, 1), "ash": 0.0}
        assert experts(pl.DataFrame({"y": y, **models})) == MODELS


def test_a_name_that_says_forecast_is_believed():
    assert experts(beside({"perfect": Y, "pred_grams": 1000 * OAK})) == [*MODELS, "perfect", "pred_grams"]


def test_an_earlier_schema_keeps_its_experts_and_what_it_left_out():
    table = beside({"abs_error": abs(Y - OAK), "actual_revised": Y, "oak_h1": OAK, "oak_h2": OAK})
    earlier = read(table, {"experts": "*"}).schema
    assert experts(table, earlier) == table.columns[2:]
    earlier = read(beside({"price": 5 + NOISE}), {}).schema
    earlier = Schema.from_json(json.loads(json.dumps(earlier.to_json())))
    between = read(TABLE, {}, earlier, resuming=True).schema
    assert experts(beside({"price": OAK}), between) == MODELS


@pytest.mark.parametrize("names", [("oak_h1", "oak_h4"), ("t+1", "t+2"), ("f_1wk_ahead", "f_2wk_ahead")])
def test_horizons_are_not_rivals(names):
    with pytest.raises(InputError, match=r"one model's horizons.*column 'horizon'"):
        read(beside(dict.fromkeys(names, OAK)), {})


def test_bounds_alone_are_refused():
    with pytest.raises(InputError, match=r"no forecasts, only 'q10', 'q90'.*--experts q10,q90"):
        read(TABLE.select("actual", q10="oak", q90="elm"), {})


def test_a_mix_is_pointed_out():
    notes = read(beside({"blend": np.round(0.7 * OAK + 0.3 * ASH, 2)}), {}).schema.notes
    assert [note.split(", which")[0] for note in notes] == ["'blend' is a mix of 'ash', 'oak'"]
    assert read(TABLE, {}).schema.notes == []


@pytest.mark.parametrize("table", [TABLE, LONG], ids=["wide", "long"])
def test_patterns(table):
    assert sorted(experts(table, experts="*A*")) == ["ash", "oak"]
    assert sorted(experts(table, ignore="a*")) == ["elm", "oak"]
    assert experts(table, experts="*a*", ignore="Ash") == ["oak"]
    for option in ("experts", "ignore"):
        for name in ("fir", "fir*"):
            with pytest.raises(InputError, match=re.escape(repr(name))):
                read(table, {option: name})


def test_a_later_table_may_lack_what_is_ignored():
    earlier = read(LONG, {"ignore": "oak"}).schema
    assert experts(LONG, earlier) == experts(LONG.filter(pl.col("model") != "oak"), earlier) == ["ash", "elm"]


def test_a_name_beats_a_pattern_and_brackets_are_plain():
    assert matching(["a*"], ["a*", "ab"], "experts") == ["a*"]
    assert matching(["x[1]?", "X*"], ["x1a", "x[1]a"], "experts") == ["x[1]a", "x1a"]


def test_a_date_in_a_file_without_a_header_is_no_model(tmp_path):
    TABLE.with_columns(pl.col("time") + 20_310_101.5).write_csv(tmp_path / "bare.csv", include_header=False)
    with pytest.raises(InputError, match="--ignore column_1 "):
        experts(tmp_path / "bare.csv", outcome="column_2")


def test_a_year_is_no_chance_of_an_event():
    events = pl.DataFrame({"y": 1 * (NOISE > 0), "cycle": 2031, "oak": 1 / (1 + np.exp(-NOISE - Y + TRUTH))})
    with pytest.raises(InputError, match="--ignore cycle "):
        experts(events)


def test_the_least_and_greatest_of_the_models_are_left_out():
    assert experts(TABLE.with_columns(min=pl.min_horizontal(MODELS), max=pl.max_horizontal(MODELS))) == MODELS


def test_mixes_are_told_in_terms_of_the_models():
    notes = read(beside({"all": (OAK + ELM + ASH) / 3, "two": (OAK + ELM) / 2}), {}).schema.notes
    assert [note.partition(", which")[0] for note in notes if "mix" in note] == [
        "'all' is a mix of 'ash', 'elm', 'oak'",
        "'two' is a mix of 'elm', 'oak'",
    ]


def test_a_model_that_is_the_outcome_is_pointed_out():
    notes = read(beside({"naive": np.append(0, Y[1:])}), {}).schema.notes
    assert any("'naive' equals the outcome in 59 of its first 60" in note for note in notes)


@pytest.mark.parametrize("is_file", [True, False])
def test_identical_columns_of_one_name_are_one(tmp_path, is_file):
    def given(second):
        frame = TABLE.to_pandas()
        frame.insert(3, "actual", second, allow_duplicates=True)
        frame.to_csv(tmp_path / "twice.csv", index=False)
        return tmp_path / "twice.csv" if is_file else frame

    np.testing.assert_allclose(hr.combine(given(Y)).table["combined"], hr.combine(TABLE).table["combined"])
    with pytest.raises(InputError, match="two columns called 'actual' that differ"):
        hr.combine(given(Y + 1))
