import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing
import polars as pl
import hedgerow as hr

def work(_):
    return len(hr.combine(pl.DataFrame(dict(y=[1.0, 2.0], a=[1.0, 3.0], b=[0.0, 1.0])), "mean").table)

{before}
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        print(pool.map_async(work, [0]).get(100))
    except hr.HedgerowError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, workers are not forked")
@pytest.mark.parametrize(
    ("before", "printed"),
    [
        ("", "[2]"),
        ("work(0)", "get_context('spawn')"),
        ("pl.DataFrame(dict(a=[1, 2])).group_by('a').len()", "spawn"),
    ],
)
def test_a_forked_worker_works_or_says_what_to_do(before, printed):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT.format(before=before)], capture_output=True, text=True
    )
    assert printed in done.stdout, done.stderr
