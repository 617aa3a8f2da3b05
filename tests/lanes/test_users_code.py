"""Whatever a user's code writes does what NumPy does, or is refused with its line."""

import random
import runpy
import textwrap

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.lanes import RuleError, bind, interpreting
from hedgerow.rules.forecaster import Forecaster

HEADER = """
import math
from typing import Annotated
import numpy as np
import hedgerow as hr
from hedgerow.lanes import *
from hedgerow.rules.weigher import average, exponentiate

TABLE, PAIR = np.ones(3), (1.0, 2.0)

def unmarked(x):
    return x

@compiled
def doubled(x):
    return 2.0 * x

@compiled
def clear_then_sum(target, expression):
    target[:] = 0.0
    return expression.sum()

class Base(Record):
    def bump(self):
        self.a += 1.0
        return 1.0

class Case(Base):
    case: int
    k: int
    s: float
    unset: Doubles
    a: Vector
    b: Vector
    c: Vector
    few: Annotated[Vector, Width(3)]
    grid: Square
"""
ODD = [np.nan, np.inf, -np.inf, 0.0, 1.0, -1.0, 1e-310, 800.0, -650.0]


def define(folder, *bodies):
    """A record whose `run` runs the body that `case` chooses."""
    source = HEADER + "    def run(self):\n"
    source += "".join(f"        if self.case == {i}: self.case{i}()\n" for i in range(len(bodies)))
    for i, body in enumerate(bodies):
        source += f"    def case{i}(self):\n        a, b, c, k, s = self.a, self.b, self.c, self.k, self.s\n"
        source += textwrap.indent(body, " " * 8) + "\n"
    (path := folder / f"rule{len(list(folder.iterdir()))}.py").write_text(source)
    return runpy.run_path(str(path))["Case"]


def ran(record_type, case=0, width=11, odd=False, interpret=False):
    rng, record = np.random.default_rng(width), record_type.zeros(width)
    record.data[...] = rng.normal(size=record.data.shape)
    record.case, record.k, record.unset = case, 2, None
    for vector in (record.a, record.b) if odd else ():
        vector[:] = np.where(rng.random(width) < 0.5, rng.choice(ODD, width), vector)
    with interpreting(interpret):
        bind(record, "run")()
    return np.r_[record.k, record.s, record.a, record.b, record.c, record.few, record.grid.ravel()]


def assert_as_numpy(record_type, case, body, **options):
    found, wanted = (ran(record_type, case, interpret=mode, **options) for mode in (False, True))
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12, err_msg=f"{body}\n{options}")


def assert_shows(error, folder, line):
    place, source, _ = str(error).splitlines()
    path, number, _ = place.split(", ")
    written = (folder / path).read_text().splitlines()[int(number.removeprefix("line ")) - 1]
    assert written.strip() == source.strip() == line.strip()


FORMS = {
    "v": "a ; b ; ({v} + {n}) ; ({v} - {v}) ; ({n} * {v}) ; ({v} / {v}) ; (-{v}) ; abs({v}) ; ({v} ** 2)"
    " ; ({v} * {m}) ; ({m} + 1.0) ; (2.0 ** {v}) ; np.maximum({v}, {n}) ; np.minimum({v}, {v}) ; np.abs({v})"
    " ; maximum({v}, {v}) ; minimum({n}, {v}) ; np.where({m}, {v}, {n}) ; where({v}, {n}, {m}) ; np.exp({v})"
    " ; exp({v}) ; np.log({v}) ; log({v}) ; np.sqrt({v}) ; np.clip({v}, -0.5, {n}) ; np.log1p({v})"
    " ; np.expm1({v}) ; np.tanh({v}) ; np.square({v}) ; np.floor(a) ; np.ceil(b) ; rint(a) ; doubled({v})"
    " ; np.power(abs({v}), {n}) ; self.grid[{i}] ; a[:] ; {v}.clip(0, 1)",
    "m": "(a > 0) ; (a <= b) ; (a == b) ; (b != b) ; ({v} < 0.3) ; ({m} & {m}) ; ({m} | (s > 0)) ; (~{m})"
    " ; ({m} ^ {m}) ; ({m} * {m}) ; np.isnan({v}) ; np.isfinite({v})",
    "n": "s ; 3 ; k ; a[{i}] ; {v}.sum() ; np.max({v}) ; {v}.min() ; largest({v}) ; smallest({v})"
    " ; total({m}) ; np.mean({v}) ; ({v} @ {v}) ; np.dot({v}, {m}) ; a[{i}:{i}].sum() ; len({v})"
    " ; max(b[{i}], {n})"
    " ; min({n}, a[{i}]) ; np.exp({n}) ; (k // -3) ; (-k % 3) ; (s % 0.3) ; (s // 0.3) ; (s**k) ; (k**2)"
    " ; int({m}.any()) ; int({m}.all()) ; np.maximum({n}, b[{i}]) ; PAIR[k - 1]",
    "i": "0 ; -1 ; k ; -k ; 1 ; (k - 3) ; (self.width - 1)",
    "s": "c[:] = {v} ; c += {v} ; a *= {v} ; self.c = {v} ; self.b -= {m} ; c[{m}] = {n} ; self.s = {n}"
    " ; c[{i}] = {n} ; c[{i}] += {n} ; c[{i}:{i}] = {n} ; c[:{i}] += {n} ; self.grid[{i}] = {v} ; c[:] = {m}",
}


