"""Peak resident memory of `hedgerow combine` and `hedgerow submit` on a made hub of CSV files.

Usage: hub_memory.py [MEGABYTES] [FOLDER]     670 by default. A hub that FOLDER has already is used again.

The hub is shaped like a flu hub: 53 places, 4 horizons, 23 quantiles and 5 classes from each of 40 models,
100 samples from every eighth, and outcomes that are revised. Half the models quote their text, as R does.
"""

import json
import os
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
from measure import heading, megabytes, row

LEVELS = [0.01, 0.025, *(round(0.05 * step, 2) for step in range(1, 20)), 0.975, 0.99]
CLASSES = ["large_decrease", "decrease", "stable", "increase", "large_increase"]
PLACES = [f"{place:02}" for place in range(1, 54)]
COUNT, TREND, MODELS = "wk inc flu hosp", "wk flu hosp rate change", 40


def day(week):
    return str(date(2023, 10, 7) + timedelta(weeks=week))


def truth(place, week):
    return 20 * (place + 1) * (1.2 + np.sin(week / 6))


def forecasts(week, model, rng):
    types = [(COUNT, "quantile", LEVELS), (TREND, "pmf", CLASSES), (COUNT, "sample", range(1, 101))]
    frames = []
    for target, output_type, ids in types[: 3 if model % 8 == 0 else 2]:
        place, horizon, at = np.indices((len(PLACES), 4, len(ids)))
        middle = truth(place, week + horizon) * rng.lognormal(0, 0.1 + model / 100, (len(PLACES), 4, 1))
        if output_type == "pmf":
            value = rng.dirichlet(np.ones(len(ids)), place.shape[:2])
        else:
            spread = np.array(LEVELS)[at] if output_type == "quantile" else rng.random(at.shape)
            value = (middle * (0.5 + spread)).round(3 if output_type == "quantile" else 0)
        columns = {
            "reference_date": day(week),
            "target": target,
            "horizon": horizon.ravel(),
            "target_end_date": pl.Series([day(week + h) for h in range(4)]).gather(horizon.ravel()),
            "location": pl.Series(PLACES).gather(place.ravel()),
            "output_type": output_type,
            "output_type_id": pl.Series([str(one) for one in ids]).gather(at.ravel()),
            "value": value.ravel(),
        }
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames)


def write_config(hub, weeks):
    def task(target, output_types):
        ids = {"reference_date": [*map(day, range(weeks))], "target": [target], "horizon": [0, 1, 2, 3]}
        ids |= {"target_end_date": [*map(day, range(weeks + 3))], "location": PLACES}
        return {"task_ids": {name: {"optional": ids[name]} for name in ids}, "output_type": output_types}

    drawn = {"type": "integer", "min_samples_per_task": 100, "max_samples_per_task": 100}
    drawn["compound_taskid_set"] = ["reference_date", "location", "target"]
    counts = {
        "quantile": {"output_type_id": {"required": LEVELS}, "is_required": True},
        "sample": {"output_type_id_params": drawn, "is_required": False, "value": {"type": "integer"}},
    }
    trends = {"pmf": {"output_type_id": {"required": CLASSES}, "is_required": True}}
    rounds = {"round_id": "reference_date", "round_id_from_variable": True}
    rounds["model_tasks"] = [task(COUNT, counts), task(TREND, trends)]
    (hub / "hub-config").mkdir()
    (hub / "hub-config/tasks.json").write_text(json.dumps({"rounds": [rounds]}))


def write_outcomes(hub, weeks):
    series, oracle = ["as_of,target,target_end_date,location,observation"], []
    for week, place in np.ndindex(weeks, len(PLACES)):
        for later in range(week + 1, weeks + 1):
            seen = round(truth(place, week) * min(0.85 + 0.05 * (later - week), 1))
            series.append(f"{day(later)},{COUNT},{day(week)},{PLACES[place]},{seen}")
        oracle += [f"{TREND},{day(week)},{PLACES[place]},pmf,{c},{int(c == 'stable')}" for c in CLASSES]
    oracle.insert(0, "target,target_end_date,location,output_type,output_type_id,oracle_value")
    (hub / "target-data").mkdir()
    (hub / "target-data/time-series.csv").write_text("\n".join(series))
    (hub / "target-data/oracle-output.csv").write_text("\n".join(oracle))


def make(hub, size):
    rng, written = np.random.default_rng(0), 0
    for number in count():
        week, model = divmod(number, MODELS)
        path = hub / "model-output" / f"team{model}-m" / f"{day(week)}-team{model}-m.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        forecasts(week, model, rng).write_csv(path, quote_style="non_numeric" if model % 2 else "necessary")
        if (written := written + path.stat().st_size) >= size:
            write_config(hub, week + 1)
            write_outcomes(hub, week + 1)
            return


def peak_of(*arguments):
    """The peak resident memory of a whole process, in bytes."""
    process = subprocess.Popen([sys.executable, "-m", "hedgerow", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"hedgerow {arguments[0]} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(size="670", folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        hub = Path(folder or scratch, "hub")
        if not hub.exists():
            make(hub, float(size) * 1e6)
        on_disk = megabytes(sum(path.stat().st_size for path in (hub / "model-output").rglob("*.csv")))
        heading("A hub", "Command", "Model output", "Peak memory")
        row("combine", on_disk, megabytes(peak_of("combine", hub, "-o", Path(scratch, "ensemble.csv"))))
        row("submit", on_disk, megabytes(peak_of("submit", hub, "--model", "our-own", "--folder", scratch)))


if __name__ == "__main__":
    main(*sys.argv[1:])
