"""Plots, self-contained pages and notebook views. Only this package imports Matplotlib."""

from hedgerow.report.calibration import plot_calibration
from hedgerow.report.comparison import plot_comparison
from hedgerow.report.figure import overview
from hedgerow.report.forecast import plot_forecast
from hedgerow.report.losses import plot_losses, plot_series
from hedgerow.report.page import notebook_html, write_report
from hedgerow.report.regret import plot_regret
from hedgerow.report.screening import plot_scores, plot_spectrum
from hedgerow.report.weights import plot_weights

__all__ = [
    "notebook_html",
    "overview",
    "plot_calibration",
    "plot_comparison",
    "plot_forecast",
    "plot_losses",
    "plot_regret",
    "plot_scores",
    "plot_series",
    "plot_spectrum",
    "plot_weights",
    "write_report",
]
