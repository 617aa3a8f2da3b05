"""Random tables of every kind, and the files in which a daily job might receive them."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import hedgerow as hr

EXPERTS = ["a", "b", "c", "d"]
LEVELS = [0.1, 0.5, 0.9]
CLASSES = ["down", "flat", "up"]
KEYS = ["series", "origin", "time", "quantile", "class"]


@dataclass(frozen=True)
class Shape:
    """A kind of table. Expert d and the last series join late, and a fifth of the forecasts are missing."""

    horizons: tuple[int, ...] | None = (1, 2, 3)  # None: no origins
    series: int = 3
    origins: int = 10
    kind: str = "point"
    monthly: bool = False
    long: bool = False
    options: dict = field(default_factory=dict)

    @property
    def delay(self):
        """How long before an origin the latest time is whose outcome may be used."""
        return max(self.options.get("lag", 0), 1 - min(self.horizons or [1]))


SHAPES = {
    "overlapping": Shape(),
    "one series": Shape(series=1),
    "no origins": Shape(horizons=None),
    "nowcasts": Shape(horizons=(-1, 0, 1)),
    "lag": Shape(options={"lag": 2}),
    "monthly": Shape(monthly=True, horizons=(1, 3)),
    "long": Shape(long=True),
    "prior": Shape(options={"prior": {"a": 5.0, "d": 0.2}}),
    "all": Shape(options={"by": "all"}),
    "region": Shape(options={"by": "region"}),
    "intervals": Shape(horizons=(1, 2), options={"levels": [50, 90]}),
    "quantiles": Shape(kind="quantile", horizons=(0, 1), long=True),
    "classes": Shape(kind="class", horizons=(1, 2)),
    "brier": Shape(kind="class", horizons=(1,), options={"loss": "brier"}),
}


def steps(shape, seed):
    """A wide table whose times are whole numbers, in random order."""
    rng, rows = np.random.default_rng(seed), []
    for s in range(shape.series):
        truth = 20.0 + s + rng.normal(size=shape.origins + 10).cumsum()
        for origin in range(2 + 3 * (0 < s == shape.series - 1), 2 + shape.origins):
            for horizon in shape.horizons or [1]:
                key = {"series": f"s{s}", "origin": origin, "time": origin + horizon}
                awake = (rng.random(4) > 0.2) & [True, True, True, origin > 5]
                awake[0] |= not awake.any()
                rows += _forecast(shape, key, truth[origin + horizon], awake, rng)
    table = pl.DataFrame(rows).fill_nan(None).sample(fraction=1.0, shuffle=True, seed=seed)
    if shape.options.get("by") == "region":
        table = table.with_columns(region=pl.col("series").replace_strict({"s1": "west"}, default="east"))
    return table


def _forecast(shape, key, y, awake, rng):
    x = y + rng.normal([0, 0.5, -1, 0], [0.5, 1, 1, 0.3])
    if shape.kind == "class":
        chances = rng.dirichlet([2, 2, 2], size=4).T
        parts = [({"class": name, "y": CLASSES[int(y) % 3]}, chances[i]) for i, name in enumerate(CLASSES)]
    elif shape.kind == "quantile":
        parts = [({"quantile": q, "y": y}, x + (q - 0.5) * rng.uniform(0, 1, 4)) for q in LEVELS]
    else:
        parts = [({"y": y}, x)]
    return [key | more | dict(zip(EXPERTS, np.where(awake, x, np.nan), strict=True)) for more, x in parts]


def own_experts(series, times, joining=0):
    """Each series has three experts of its own, of which the first is exact and the last joins late."""
    grid = np.mgrid[:series, :times, :3].reshape(3, -1)
    table = pl.DataFrame(dict(zip(["series", "time", "k"], grid, strict=True)))
    table = table.filter(
        (pl.col("k") < 2) | (pl.col("time") > 1), pl.col("time") >= joining * (pl.col("series") > 9)
    )
    y = 10.0 + (pl.col("series") + pl.col("time")).sin()
    return table.select(
        "series", "time", y=y, expert=pl.format("{}-{}", "series", "k"), forecast=y + pl.col("k")
    )


def dressed(shape, table):
    """As a user has it: perhaps long, dated, or without origins."""
    if shape.long and "a" in table.columns:
        index = [name for name in table.columns if name not in EXPERTS]
        table = table.unpivot(EXPERTS, index=index, variable_name="expert", value_name="forecast")
        table = table.drop_nulls("forecast")
    if shape.monthly:
        table = table.with_columns(
            pl.lit(date(2023, 10, 1)).dt.offset_by(pl.format("{}mo", name)).dt.month_end().alias(name)
            for name in ("origin", "time")
            if name in table.columns
        )
    return table if shape.horizons else table.drop("origin", strict=False)


def answers(*tables):
    """The output columns of some results, in the order of their keys."""
    kept = [t.select(pl.selectors.by_name(KEYS, require_all=False), "^combined.*$") for t in tables]
    table = pl.concat(kept, how="diagonal").drop_nulls("combined")
    return table.sort([name for name in KEYS if name in table.columns])


def deliveries(shape, table, style):
    """For each day, the calls to make: a table, and perhaps a second one of outcomes."""
    outcomes = table.unique(["series", "time"]).select("series", "time", "y")
    for day in table["origin"].unique().sort():
        is_known, is_fresh = pl.col("time") <= day - shape.delay, pl.col("time") == day - shape.delay
        new, fresh = table.filter(origin=day), dressed(shape, outcomes.filter(is_fresh))
        if style == "history":
            known = table.filter(pl.col("origin") <= day).with_columns(pl.when(is_known).then("y"))
            yield dressed(shape, known), None
        elif style == "rows":
            yield dressed(shape, new), None
        elif style == "second table" or fresh.is_empty():
            yield dressed(shape, new.drop("y")), fresh if len(fresh) else None
        elif (
            style == "one table" and not shape.long and shape.kind == "point" and "region" not in new.columns
        ):
            yield pl.concat([fresh, dressed(shape, new.drop("y"))], how="diagonal"), None
        else:
            yield fresh, None
            yield dressed(shape, new.drop("y")), None


STYLES = ["rows", "history", "second table", "one table", "outcomes apart"]


def check_day_by_day(shape, style, seed, state):
    """The daily job must give a back-test's forecasts, and a row that is given again must not change."""
    table, options = steps(shape, seed), shape.options | {"unit": "month" if shape.monthly else 1}
    found = [
        hr.combine(rows, state=state, outcomes=outcomes, **options).table
        for rows, outcomes in deliveries(shape, table, style)
    ]
    expected = answers(hr.combine(dressed(shape, table), **shape.options).table)
    assert_frame_equal(answers(*found).unique(maintain_order=True), expected, rel_tol=1e-9)


def revised_releases(table, seed):
    """Each outcome comes up to a step late, and two in three are revised within the next four steps."""
    rng = np.random.default_rng(seed)
    last = table.unique(["series", "time"]).select("series", "time", "y").sort("series", "time")
    first = last.with_columns(as_of=pl.col("time") + rng.integers(0, 2, len(last)))
    revised = first.with_columns(pl.col("as_of") + rng.integers(1, 5, len(last))).filter(
        pl.col("time") % 3 > 0
    )
    return pl.concat([first.with_columns(pl.col("y") + rng.normal(size=len(last))), revised])
