"""Every rule that hedgerow lists, and the settings that take other paths through it."""

from dataclasses import replace

import hedgerow as hr
from hedgerow.rules import RULES

DEFAULTS = [rule() for rule in dict.fromkeys(RULES.values()) if rule.__module__.startswith("hedgerow.")]
SETTINGS = [
    hr.Hedge(0.3),
    hr.Hedge(lambda t: t**-0.5),
    hr.Hedge(horizon=60),
    hr.Hedge(span=8.0),
    hr.FixedShare(0.3, 0.05),
]
LEARNING = [rule for rule in DEFAULTS if not isinstance(rule, hr.Auto | hr.Mean | hr.Median)]
FORGETFUL = [replace(rule, forget=0.05) for rule in [*LEARNING, hr.Hedge(0.3), hr.FixedShare(0.3, 0.05)]]
EVERY = DEFAULTS + SETTINGS + FORGETFUL
