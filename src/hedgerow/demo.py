"""A small table of real outcomes to try things on."""

from importlib import resources

import polars as pl


def demo_table() -> pl.DataFrame:
    """Monthly sea surface temperature off Peru, in °C, with five simple models' forecasts a month ahead.

    The outcomes are NOAA's Niño 1+2 index (ERSST.v3b), which is in the public domain. The last row is a
    forecast whose outcome is not in the table.
    """
    return pl.read_csv(resources.files("hedgerow").joinpath("demo.csv").read_bytes(), try_parse_dates=True)
