"""The rules, one to a file."""

from hedgerow.rules.adahedge import AdaHedge
from hedgerow.rules.baselines import Mean, Median
from hedgerow.rules.boa import BOA
from hedgerow.rules.descent import OGD
from hedgerow.rules.fixed_share import FixedShare
from hedgerow.rules.grid import TunedHedge
from hedgerow.rules.hedge import Hedge
from hedgerow.rules.leader import FollowTheLeader
from hedgerow.rules.majority import WeightedMajority
from hedgerow.rules.mlewa import MLEWA
from hedgerow.rules.mlpoly import MLPoly
from hedgerow.rules.mlprod import MLProd
from hedgerow.rules.ridge import Ridge
from hedgerow.rules.rule import RULES, Rule
from hedgerow.rules.weigher import Weigher

__all__ = [
    "BOA",
    "MLEWA",
    "OGD",
    "RULES",
    "AdaHedge",
    "FixedShare",
    "FollowTheLeader",
    "Hedge",
    "MLPoly",
    "MLProd",
    "Mean",
    "Median",
    "Ridge",
    "Rule",
    "TunedHedge",
    "Weigher",
    "WeightedMajority",
]

RULES.update(ewa=Hedge, ftl=FollowTheLeader, mlpol=MLPoly)
