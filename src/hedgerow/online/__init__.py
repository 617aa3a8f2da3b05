"""Arrays and single steps: `replay`, `play`, `Combiner` and `Learner`."""

from hedgerow.online.batch import Run, play, replay
from hedgerow.online.combiner import Combiner
from hedgerow.online.learner import Learner
from hedgerow.online.oracles import Oracle, oracle

__all__ = ["Combiner", "Learner", "Oracle", "Run", "oracle", "play", "replay"]
