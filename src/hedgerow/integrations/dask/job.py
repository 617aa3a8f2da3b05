"""The steps of combining on a cluster, in their order."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import dask
import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.default import Auto
from hedgerow.files.loaded import Reading
from hedgerow.integrations.dask.exchange import Rows, delivered, reduced, shared
from hedgerow.integrations.dask.findings import Findings, WholeView
from hedgerow.integrations.dask.pieces import (
    Census,
    Played,
    Player,
    finished,
    folded_pools,
    homes,
    merged_pools,
    post_home,
)
from hedgerow.integrations.dask.sources import Answer, Source
from hedgerow.integrations.dask.survey import Survey, survey
from hedgerow.panel import Panel
from hedgerow.panel.times import Timekeeper
from hedgerow.tables.entry import how_to_read
from hedgerow.tables.roster import check_prior
from hedgerow.tables.settings import Settings
from hedgerow.tables.summary import Summary, summarise


class Job:
    """A table, combined. Its pieces and their answers stay with the workers for as long as this lives.

    Attributes:
        view: The findings of all pieces.
        lengths: The rows of output in each partition.
        blank: An answer with no rows, and the output's columns.
    """

    def __init__(self, table: Source, settings: Settings, reading: Mapping[str, Any]) -> None:
        self._settings = settings = settings.resolved(None)
        columns, options = how_to_read(settings, None, reading)
        outcomes = options.get("outcomes")
        if outcomes is not None:
            files = Reading(None, None, options.get("decimal"), options.get("encoding"), columns.is_id)
            outcomes = Source.of(outcomes, files, "the table of outcomes")
        keeper = Timekeeper(None, options.get("unit"), options.get("dayfirst"))
        self._survey = found = survey(table, outcomes, columns, keeper, settings.by)
        self._intake = found.intake()
        parts = list(self._intake.parts.values())
        check_prior(settings.prior, {name for part in parts for name in part.experts})
        method = settings.method(parts[0], True, None)

        self._pieces = _pieces(found)
        self._player = Player(found.reader, settings)
        self._pools: Any = {}
        self._take_census(parts[0])
        if isinstance(method.rule, Auto) and method.rule.pool and not found.reader.clock.counts_rows:
            sums = reduced(merged_pools, self._each(Player.scout))
            (self._pools,) = dask.persist(dask.delayed(folded_pools)(sums))
        self._played = dask.persist(*self._each(Player.play, self._pools))

        self._starts = found.samplers[0].starts
        starts = shared(self._starts)
        pairs = zip(self._pieces, self._played, strict=True)
        briefs = dask.compute(*(dask.delayed(_brief)(rows, played, starts) for (rows, _), played in pairs))
        self._filled = [at for at, brief in enumerate(briefs) if brief]
        findings, blanks, lengths = zip(*(briefs[at] for at in self._filled), strict=True)
        self.view = WholeView(findings, parts[0], method, found.reader.clock)
        self.blank: Answer = max(blanks, key=lambda blank: len(blank.columns))
        self.lengths: list[int] = np.sum(lengths, axis=0).tolist()
        if outcomes and not any(one.has_outcomes for one in findings):
            self._intake = found.intake(is_strict=True)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.view, self._intake, self._settings, sum(self.lengths), list(self._intake.parts))

    def output(self) -> list[Any]:
        """For each partition of the input, a task that gives its `Rows` of output, or None."""
        columns, starts = list(self.blank.columns), shared(self._starts)
        pairs = zip(self._pieces, self._played, strict=True)
        done = [dask.delayed(finished)(rows, played, columns) for (rows, _), played in pairs]
        if self._survey.stays:
            return done
        return delivered(
            [dask.delayed(post_home)(done[at], starts) for at in self._filled], len(self.lengths)
        )

    def weights(self) -> list[Any]:
        """For each piece that has rows, a task that plays it again and gives its weights."""
        tasks = self._each(Player.weigh, self._pools)
        return [tasks[at] for at in self._filled]

    def _take_census(self, main: Panel) -> None:
        """Origins that are filled in depend on the shortest horizon, so then it takes two turns."""
        if "origin" in main.keys.columns or main.long is not None or main.kind == "classes":
            for _ in range(1 + self._survey.has_open_origins):
                census = reduced(Census.merged, self._each(Player.count)).compute()
                self._player = replace(self._player, census=census)

    def _each(self, task: Callable[..., Any], *more: Any) -> list[Any]:
        player = shared(self._player)
        return [dask.delayed(task)(player, *piece, *more) for piece in self._pieces]


def _pieces(found: Survey) -> list[tuple[Any, Any]]:
    """For each piece, the tasks that give its rows and those of any second table."""
    main = found.samplers[0]
    if found.stays:
        sides = [main.in_place() if main.source.files else dask.persist(*main.in_place())]
    else:
        pairs = zip(found.samplers, found.routers, strict=True)
        sides = [dask.persist(*delivered(sampler.posted(router), router.count)) for sampler, router in pairs]
    return list(zip_longest(sides[0], sides[1] if len(sides) > 1 else []))


def _brief(
    rows: Rows | None, played: Played | None, starts: list[int]
) -> tuple[Findings, Answer, NDArray[np.int64]] | None:
    if rows is None or played is None:
        return None
    answer = played.answer
    columns = {name: pl.Series(name, dtype=pl.Float64) for name in answer.columns}
    blank = Answer(columns, None if answer.rows is None else answer.rows.clear(), answer.kept)
    lengths = np.bincount(homes(answer.numbers(rows.numbers), starts), minlength=len(starts) - 1)
    return played.findings, blank, lengths
