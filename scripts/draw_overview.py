"""Draw docs/overview.png from the demo table: python scripts/draw_overview.py"""

from pathlib import Path

from matplotlib.figure import Figure

import hedgerow as hr
from hedgerow.report import plot_forecast, plot_losses, plot_weights

if __name__ == "__main__":
    result = hr.combine(hr.demo_table(), levels=[90])
    figure = Figure((12, 3.5), layout="constrained")
    forecast, weights, losses = figure.subplots(1, 3)
    plot_forecast(result, last=48, ax=forecast).set_ylabel("sea temperature, °C")
    plot_weights(result, ax=weights)
    plot_losses(result, ax=losses)
    figure.savefig(Path(__file__).parents[1] / "docs" / "overview.png", dpi=110, metadata={"Software": None})
