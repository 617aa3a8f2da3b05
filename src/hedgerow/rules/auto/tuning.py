"""The default rule's constants. None depends on the data's unit; `benchmarks/accuracy.py` varies each."""

from hedgerow.lanes import Record

TUNING = {
    "forecast_tolerance": 16.0,
    "outcome_tolerance": 3.0,
    "apprenticeship": 8.0,
    "reach": 2.0,
    "penalty": 20.0,
    "overlap": 2.0,
    "blend_caution": 6.0,
    "slow_forget": 0.005,
    "quick_forget": 0.03,
    "scale_forget": 0.1,
}


class Tuning(Record):
    forecast_tolerance: float  # typical distances from the median, beyond which a forecast is discounted
    outcome_tolerance: float  # typical errors, at which an outcome is clipped for learning
    apprenticeship: float  # rounds over which a newcomer's awake level rises to 1
    reach: float  # typical errors, at which the correction's clues and residuals are clipped
    penalty: float  # rounds' worth of belief that no correction is needed
    overlap: float  # how much each round of delay inflates the variance of a sum of regrets
    blend_caution: float  # how much more evidence it takes to prefer a candidate than an expert
    slow_forget: float
    quick_forget: float
    scale_forget: float

    def slowness(self, delay: float) -> float:
        """How many overlapping rounds are worth one independent one."""
        return 1.0 + self.overlap * delay

    def clip(self, residual: float) -> float:
        return min(max(residual, -self.reach), self.reach)


def tune(tuning: Tuning) -> None:
    for name, value in TUNING.items():
        setattr(tuning, name, value)
