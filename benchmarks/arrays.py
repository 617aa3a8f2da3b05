"""`replay` and `play`: beside opera, for every rule and loss, at many sizes, and over a very long run."""

import functools
import time

import numpy as np
from measure import forecasts, heading, megabytes, peak, row, seconds, timed
from peers import opera_seconds, opera_version

import hedgerow as hr
from hedgerow.rules import RULES

MATCHES = [
    ("Hedge", hr.Hedge(rate=0.01), "EWA", 0.01),
    ("ML-Poly", "mlpoly", "MLpol", None),
    ("BOA", "boa", "BOA", None),
]


def replaying(x, y, rule, threads=1, **options):
    return functools.partial(hr.replay, x, y, rule=rule, threads=threads, **options)


def beside_opera():
    peer = f"opera {opera_version()}, C++" if opera_version() else "opera is not installed"
    heading(
        "Per round and expert, one thread, weights returned",
        "Work",
        "hedgerow",
        peer,
        "Times faster",
        "Target",
    )

    def versus(label, ours, theirs, target):
        row(
            label, seconds(ours), *([seconds(theirs), f"{theirs / ours:.1f}"] if theirs else ["", ""]), target
        )

    def opera(x, y, *model):
        return (opera_seconds(x, y, *model) or 0) / x.size

    for shape, target in (((200_000, 10), 10), ((10_000, 1_000), 30), ((1_000, 200, 10), 20)):
        x, y = forecasts(*shape)
        for name, rule, *model in MATCHES:
            label = f"{name}, {' × '.join(f'{n:,}' for n in shape)}"
            versus(label, timed(replaying(x, y, rule), 2) / x.size, opera(x, y, *model), target)
    x, y = forecasts(200_000, 10)
    auto = timed(replaying(x, y, "auto"), 2) / x.size
    versus(
        "`auto`, 200,000 × 10; opera's self-tuned Hedge on 10,000 of them",
        auto,
        opera(x[:10_000], y[:10_000], "EWA"),
        20,
    )
    versus("`auto`; opera's ML-Poly", auto, opera(x, y, "MLpol"), "1 (aim)")
    heading(
        "Threads, 1,000 series × 1,000 rounds × 10 experts", "Rule", "One", "Two", "Times faster", "Target"
    )
    x, y = forecasts(1_000, 1_000, 10)
    for rule in ("mlpoly", "auto"):
        one, two = (timed(replaying(x, y, rule, threads), 3) for threads in (1, 2))
        row(rule, seconds(one), seconds(two), f"{one / two:.2f}", 1.7)


def beside_reading(label, x, work):
    ours, reading = timed(work), timed(x.sum, 0.1)
    row(label, seconds(ours), seconds(ours / x.size), f"{ours / reading:.0f}", megabytes(peak(work)))


COLUMNS = ("Work", "Time", "Per round and expert", "Times one read of the input", "Extra memory")


def rules_and_losses():
    heading("Every rule and loss, 70,000 × 13", *COLUMNS)
    x, y = forecasts(70_000, 13)
    votes, chances = (x > 50).astype(float), 1 / (1 + np.exp(50 - x))
    rules = [rule() for rule in dict.fromkeys(RULES.values())]
    for rule in [
        hr.Auto(),
        *rules,
        hr.Hedge(rate=0.1),
        hr.Hedge(rate=lambda t: t**-0.5),
        hr.FixedShare(0.1, 0.01),
        hr.MLPoly(forget=0.01),
    ]:
        data = (votes, (y > 50).astype(float)) if isinstance(rule, hr.WeightedMajority) else (x, y)
        beside_reading(rule, x, replaying(*data, rule))
    for loss in (
        "absolute",
        "pinball(0.8)",
        "percentage",
        "huber",
        "log",
        "brier",
        lambda y, f: abs(f - y) ** 1.5,
    ):
        data = (chances, (y > 50).astype(float)) if loss in ("log", "brier") else (x, y)
        beside_reading(
            f"MLPoly, {'own' if callable(loss) else loss} loss", x, replaying(*data, "mlpoly", loss=loss)
        )
    for rule in ("hedge", "adahedge"):
        beside_reading(f"`play`, {rule}", x, functools.partial(hr.play, x, rule))


def sizes():
    heading("Sizes and layouts, ML-Poly and `auto`", *COLUMNS)
    shapes = [
        (50, 3),
        (10_000_000, 2),
        (1_000_000, 37),
        (30_000, 300),
        (100, 100_000),
        (1_000_000, 5, 4),
        (3, 300_000, 7),
    ]
    for shape in shapes:
        x, y = forecasts(*shape)
        for rule in ("mlpoly", "auto"):
            beside_reading(f"{' × '.join(f'{n:,}' for n in shape)}, {rule}", x, replaying(x, y, rule))
    x, y = forecasts(400_000, 20)
    gaps = np.where(np.random.default_rng(1).random(x.shape) < 0.5, np.nan, x)
    variants = {
        "400,000 × 20": (x, {}),
        "without weights": (x, {"keep_weights": False}),
        "half missing": (gaps, {}),
        "delay of 5,000": (x, {"delay": 5_000}),
        "float32": (x.astype(np.float32), {}),
        "column-major": (np.asfortranarray(x), {}),
        "awake levels": (x, {"awake": np.full(x.shape, 0.5)}),
    }
    for label, (data, options) in variants.items():
        for rule in ("mlpoly", "auto"):
            beside_reading(f"{label}, {rule}", data, replaying(data, y, rule, **options))


def endurance():
    """One expert falls asleep for good, so that everything the rule holds about it fades toward 0."""
    columns = (
        "Rule",
        "Per round: first million",
        "All",
        "Weights add up to 1 within",
        "Error, last million ÷ first",
    )
    heading("100 million rounds, 3 experts", *columns)
    x, y = (np.tile(a.astype(np.float32), (100,) + (1,) * (a.ndim - 1)) for a in forecasts(1_000_000, 3))
    x[1_000:, 0], y = np.nan, y.astype(float)
    for rule in (
        "hedge",
        "adahedge",
        "mlpoly",
        "boa",
        "mlewa(forget=0.01)",
        "fixedshare(0.1, 0.001)",
        "auto",
    ):
        short = timed(replaying(x[:1_000_000], y[:1_000_000], rule, keep_weights=False))
        start = time.perf_counter()
        run = hr.replay(x, y, rule=rule, keep_weights=False)
        whole = time.perf_counter() - start
        first, last = (
            np.std(run.predictions[part] - y[part]) for part in (slice(1_000_000), slice(-1_000_000, None))
        )
        gap = abs(run.final_weights.sum() - 1)
        row(rule, seconds(short / 1e6), seconds(whole / len(y)), f"{gap:.0e}", f"{last / first:.4f}")
