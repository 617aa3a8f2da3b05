"""What the engine plays: anything that issues a forecast for a round and later learns from it."""

from typing import Any, ClassVar

from hedgerow.lanes import Integers, Record, Vector, where
from hedgerow.losses.judge import Judge
from hedgerow.rules.weigher import Weigher


class Round(Record):
    """What is remembered between a forecast and its outcome. A rule may add fields."""

    forecast: float
    correction: float  # the forecast less the weighted sum of the experts'
    issued_after: int  # this many outcomes had been learned
    issued_among: int  # and this many experts existed
    x: Vector  # 0 where asleep
    awake: Vector


class Context(Record):
    """What a forecaster may use besides its state. Nothing here is saved."""

    outcome: float
    loss: float  # of the forecast that was issued
    delay: int  # the outcomes learned between this round's forecast and its outcome
    row: int
    tag: int  # a number that the caller attached to the row
    schedule_at: int
    next_rate: float  # what the schedule gives for the round after the one being learned
    doubts: Integers  # pairs of a row and an expert, or −1 for its outcome
    doubt_count: int
    doubt_room: int
    judge: Judge
    regret: Vector  # of that forecast against each expert, linearised if the user chose so
    work: Vector

    def regrets(self, out: Vector, y: float, f: float, x: Vector, awake: Any) -> None:
        """The linearised regrets of a forecast f."""
        out[:] = (awake * self.judge.slope(y, f)) * (f - x)

    def plain_regrets(self, out: Vector, y: float, f: float, x: Vector, awake: Vector) -> float:
        """The true regrets of a forecast f. Returns its loss."""
        self.judge.values(out, y, x, awake)
        loss = self.judge.value(y, f)
        out[:] = where(awake > 0.0, awake * (loss - out), 0.0)
        return loss

    def chosen_regrets(self, out: Vector, y: float, f: float, x: Vector, awake: Vector) -> None:
        """Linearised or true regrets, as the user chose."""
        if self.judge.linearised:
            self.regrets(out, y, f, x, awake)
        else:
            self.plain_regrets(out, y, f, x, awake)

    def doubt(self, expert: int) -> None:
        """Report a value of the current row as discounted."""
        if self.doubt_count < self.doubt_room:
            self.doubts[2 * self.doubt_count] = self.row
            self.doubts[2 * self.doubt_count + 1] = expert
        self.doubt_count += 1


class Forecaster(Record):
    tailored = True  # a large rule says False: unrolled copies would take long to compile
    round_type: ClassVar[type[Round]] = Round
    context_type: ClassVar[type[Context]] = Context

    def admit(self, prior: Vector) -> None:
        """Experts have joined. `prior` is positive for all who exist now."""

    def issue(self, round: Any, context: Any, weights: Vector) -> float:
        """Write the weights and return the forecast, leaving the state as it is."""
        raise NotImplementedError

    def learn(self, round: Any, context: Any) -> None:
        """Take in `context.outcome`, the outcome of `round`."""


class Mixture(Forecaster):
    """The weighted average forecaster: one weigher, fed plain or linearised regrets."""

    weigher: Weigher

    def admit(self, prior: Vector) -> None:
        self.weigher.admit(prior)

    def issue(self, round: Round, context: Context, weights: Vector) -> float:
        return self.weigher.mix(round.x, round.awake, weights)

    def learn(self, round: Round, context: Context) -> None:
        self.before_update(round, context)
        self.weigher.update(context.regret)

    def before_update(self, round: Round, context: Context) -> None:
        """A hook that sees the regrets which the weigher is about to learn."""
