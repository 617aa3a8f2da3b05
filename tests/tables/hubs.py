"""Small made hubs, and a plain check of a submission against its hub's configuration."""

import csv
import json
from datetime import date, timedelta
from itertools import pairwise, product

import numpy as np
import polars as pl
from scipy.stats import norm

WEEKS = [str(date(2024, 1, 6) + timedelta(weeks=week)) for week in range(14)]
PLACES, LEVELS, THRESHOLDS = ["01", "US"], [0.1, 0.5, 0.9], [5, 10, 15.5, 20, 30, 40, 100]
COLUMNS = ["nowcast_date", "target", "horizon", "location", "target_date"]
OUTPUT = ["output_type", "output_type_id", "value"]
MODELS = {"a-good": 0, "b-high": 9, "c-higher": 14}


def truth(place, week):
    return 10.0 * (PLACES.index(place) + 1) + week % 3


def forecasts(week, bias, types):
    """One model's round. The decimals of its samples are its bias, and so tell who drew them."""
    rows = []
    for place, horizon in product(PLACES, (1, 2)):
        middle = truth(place, week + horizon) + bias
        outputs = [("cases", "quantile", q, middle + 2 * norm.ppf(q)) for q in LEVELS]
        outputs += [("cases", "mean", "NA", middle + 0.3)]
        outputs += [("cases", "cdf", x, norm.cdf(x, middle, 2)) for x in THRESHOLDS]
        draws = enumerate(np.round(2 * norm.ppf((np.arange(20) + 0.5) / 20)))
        outputs += [("cases", "sample", f"{place}s{n}", middle + z + bias / 100) for n, z in draws]
        outputs += [("trend", "pmf", "up", 0.9 - bias / 20), ("trend", "pmf", "down", 0.1 + bias / 20)]
        for target, output_type, id_, value in outputs:
            if output_type in types:
                task = (WEEKS[week], target, horizon, place, WEEKS[week + horizon])
                rows.append((*task, output_type, str(id_), float(value)))
    return pl.DataFrame(rows, [*COLUMNS, *OUTPUT], orient="row")


def configuration(types):
    def task(target, output_types):
        ids = dict(zip(COLUMNS, [WEEKS, [target], [1, 2], PLACES, WEEKS], strict=True))
        return {
            "task_ids": {name: {"required": None, "optional": list(values)} for name, values in ids.items()},
            "output_type": {name: rules for name, rules in output_types.items() if name in types},
            "target_metadata": [{"target_keys": {"target": target}, "time_unit": "week"}],
        }

    def rules(ids, kind, **limits):
        value = {"type": kind, "minimum": 0, **limits}
        return {"output_type_id": {"required": ids}, "is_required": True, "value": value}

    drawn = {"type": "integer", "min_samples_per_task": 10, "max_samples_per_task": 10}
    drawn["compound_taskid_set"] = ["nowcast_date", "location", "target"]
    cases = {
        "quantile": rules(LEVELS, "integer"),
        "mean": rules(None, "double") | {"is_required": False},
        "cdf": rules(THRESHOLDS, "double", maximum=1),
        "sample": {"output_type_id_params": drawn, "is_required": False, "value": {"type": "double"}},
    }
    tasks = [task("cases", cases), task("trend", {"pmf": rules(["up", "down"], "double", maximum=1)})]
    rounds = {"round_id_from_variable": True, "round_id": "nowcast_date"}
    rounds["model_tasks"] = [task for task in tasks if task["output_type"]]
    return {"rounds": [rounds], "derived_task_ids": ["target_date"]}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pl.DataFrame):
        content = content.write_csv()
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def observations():
    rows = [("cases", p, WEEKS[week], truth(p, week)) for p, week in product(PLACES, range(len(WEEKS)))]
    return pl.DataFrame(rows, ["target", "location", "target_date", "observation"], orient="row")


def make(root, types=("quantile",), rounds=8, change=lambda frame, model: frame):
    for week, (model, bias) in product(range(rounds), MODELS.items()):
        frame = change(forecasts(week, bias, types), model)
        put(root / "model-output" / model / f"{WEEKS[week]}-{model}.csv", frame)
    put(root / "hub-config/tasks.json", configuration(types))
    put(root / "hub-config/admin.json", {"file_format": ["csv", "parquet"]})
    put(root / "target-data/time-series.csv", observations())
    return root


def validate(path, config):
    """Asserts what the hub's validation asks of a CSV file, comparing cells as text."""
    with path.open() as file:
        rows = list(csv.DictReader(file))
    assert set(rows[0]) == {*COLUMNS, *OUTPUT}
    assert {row["nowcast_date"] for row in rows} == {path.name[:10]}
    assert len({tuple(row.values())[:-1] for row in rows}) == len(rows)
    seen, names = 0, COLUMNS[1:4]
    for task in config["rounds"][0]["model_tasks"]:
        ids = [task["task_ids"][name] for name in names]
        allowed = [
            [str(v) for v in (one["required"] or []) + (one["optional"] or [])] or ["NA"] for one in ids
        ]
        for key, (output_type, rules) in product(product(*allowed), task["output_type"].items()):
            own = [r for r in rows if (*map(r.get, names), r["output_type"]) == (*key, output_type)]
            if own:
                _validate_forecast(own, output_type, rules)
            seen += len(own)
    assert seen == len(rows)


def _validate_forecast(rows, output_type, rules):
    limits, kind = rules["value"], int if rules["value"]["type"] == "integer" else float
    values = {row["output_type_id"]: kind(row["value"]) for row in rows}
    assert all(limits.get("minimum", -np.inf) <= x <= limits.get("maximum", np.inf) for x in values.values())
    if output_type == "sample":
        drawn = rules["output_type_id_params"]
        assert drawn["min_samples_per_task"] <= len(set(map(int, values))) <= drawn["max_samples_per_task"]
        return
    ids = [str(id_) for id_ in rules["output_type_id"]["required"] or ["NA"]]
    assert set(values) == set(ids)
    if output_type == "pmf":
        assert abs(sum(values.values()) - 1) < 1e-8
    else:
        assert all(values[low] <= values[high] for low, high in pairwise(ids))
