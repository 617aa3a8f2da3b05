from dataclasses import dataclass
from hedgerow.rules.mlpoly import MLPoly
@dataclass(frozen=True)
class Auto(MLPoly): pass
