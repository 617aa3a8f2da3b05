"""The loop. It issues and learns along a tape, for any forecaster."""

import functools
import math
from typing import Annotated, Any

from hedgerow.engine.cells import BLOCK, Source
from hedgerow.engine.tape import Tape
from hedgerow.lanes import Doubles, Outside, Record, Rows, Vector, anyof, call, copy, peek, total, where
from hedgerow.losses.judge import LIMIT
from hedgerow.rules.forecaster import Context, Forecaster, Round

BAD_FORECAST, BAD_LEVEL, BAD_OUTCOME, BAD_LOSS, BAD_RATE, STOPPED = range(1, 7)
_FAINTEST = 1e-100  # a lower awake level is sleep, so that the sum of the weights can be inverted


class Stream(Record):
    """One sequence of rounds: its forecaster's state, and the facts that a certificate needs."""

    rounds: int
    late: int  # rounds whose outcome was learned after something else had changed the weights
    experts: int
    loss: float
    prior: Vector  # 0 for an expert who does not exist yet
    regret: Vector  # true, not linearised
    weights: Vector  # what the latest round's experts would get now
    latest_x: Vector
    latest_awake: Vector
    forecaster: Forecaster


class Job(Record):
    """One thread's view of a run. `play` returns 0, or a fault that it found before changing any state."""

    first: int  # the streams to play
    last: int
    base: int  # the stream that `states` starts with
    everyone: int  # whether all experts exist from the start
    flush: int  # whether to learn every outcome at the end, due or not
    review: int  # whether to fill in each stream's `weights` then
    stop_at: int  # the address of a number that another thread sets, to stop the job
    done: int
    fault_at: int
    ring_mask: int
    snapshot_step: int
    states: Annotated[Any, Outside(Stream)]
    fresh: Annotated[Any, Outside(Stream)]  # the start of every stream, or
    starts: Annotated[Any, Outside(Stream)]  # of each; with neither, `states` go on in place
    saved: Annotated[Any, Outside(Stream)]  # each stream's state before the flush
    snapshots: Annotated[Any, Outside(Stream)]
    ring: Annotated[Any, Outside(Round)]
    kept: Annotated[Any, Outside(Round)]
    spare: Annotated[Any, Outside(Round)]  # after a fault, the round at fault
    parameters: Doubles  # of the loss, for each stream
    priors: Rows  # for each stream, instead of `prior`
    predictions: Doubles
    corrections: Doubles
    weights: Rows
    sparse_weights: Doubles
    prior: Vector
    tape: Tape
    forecasts: Source
    levels: Source
    context: Context

    def play(self) -> int:
        for stream in range(self.first, self.last):
            state = self.states[stream - self.base]
            if self.fresh or self.starts:
                copy(state, self.starts[stream] if self.starts else self.fresh[0])
            if self.parameters:
                self.context.judge.parameter = self.parameters[stream]
            if self.priors:
                self.prior[:] = self.priors[stream]
            fault = self.play_stream(stream, state)
            if fault:
                return fault
        return 0

    def play_stream(self, stream: int, state: Stream) -> int:
        tape = self.tape
        turn, stop = tape.offsets[stream], tape.offsets[stream + 1]
        opening = turn + (tape.resumed[stream] if tape.resumed else 0)
        for position in range(opening, stop + 1):
            closing = position == stop
            if closing and self.saved:
                copy(self.saved[stream], state)
            while turn < position and (self.flush != 0 if closing else tape.is_due(turn, position)):
                fault = self.learn(state, tape.queued(turn))
                if fault:
                    return fault
                turn += 1
            if closing and not self.review:
                break
            round = self.spare[0] if closing else self.round_at(position)
            if closing:
                round.x[:] = state.latest_x
                round.awake[:] = state.latest_awake
                self.context.row, self.context.tag = -1, -1 - stream
            else:
                fault = self.read(round, position, opening, stop)
                if fault:
                    return fault
                if position == stop - 1:
                    state.latest_x[:] = round.x
                    state.latest_awake[:] = round.awake
            self.issue(state, round)
            if not closing:
                self.write(state, round)
        return 0

    def round_at(self, position: int) -> Any:
        slot = self.tape.slots[position] if self.tape.slots else -1
        return self.kept[slot] if slot >= 0 else self.ring[position & self.ring_mask]

    def visit(self, position: int) -> None:
        self.context.row = self.tape.order[position] if self.tape.order else position
        if self.tape.tags:
            self.context.tag = self.tape.tags[position]

    def fail(self, fault: int, position: int, round: Round) -> int:
        self.fault_at = position
        copy(self.spare[0], round)
        return fault

    def read(self, round: Round, position: int, opening: int, stop: int) -> int:
        staged = (position - opening) & (BLOCK - 1)
        has_levels = bool(self.levels.rows) or bool(self.levels.columns)
        if staged == 0:
            if self.stop_at and peek(self.stop_at):
                return STOPPED
            last = min(position + BLOCK, stop)
            self.done += last - position
            self.forecasts.stage(self.tape.order, position, last)
            if has_levels:
                self.levels.stage(self.tape.order, position, last)
        self.visit(position)
        x, judge = self.forecasts.read(self.context.row, staged), self.context.judge
        if has_levels:
            level = self.levels.read(self.context.row, staged)
            round.awake[:] = where((x == x) & ~(abs(level) < _FAINTEST), level, 0.0)
            if anyof(~((round.awake >= 0.0) & (round.awake <= 1.0))):
                return self.fail(BAD_LEVEL, position, round)
        else:
            round.awake[:] = x == x
        round.x[:] = where(round.awake > 0.0, x, 0.0)
        if anyof((round.x < judge.low) | (round.x > judge.high)):
            return self.fail(BAD_FORECAST, position, round)
        return 0

    def issue(self, state: Stream, round: Round) -> None:
        if state.experts < self.width:
            joining = ((round.awake > 0.0) | (self.everyone != 0)) & (state.prior == 0.0)
            if anyof(joining):
                state.prior[:] = where(joining, self.prior, state.prior)
                state.experts = int(total(state.prior > 0.0))
                state.forecaster.admit(state.prior)
        round.issued_after, round.issued_among, round.correction = state.rounds, state.experts, 0.0
        if anyof(round.awake > 0.0):
            round.forecast = state.forecaster.issue(round, self.context, state.weights)
        else:
            round.forecast = math.nan
            state.weights[:] = 0.0

    def write(self, state: Stream, round: Round) -> None:
        row = self.context.row
        if self.predictions:
            self.predictions[row] = round.forecast
        if self.corrections:
            self.corrections[row] = round.correction
        if self.weights:
            self.forecasts.write(self.weights, self.sparse_weights, row, state.weights)

    def learn(self, state: Stream, position: int) -> int:
        y, round, context = self.tape.outcomes[position], self.round_at(position), self.context
        if y != y:
            return 0
        if not context.judge.low <= y <= context.judge.high:
            return self.fail(BAD_OUTCOME, position, round)
        f = round.forecast
        if f != f:
            return 0
        true = context.work if context.judge.linearised else context.regret
        loss = context.plain_regrets(true, y, f, round.x, round.awake)
        is_finite = abs(loss) <= LIMIT and not anyof(~(abs(true) <= LIMIT))
        if is_finite and context.judge.linearised:
            context.regrets(context.regret, y, f, round.x, round.awake)
            is_finite = not anyof(~(abs(context.regret) <= LIMIT))
        if not is_finite:
            return self.fail(BAD_LOSS, position, round)
        if context.schedule_at:
            context.next_rate = call(context.schedule_at, state.rounds + 2.0, 0.0, 0.0)
            if not 0.0 < context.next_rate < math.inf:
                return self.fail(BAD_RATE, position, round)
        self.visit(position)
        context.outcome, context.loss, context.delay = y, loss, state.rounds - round.issued_after
        state.regret += true
        state.loss += loss
        state.late += context.delay > 0 or round.issued_among != state.experts
        state.rounds += 1
        context.judge.is_trying = 1
        state.forecaster.learn(round, context)
        context.judge.is_trying = 0
        if self.snapshots and state.rounds % self.snapshot_step == 0:
            copy(self.snapshots[state.rounds // self.snapshot_step], state)
        return 0


@functools.cache
def record_types(forecaster: Any) -> tuple[type[Stream], type[Job]]:
    """The stream and the job for one class of forecaster."""
    items = {Stream: Stream.of(forecaster=forecaster), Round: forecaster.round_type}
    fields = {
        name: Annotated[Any, Outside(items[kind.item])]
        for name, (kind, _) in Job.fields.items()
        if kind.item in items
    }
    job = Job.of(context=forecaster.context_type, **fields)
    job.tailored = forecaster.tailored
    return items[Stream], job
