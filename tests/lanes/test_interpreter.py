"""HEDGEROW_INTERPRET=1: every interface gives the same answers, with no compiler loaded."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.lanes import Doubles, Record, bind, interpreting

EVERY_INTERFACE = """
import json, sys
import numpy as np, polars as pl
import hedgerow as hr, hedgerow.engine.recipe
from hedgerow.cli import main
from hedgerow.testing.trial import Trial, stream

hedgerow.engine.recipe.LARGE = 100  # so that users' functions would be compiled
x, y = Trial(hr.Hedge()).data(30)
learner = hr.Learner(2)
learner.update(gains=[1.0, 0.0])
rows = {"unique_id": ["a"] * 15 + ["b"] * 15, "ds": [*range(15)] * 2, "y": y}
table = pl.DataFrame(rows | {f"m{k}": x[:, k] for k in range(5)})
table.write_csv("in.csv")
for part in (table.filter(pl.col("ds") < 9), table.filter(pl.col("ds") >= 9)):
    part.write_csv("day.csv")
    assert not main("combine day.csv --state state -o day_out.csv".split())
assert not main("combine in.csv --rule mlpoly -o out.csv".split())
answers = [
    hr.replay(x, y, loss="absolute").predictions,
    hr.replay(np.asfortranarray(x, np.float32), y, "ridge", "huber", delay=2).predictions,
    hr.replay(x, y, hr.Hedge(lambda t: 1 / t), lambda y, f: abs(f - y) ** 1.5).predictions,
    hr.play(np.nan_to_num(x)).weights[-1],
    stream(hr.Combiner("mlpoly"), x, y, delay=1),
    learner.weights,
    hr.combine(table).table["combined"],
    *(pl.read_csv(name)["combined"] for name in ("out.csv", "day_out.csv")),
]
print(json.dumps([np.concatenate(answers).tolist(), sorted({"numba", "llvmlite"} & set(sys.modules))]))
"""


def test_every_interface_agrees_without_a_compiler(tmp_path):
    def run(mode):
        (tmp_path / mode).mkdir()
        settings = {"HEDGEROW_INTERPRET": mode, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        command = [sys.executable, "-W", "error::RuntimeWarning", "-c", EVERY_INTERFACE]
        printed = subprocess.check_output(command, cwd=tmp_path / mode, env=os.environ | settings, text=True)
        return json.loads(printed.splitlines()[-1])

    (plain, loaded), (fast, compilers) = run("1"), run("0")
    assert loaded == []
    assert "llvmlite" in compilers  # Numba too, unless the machine code is cached
    np.testing.assert_allclose(plain, fast, rtol=1e-7)


class Chatty(hr.Weigher):
    def score(self, awake, scores):
        print(awake)
        scores[:] = np.cumsum(awake)

    def learn(self, regret):
        raise KeyError("mine")


def test_a_rule_may_print_and_its_exceptions_are_its_own(capsys):
    with interpreting():
        combiner = hr.Combiner(type("Own", (hr.Rule,), {"state": Chatty}, listed=False)())
        assert combiner.predict([3.0, 6.0]) == 5.0
        with pytest.raises(KeyError, match="mine"):
            combiner.update(1.0)
    assert capsys.readouterr().out == "[1. 1.]\n"


class Reader(Record):
    at: int
    values: Doubles

    def read(self):
        return self.values[self.at]


@pytest.mark.parametrize("at", [-1, 4])
def test_an_outside_array_is_flat_and_has_bounds(at):
    reader = Reader.zeros(1)
    reader.values, reader.at = np.array([[1.0, 2.0], [3.0, 4.0]]), 2
    with interpreting():
        read = bind(reader, "read")
    assert read() == 3.0
    reader.at = at
    with pytest.raises(IndexError, match="outside values"):
        read()