def generate(rng, kind, depth=3):
    class Holes(dict):
        def __missing__(self, key):
            return generate(rng, key, depth - 1)

    forms = [form for form in FORMS[kind].split(" ; ") if depth > 0 or "{" not in form]
    return rng.choice(forms).format_map(Holes())


def test_generated_statements_do_what_numpy_does(tmp_path):
    rng = random.Random(0)
    bodies = [generate(rng, "s") for _ in range(120)]
    record_type = define(tmp_path, *bodies)
    for case, body in enumerate(bodies):
        for width, odd in ((3, False), (8, True), (11, False), (19, True)):
            assert_as_numpy(record_type, case, body, width=width, odd=odd)


def test_generated_aliasing_is_refused_or_harmless(tmp_path):
    rng, refused = random.Random(0), 0
    reads = ["{} * 2.0", "doubled({})", "{} > 0", "({} + 1.0, 1)[0]", "(a if k else {}) - 1.0", "{}"]
    writes = [
        "{}[:] = 1.0",
        "{}[k] = 5.0",
        "{}[1:] *= 2.0",
        "exponentiate({}, True)",
        "clear_then_sum({}, c)",
    ]
    writes += ["self.bump()", "for v in ({}, c): v += 1.0", "if k: head({}, 2)[:] = 0.0"]
    vectors = ["a", "self.a", "b", "self.grid[0]", "self.grid[k - 2]"]
    for _ in range(40):
        read, write = (rng.choice(forms).format(rng.choice(vectors)) for forms in (reads, writes))
        body = f"old = {read}\n{write}\nc[:] = old"
        try:
            assert_as_numpy(define(tmp_path, body), 0, body)
        except RuleError as error:
            assert_shows(error, tmp_path, write)
            refused += 1
    assert 10 < refused < 25


SUPPORTED = [
    "a[:1] = 3",
    "a[-1] = 3",
    "a[5:2] = 3\nself.s = a[5:2].sum() + len(a[-99:99])",
    "a[1:] = a[:-1]",
    "a[:-1] += a[1:]",
    "a[1:10][2:] = b[:7] * c[-7:]",
    "head(a, 2)[:] = 7.0",
    "self.few = a[:3]",
    "a **= 2\nself.grid[1] += a",
    "old = a * 1.0\nb[:] = 0.0\nc[:] = old",
    "old = self.grid[0] * 1.0\nself.grid[1] = 0.0\nc[:] = old",
    "for i in range(3):\n    step = a * 0.5\n    a += step",
    "for i in range(3):\n    a, b = b, a\n    a += b",
    "self.s = clear_then_sum(a, b * 2.0) + Base.bump(self)",
    "self.s = round(s, 1) + math.gcd(k, 4) + math.lgamma(k)",
    "assert k == 2, f'k is {k}'",
]


def test_what_a_numpy_user_would_write(tmp_path):
    record_type = define(tmp_path, *SUPPORTED)
    for case, body in enumerate(SUPPORTED):
        assert_as_numpy(record_type, case, body)


FAILING = {
    "a[11] = 3": "out of range",
    "a[-12] = 3": "out of range",
    "self.s = a[k * 50]": "out of range",
    "self.s = a[:2][k]": "out of range",
    "self.grid[k + 9][0] = 1.0": "out of range",
    "self.s = self.unset[0]": "out of range",
    "c[:] = a + self.few": "different lengths",
    "self.few = a": "different lengths",
    "self.s = average(self.few, a, 1.0)": "different lengths",
    "a[1:] += a[:-1]": "overlaps",
    "self.s = a[:0].max()": "empty",
    "self.k = int(s * math.nan)": "NaN",
    "self.s = PAIR[k]": "raised",
    "assert k == 3, 'no'": "raised",
    "if k: raise ValueError(f'k is {k}')": "raised",
}


def test_a_failure_at_run_time_shows_its_line(tmp_path):
    record_type = define(tmp_path, *FAILING)
    for case, (line, reason) in enumerate(FAILING.items()):
        with pytest.raises(RuleError, match=reason) as caught:
            ran(record_type, case)
        assert_shows(caught.value, tmp_path, line)


