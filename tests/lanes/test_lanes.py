"""Compiled code against the same source run as plain NumPy."""

from collections.abc import Sequence
from typing import Annotated, get_args

import numpy as np
import pytest

from hedgerow import lanes
from hedgerow.lanes import Count, Extra, Integers, Record, Rows, Square, Vector, Width, bind


class Sums(Record):
    count: int
    values: Vector

    def add(self, row):
        self.count += 1
        self.values += lanes.where(row == row, row, 0.0)
        return lanes.largest(self.values), lanes.total(row > 0.0)


class Mixed(Record):
    rows: Rows
    order: Integers
    length: int
    result: float
    pair: Annotated[Sequence[Sums], Count(2)]
    wider: Annotated[Vector, Extra(2)]
    few: Annotated[Vector, Width(3)]
    outer: Square

    def run(self):
        for i in range(self.length):
            top, positive = self.pair[0].add(self.rows[self.order[i]])
            self.result += top * positive + lanes.smallest(abs(self.pair[0].values))
        lanes.copy(self.pair[1], self.pair[0])
        values = self.pair[1].values
        self.wider[:] = 2.0
        self.wider[self.width + 1] = lanes.total(self.wider)
        self.few[1] = lanes.anyof((values > 1.0) & ~(values > 3.0))
        for k in range(self.width):
            self.outer[k][:] = lanes.maximum(values[k] * values, -values) / lanes.sqrt(2.0 + values * values)


class Functions(Record):
    x: Vector
    exps: Vector
    logs: Vector

    def run(self):
        self.exps[:] = lanes.exp(self.x)
        self.logs[:] = lanes.log(self.exps + 1e-300)


def filled(width):
    rng = np.random.default_rng(width)
    record = Mixed.zeros(width)
    record.rows = np.where(rng.random((9, width)) < 0.2, np.nan, rng.normal(size=(9, width)))
    record.order, record.length = rng.permutation(9), 9
    return record


@pytest.mark.parametrize("width", [1, 3, 7, 8, 9, 40])
def test_compiled_code_agrees_with_numpy(width):
    plain, fast = filled(width), filled(width)
    with lanes.interpreting():
        bind(plain, "run")()
    bind(fast, "run")()
    assert fast.pair[1].count == 9
    np.testing.assert_allclose(fast.pair[1].values, plain.pair[1].values, rtol=1e-14)
    for name in ("result", "wider", "few", "outer"):
        np.testing.assert_allclose(getattr(fast, name), getattr(plain, name), rtol=1e-13)


def test_exp_and_log_are_accurate_to_rounding():
    record = Functions.zeros(20_001)
    record.x = np.linspace(-700, 700, 20_001)
    bind(record, "run")()
    np.testing.assert_allclose(record.exps, np.where(record.x > -600, np.exp(record.x), 0), rtol=1e-15)
    np.testing.assert_allclose(record.logs, np.log(record.exps + 1e-300), rtol=1e-15, atol=1e-16)


def test_a_vector_can_be_part_of_a_union():
    assert get_args(Vector | None) == (Vector, type(None))


def test_widening_keeps_every_value_and_opens_zeros():
    record = filled(3)
    record.run()
    wider = record.widened(11)
    np.testing.assert_array_equal(wider.wider, [2, 2, 2, *[0] * 8, 2, 10])
    np.testing.assert_array_equal(wider.outer, np.pad(record.outer, (0, 8)))
    np.testing.assert_array_equal(wider.pair[1].values, np.pad(record.pair[1].values, (0, 8)))
