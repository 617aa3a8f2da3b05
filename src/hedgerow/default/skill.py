"""Each expert's record of regrets, as a smooth function of the horizon and the quantile level.

A series and the whole panel keep the same record. Log-weights add: the panel's, and then the series' own.
"""

from typing import Annotated

from hedgerow.default.arithmetic import clip
from hedgerow.lanes import Count, Record, Vector, log, sqrt
from hedgerow.rules.forecaster import exact
from hedgerow.rules.weigher import faded

HORIZON, SIDE, TAIL = range(3)
_LEAST_VARIANCE = 0.01  # of a coordinate: a trend over a narrower range is shrunk away
_FARTHEST = 2.0  # standard deviations of a coordinate, beyond which a trend is not extended
_SIDE_TILT = 0.3  # a trend from low to high quantiles is mostly passing bias, so it counts less


class Place(Record):
    """A row's coordinates."""

    horizon: float  # ln(1 + horizon)
    side: float  # from −1 for the lowest quantile to 1 for the highest
    tail: float  # its square

    def locate(self, horizon: int, level: float) -> None:
        self.horizon = log(1.0 + max(horizon, 0))
        self.side = 2.0 * level - 1.0
        self.tail = self.side * self.side


class Skill(Record):
    """Sums over rows: of the coordinates and their squares, of regrets, and of regrets times coordinates."""

    rows: float
    delays: float
    horizons: float
    horizon_squares: float
    sides: float
    tails: float
    tail_squares: float
    regret: Vector
    trends: Annotated[Vector, Count(3)]

    def add(self, regret: Vector, place: Place, delay: int) -> None:
        self.rows += 1.0
        self.delays += delay
        self.horizons += exact(place.horizon)
        self.horizon_squares += exact(place.horizon * place.horizon)
        self.sides += exact(place.side)
        self.tails += exact(place.tail)
        self.tail_squares += exact(place.tail * place.tail)
        self.regret += exact(regret)
        by_horizon, by_side, by_tail = self.trends[HORIZON], self.trends[SIDE], self.trends[TAIL]
        by_horizon += exact(place.horizon * regret)
        if place.side != 0.0:
            by_side += exact(place.side * regret)
            by_tail += exact(place.tail * regret)

    def fade(self, forget: float) -> None:
        self.rows, self.delays = faded(self.rows, forget), faded(self.delays, forget)
        self.horizons, self.horizon_squares = (
            faded(self.horizons, forget),
            faded(self.horizon_squares, forget),
        )
        self.sides, self.tails = faded(self.sides, forget), faded(self.tails, forget)
        self.tail_squares = faded(self.tail_squares, forget)
        self.regret[:] = faded(self.regret, forget)
        for axis in range(3 if self.tails > 0.0 else 1):
            self.trends[axis][:] = faded(self.trends[axis], forget)

    def merge(self, other: "Skill") -> None:
        self.rows, self.delays = self.rows + other.rows, self.delays + other.delays
        self.horizons += other.horizons
        self.horizon_squares += other.horizon_squares
        self.sides, self.tails = self.sides + other.sides, self.tails + other.tails
        self.tail_squares += other.tail_squares
        self.regret += other.regret
        for axis in range(3):
            self.trends[axis][:] = self.trends[axis] + other.trends[axis]


class Trend(Record):
    """The regression of each expert's regret on one coordinate."""

    centre: float
    reach: float  # 0 if the coordinate has not varied
    slope: Vector

    def fit(self, mean: float, mean_square: float, products: Vector, skill: Skill, tilt: float) -> None:
        variance, self.centre, self.reach = mean_square - mean * mean, mean, 0.0
        if variance > 1e-6:
            variance += _LEAST_VARIANCE
            self.reach = _FARTHEST * sqrt(variance)
            self.slope[:] = (products - mean * skill.regret) * (tilt / (variance * skill.rows))

    def add_to(self, out: Vector, coordinate: float) -> None:
        if self.reach > 0.0:
            out += clip(coordinate - self.centre, self.reach) * self.slope


class Profile(Record):
    """Each expert's average regret at any place, as fitted to a `Skill`."""

    mean: Vector
    horizon: Trend
    side: Trend
    tail: Trend

    def fit(self, skill: Skill, tilt: float) -> None:
        each, trends = 1.0 / skill.rows if skill.rows > 0.0 else 0.0, skill.trends
        self.mean[:] = each * skill.regret
        self.horizon.fit(each * skill.horizons, each * skill.horizon_squares, trends[HORIZON], skill, tilt)
        self.side.fit(each * skill.sides, each * skill.tails, trends[SIDE], skill, _SIDE_TILT * tilt)
        self.tail.fit(each * skill.tails, each * skill.tail_squares, trends[TAIL], skill, tilt)

    def at(self, out: Vector, place: Place) -> None:
        out[:] = self.mean
        self.horizon.add_to(out, place.horizon)
        self.side.add_to(out, place.side)
        self.tail.add_to(out, place.tail)
