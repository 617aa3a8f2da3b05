"""Combines a table that is spread over a Dask cluster, by running the local code on pieces of it.

`survey` settles what is inferred from the whole table; `exchange` brings each series' rows into one piece;
`pieces` plays them; `job` orders these steps; `frames` and `folders` are the two ways in and out.
"""

from hedgerow.errors import require

require("dask.dataframe", "dask")

from hedgerow.integrations.dask.folders import combine_folder  # noqa: E402
from hedgerow.integrations.dask.frames import DaskResult, combine_frame  # noqa: E402

__all__ = ["DaskResult", "combine_folder", "combine_frame"]
