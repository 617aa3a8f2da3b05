"""Arrays and single steps: `replay`, `play`, `Combiner` and `Learner`."""

from hedgerow.online.batch import Run, play, replay
from hedgerow.online.combiner import Combiner
from hedgerow.online.learner import Learner

__all__ = ["Combiner", "Learner", "Run", "play", "replay"]
