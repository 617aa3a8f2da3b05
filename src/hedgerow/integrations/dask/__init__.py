"""Combines a table that is spread over a Dask cluster, by running the local code on pieces of it.

`survey` gets the schema; `pieces` brings each series' rows together; `job` gives the pieces to
`Method.run_pieces`, whose steps `tasks` does; `frames` and `folders` are the two ways in and out.
"""

from hedgerow.errors import require

require("dask.dataframe", "dask")

from hedgerow.integrations.dask.folders import combine_folder  # noqa: E402
from hedgerow.integrations.dask.frames import DaskResult  # noqa: E402

__all__ = ["DaskResult", "combine_folder"]