REFUSED = {  # the line at fault is the one that ends in #, or the only one
    "old = a * 1.0\na += 1.0  #\nc[:] = old": "`old` reads",
    "old = a * 1.0\nfor i in range(2):\n    c += old\n    a[i] = 0.0  #": "`old` reads",
    "c[:] = a * 2.0 + self.bump()": "an expression reads",
    "sums = a\nfor i in range(2): sums = sums + b  #\nc[:] = sums": "path to path",
    "e = a * 2.0\ne += 1.0  #": "only a stored vector changes",
    "if k: late = a\nc[:] = late  #": "`late` may be used before",
    "print(s)": "HEDGEROW_INTERPRET=1",
    "c[:] = maximun(a, b)": "`maximun` is not defined",
    "c[:] = np.maximun(a, b)": "`maximun` is not defined",
    "c[:] = self.gird[0]": "no `gird`.*`grid`",
    "self.ss = 1.0": "no `ss`",
    "c[:] = a.copy()": "a vector has no `copy`",
    "c[:] = np.cumsum(a)": "cannot call `cumsum`; of NumPy it has abs",
    "c[:] = unmarked(a)": "mark it",
    "c[:] = doubled(a, b)": "given 2 arguments",
    "c[:] = doubled(*(a,))": "by position",
    "self.s = a.sum(axis=0)": "by position",
    "self.s = average(a, b * 2.0, 1.0)": "in `average`",
    "if a > 0: pass": r"\.any\(\)",
    "self.k = not a": "",
    "c[:] = 0.0 < a < 1.0": r"\.any\(\)",
    "self.s = max(a)": "",
    "self.s = max(a, b)": "",
    "c[:] = ~a": "`~` does not take a vector",
    "c[:] = a & (b > 0)": "`&` does not take a vector and a mask",
    "c[:] = (a > 0) + (b > 0)": "does not take a mask and a mask",
    "c[:] = -(a > 0)": "does not take a mask",
    "c[:] = a // 2": "`//` does not take",
    "c[:] = a % 2": "`%` does not take",
    "self.k = (s > 0) + (k > 0)": "truth values",
    "self.k = ~(s > 0)": "truth values",
    "self.s = 2**-k": "constant exponent",
    "self.k = s": "cannot hold a float",
    "self.s = a": "cannot hold a vector",
    "a[s:] = 0.0": "must be ints",
    "import os": "",
    "a[::2] = 0.0": "does not take a vector and a slice",
    "self.s = a[s]": "indexing does not take",
    "self.s = a[a > 0].sum()": "indexing does not take",
    "self.s = TABLE[k]": "a value must be",
    "self.k = self.unset is None": "`is`",
    "for x in a: pass": "",
    "self.s = [1.0][0]": "no lists",
    "self.run()": "recursion",
    "try: self.s = 1.0  #\nexcept Exception: pass": "`try`",
}


@pytest.mark.parametrize("body", REFUSED)
def test_a_refusal_shows_its_line(tmp_path, body):
    with pytest.raises(RuleError, match=REFUSED[body] or "cannot do this|does not take") as caught:
        ran(define(tmp_path, body))
    assert_shows(caught.value, tmp_path, max(body.splitlines(), key=lambda line: line.endswith("#")))


def test_an_expression_that_a_helper_spoils_is_refused_at_the_store(tmp_path):
    with pytest.raises(RuleError, match="`expression` reads") as caught:
        ran(define(tmp_path, "self.s = clear_then_sum(a, self.a * 2.0)"))
    assert_shows(caught.value, tmp_path, "target[:] = 0.0")


class Reckless(hr.Weigher):
    def score(self, awake, scores):
        scores[2] = 1.0

    def learn(self, regret):
        pass


class Unfinished(hr.Weigher):
    pass


def rule_of(weigher):
    return type("Own", (hr.Rule,), {"state": weigher}, listed=False)()


def test_a_failure_comes_out_of_every_interface():
    rule = rule_of(Reckless)
    for run in (
        lambda: hr.replay(np.ones((400, 300, 2)), np.ones((400, 300)), rule, threads=2),
        lambda: hr.Combiner(rule).predict([1.0, 2.0]),
        lambda: hr.Learner(2, rule).weights,
    ):
        with pytest.raises(hr.HedgerowError, match=r"in Reckless.score\n +scores\[2\] = 1.0\n.*out of range"):
            run()
    assert hr.Combiner(rule).predict([1.0, 2.0, 3.0]) == 3.0


class Silent(Forecaster):
    def issue(self, round, context, weights):
        weights[:] = round.awake


def test_a_missing_result_is_laid_at_the_method():
    rule = type("Own", (hr.Median,), {"forecaster": lambda self, loss: Silent}, listed=False)()
    with pytest.raises(RuleError, match=r"in Silent.issue\n +def issue.*\nits result cannot be used"):
        hr.replay([[1.0]], [1.0], rule)


class Quartic(hr.Loss):
    @staticmethod
    def value(y, f, parameter):
        return np.abs(f - y) ** 4

    @staticmethod
    def slope(y, f, parameter):
        return 4 * (f - y) ** 3


def test_a_users_formula_serves_as_a_loss():
    x, y = np.random.default_rng(0).random((20, 3)), np.full(20, 0.5)
    wanted = hr.replay(x, y, "hedge", lambda y, f: (f - y) ** 4).predictions
    np.testing.assert_allclose(hr.replay(x, y, "hedge", Quartic()).predictions, wanted, rtol=1e-12)


def test_a_missing_method_is_named():
    with pytest.raises(RuleError, match=r"(?s)Weigher\.(score|learn).*must define"):
        hr.replay([[1.0]], [1.0], rule_of(Unfinished))
