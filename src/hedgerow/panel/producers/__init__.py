"""Other libraries' output, translated into a plain long table and back.

`sources` opens the tables, `frames` or `zoltar` makes one `Translation` of them, and `reading` reads that
with the plain reader. A library that only has its own names is one function in `frames.PRODUCERS`.
"""

from hedgerow.panel.options import Options
from hedgerow.panel.producers import frames, zoltar
from hedgerow.panel.producers.folds import with_fold_origins
from hedgerow.panel.producers.reading import read_translation
from hedgerow.panel.producers.shape import Source, Translation
from hedgerow.panel.producers.sources import is_several, open_several
from hedgerow.panel.table import Table

__all__ = ["Source", "is_several", "open_several", "read_translation", "translate", "with_fold_origins"]


def translate(sources: list[Source], outcomes: Table | None, options: Options) -> Translation | None:
    """None if this is one plain table, which is told without a pass over its rows."""
    return zoltar.translate(sources, outcomes, options) or frames.translate(sources, outcomes, options)
