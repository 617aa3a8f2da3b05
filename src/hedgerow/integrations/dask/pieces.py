"""What a worker does with one piece, which holds every row of some series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from hedgerow.engine.method import Method
from hedgerow.integrations.dask.exchange import Rows, addressed
from hedgerow.integrations.dask.findings import Findings
from hedgerow.integrations.dask.sources import Answer, as_table
from hedgerow.integrations.dask.survey import Reader
from hedgerow.panel import Intake, Panel
from hedgerow.tables.parts import add_intervals
from hedgerow.tables.plan import Plan, play
from hedgerow.tables.pooling import Pool, first_times
from hedgerow.tables.probabilities import completed
from hedgerow.tables.roster import Roster, is_sparse, seat, unit_of
from hedgerow.tables.settings import Settings
from hedgerow.tables.streams import stream_key
from hedgerow.tables.timing import has_forecast, with_origins
from hedgerow.tables.view import View

T = TypeVar("T")
_THREADS = 1  # Dask already runs a task on each of a worker's threads


@dataclass(frozen=True)
class Census:
    """What planning needs to know of the other pieces.

    Attributes:
        shortest: The shortest horizon among rows that have an origin.
        firsts: For each part, the `first_times` of every origin.
        rows, forecasts: The size of a long table's part.
        lanes: The most experts that one of its series or groups has.
    """

    shortest: int | None = None
    firsts: dict[str, pl.DataFrame] = field(default_factory=dict)
    rows: int = 0
    forecasts: int = 0
    lanes: int = 0

    @classmethod
    def merged(cls, several: Sequence["Census"]) -> "Census":
        return cls(
            min((one.shortest for one in several if one.shortest is not None), default=None),
            _by_part(lambda firsts: first_times(pl.concat(firsts)), [one.firsts for one in several]),
            sum(one.rows for one in several),
            sum(one.forecasts for one in several),
            max(one.lanes for one in several),
        )


def merged_pools(several: Sequence[dict[str, Pool]]) -> dict[str, Pool]:
    return _by_part(Pool.merged, several)


def folded_pools(pools: dict[str, Pool]) -> dict[str, Pool]:
    return {name: pool.folded() for name, pool in pools.items()}


def _by_part(merge: Callable[[list[T]], T], several: Sequence[dict[str, T]]) -> dict[str, T]:
    names = {name for one in several for name in one}
    return {name: merge([one[name] for one in several if name in one]) for name in names}


@dataclass(frozen=True)
class Played:
    """A piece's output, the outcomes of its rows, and what it adds to the summary."""

    answer: Answer
    y: pl.Series
    findings: Findings

    def __sizeof__(self) -> int:
        return 8 * len(self.y) * (len(self.answer.columns) + 2)


