"""Large runs take a loop that is compiled for their width. It must give what the general one gives."""

import tracemalloc

import numpy as np
import pytest
from reference import forecasters

import hedgerow as hr
from hedgerow.default.rule import Default


def data(*shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape)
    return np.where(rng.random(shape) < 0.1, np.nan, x), rng.normal(size=shape[:-1])


@pytest.mark.parametrize(("rule", "widths"), [("mlpoly", (9, 16)), ("auto", (7,))])
def test_a_large_panel_equals_its_series_run_alone(rule, widths):
    for experts in widths:
        x, y = data(int(Default.tailored_from) // (100 * experts) + 1, 100, experts)
        run = hr.replay(x, y, rule, delay=2, threads=2)
        for series in (0, len(x) // 2, -1):
            np.testing.assert_equal(
                run.weights[series], hr.replay(x[series], y[series], rule, delay=2).weights
            )


@pytest.mark.parametrize("experts", [2, 7, 8, 9, 16, 17, 65])
def test_widths_around_a_block_of_lanes(experts):
    x, y = data(20, experts)
    for rule in (hr.Hedge(), hr.Ridge(), hr.Median()):
        np.testing.assert_allclose(
            hr.replay(x, y, rule).predictions, forecasters.replay(x, y, rule), atol=1e-9
        )


def test_the_earliest_fault_is_reported_on_any_number_of_threads():
    x, y = data(200, 150, 9)
    x[[60, 61, 199], [149, 0, 0], 4] = np.inf
    for threads in (1, 2):
        with pytest.raises(hr.InputError, match="series 60, row 149, column 4"):
            hr.replay(x, y, threads=threads)


def test_memory_beyond_the_predictions_does_not_grow_with_the_rounds():
    x, y = data(28_000, 10)
    hr.replay(x[:9], y[:9])
    extra = []
    for rounds in (1_000, 28_000):
        tracemalloc.start()
        hr.replay(x[:rounds], y[:rounds], keep_weights=False, delay=3)
        extra.append(tracemalloc.get_traced_memory()[1] - 8 * rounds)
        tracemalloc.stop()
    assert extra[1] < extra[0] + 20_000
