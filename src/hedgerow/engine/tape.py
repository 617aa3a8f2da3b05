"""The order of events: which outcomes are learned before which forecasts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.cells import doubles, integers
from hedgerow.lanes import Doubles, Integers, Record, bind


class Tape(Record):
    """Rounds, stream after stream, each stream in the order of issue. Only `offsets` and `outcomes` are
    required. Every array but the first two has one entry per position on the tape."""

    streams: int
    delay: int  # without `known`: an outcome arrives after this many later forecasts
    offsets: Integers  # where each stream starts, and the last one ends
    resumed: Integers  # how many of each stream's first rounds an earlier run issued
    outcomes: Doubles  # NaN: nothing to learn
    order: Integers  # the row that holds the round's forecasts
    known: Integers  # an outcome may inform any round whose `cutoff` is at least this
    cutoff: Integers
    released: Integers  # ... and whose `origin` is at least this
    origin: Integers
    queue: Integers  # the positions in the order of learning, if that differs
    slots: Integers  # where a round that outlives the run is kept, or −1
    tags: Integers
    reached: Integers  # for `longest_wait` to fill: the turn at which each stream's last forecast leaves it

    def queued(self, turn: int) -> int:
        return self.queue[turn] if self.queue else turn

    def is_due(self, turn: int, position: int) -> bool:
        """Whether the outcome whose turn it is may inform the forecast at `position`."""
        waiting = self.queued(turn)
        if not self.known:
            return waiting + self.delay < position
        if self.released and self.released[waiting] > self.origin[position]:
            return False
        return waiting < position and self.known[waiting] <= self.cutoff[position]

    def longest_wait(self) -> int:
        """The most positions by which learning trails issuing, among rounds that have no slot."""
        longest = 0
        for stream in range(self.streams):
            turn, stop = self.offsets[stream], self.offsets[stream + 1]
            for position in range(turn + (self.resumed[stream] if self.resumed else 0), stop + 1):
                if position == stop and self.reached:
                    self.reached[stream] = turn
                while turn < position and (position == stop or self.is_due(turn, position)):
                    waiting = self.queued(turn)
                    is_known = self.outcomes[waiting] == self.outcomes[waiting]
                    if is_known and not (self.slots and self.slots[waiting] >= 0):
                        longest = max(longest, position - waiting)
                    turn += 1
        return longest


def make_tape(offsets: Any, outcomes: Any, delay: int = 0, **arrays: Any) -> Tape:
    tape = Tape.zeros(1)
    tape.streams, tape.delay = len(offsets) - 1, delay
    tape.offsets, tape.outcomes = integers(offsets), doubles(outcomes)
    for name, array in arrays.items():
        if array is not None:
            setattr(tape, name, integers(array))
    return tape


def changed(tape: Tape, **arrays: Any) -> Tape:
    """A copy of `tape` with some of its arrays replaced."""
    kept = {name: getattr(tape, name) for name in tape.fields if name != "streams"}
    return make_tape(**kept | arrays)


def unlearned(tape: Tape) -> NDArray[np.bool_]:
    """For each position, whether its outcome is not yet due when its stream's rounds run out."""
    probe = changed(tape, reached=np.zeros(tape.streams, np.int64))
    bind(probe, "longest_wait")()
    is_waiting = np.arange(len(tape.outcomes)) >= np.repeat(probe.reached, np.diff(tape.offsets))
    if tape.queue is not None:
        is_waiting[tape.queue] = is_waiting.copy()
    return is_waiting


def ring_size(tape: Tape) -> int:
    """Room for the rounds that wait at once, as a power of two."""
    if tape.known is None:
        wait = min(tape.delay + 1, np.diff(tape.offsets).max(initial=1))
    else:
        wait = bind(tape, "longest_wait")()
    return 1 << (max(int(wait), 1) - 1).bit_length()