@dataclass(frozen=True)
class Player:
    """Each method is a task. It takes a piece's rows, None if it has none, and those of any second table."""

    reader: Reader
    settings: Settings
    census: Census = field(default_factory=Census)

    def count(self, rows: Rows | None, outcomes: Rows | None) -> Census:
        if rows is None:
            return Census()
        parts = self.reader.intake(rows, outcomes).parts
        main = next(iter(parts.values()))
        census = self._sizes(completed(main) if main.kind == "classes" else main)
        if "origin" not in main.keys.columns:
            return census
        shortest: Any = self.reader.clock.horizon(main.keys["origin"], main.keys["time"]).min()
        firsts = {
            name: first_times(self._placed(part, rows).keys.filter(has_forecast(part)))
            for name, part in parts.items()
        }
        return replace(census, shortest=shortest, firsts=firsts)

    def scout(self, rows: Rows | None, outcomes: Rows | None) -> dict[str, Pool]:
        plans = self._plans(self.reader.intake(rows, outcomes), rows) if rows else []
        return {
            name: Pool.gather(plan.work(method), plan.layout, False, _THREADS)
            for name, plan, method in plans
            if plan.pools(method)
        }

    def play(self, rows: Rows | None, outcomes: Rows | None, pools: dict[str, Pool]) -> Played | None:
        if rows is None:
            return None
        intake = self.reader.intake(rows, outcomes)
        view, answers = self._played(intake, rows, pools, keep_weights=False)
        answer, y = intake.finish(answers), next(iter(intake.parts.values())).keys["y"]
        return Played(answer, y, Findings.of(view, answer.numbers(rows.numbers)))

    def weigh(self, rows: Rows, outcomes: Rows | None, pools: dict[str, Pool]) -> Any:
        view, _ = self._played(self.reader.intake(rows, outcomes), rows, pools, keep_weights=True)
        return as_table(rows.frame.head(0)).native(view.weights)

    def _sizes(self, part: Panel) -> Census:
        """Only of a part that could need lanes."""
        unit = unit_of(stream_key(part.keys, part.kind, self.settings.by))
        if part.long is None or not unit:
            return Census()
        pairs = part.keys.select(unit)[part.long["row"]].with_columns(part.long["expert"]).unique()
        lanes = int(pairs.to_series().unique_counts().to_numpy().max(initial=0))
        return Census(rows=len(part.keys), forecasts=len(part.long), lanes=lanes)

    def _played(
        self, intake: Intake, rows: Rows, pools: dict[str, Pool], keep_weights: bool
    ) -> tuple[View, dict[str, dict[str, Any]]]:
        played = {
            name: play(plan, method, keep_weights, _THREADS, pools.get(name))
            for name, plan, method in self._plans(intake, rows)
        }
        answers, main = {name: {"combined": one.values} for name, one in played.items()}, next(iter(played))
        add_intervals(played[main], answers[main], intake.clock, {}, _THREADS)
        return View(played[main], answers[main], intake.clock), answers

    def _plans(self, intake: Intake, rows: Rows) -> list[tuple[str, Plan, Method]]:
        return [
            (name, self._plan(name, self._placed(part, rows)), self.settings.method(part, at == 0, None))
            for at, (name, part) in enumerate(intake.parts.items())
        ]

    def _placed(self, part: Panel, rows: Rows) -> Panel:
        """The part with the times and origins that it has within the whole table."""
        if self.reader.clock.counts_rows:
            return replace(part, keys=part.keys.with_columns(time=rows.numbers[part.keys["time"].to_numpy()]))
        return replace(part, keys=with_origins(part, self.reader.clock, self.census.shortest))

    def _plan(self, name: str, part: Panel) -> Plan:
        """The piece's plan, with the lanes that the whole table calls for."""
        census = self.census
        plan = Plan.back_test(part, self.reader.clock, self.settings, census.firsts.get(name))
        key = plan.layout.streams.columns
        if is_sparse(len(part.experts), census.rows, census.forecasts):
            nobody = plan.keys.select(unit_of(key)).clear(1)  # holds the last lane, as width affects rounding
            lanes = nobody.with_columns(expert=pl.Series([0]), lane=pl.Series([census.lanes - 1]))
            return replace(plan, seated=seat(plan.part, plan.keys, key, Roster(part.experts, lanes)))
        if plan.seated.roster.lanes is not None:
            return replace(plan, seated=seat(plan.part, plan.keys, key, None, in_lanes=False))
        return plan


def finished(rows: Rows | None, played: Played | None, columns: list[str]) -> Rows | None:
    """A piece's output. If any piece of a long table fills in its outcomes, all have that in `columns`."""
    if rows is None or played is None:
        return None
    answer = replace(played.answer, columns={n: played.answer.columns.get(n, played.y) for n in columns})
    return Rows(answer.beside(rows.frame), answer.numbers(rows.numbers))


def post_home(rows: Rows, starts: list[int]) -> Any:
    """Address output to the partitions that its rows came from."""
    return addressed(rows, homes(rows.numbers, starts))


def homes(numbers: Any, starts: list[int]) -> Any:
    return np.searchsorted(starts[:-1], numbers, "right") - 1
