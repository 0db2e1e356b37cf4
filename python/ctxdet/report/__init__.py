"""Plots, drawn boxes and the HTML page."""

from ctxdet.report.drawing import draw_boxes, draw_polar, draw_ring
from ctxdet.report.page import write_fit_report, write_report
from ctxdet.report.plots import plot_calibration, plot_precision_recall, save_figure

__all__ = [
    "draw_boxes",
    "draw_polar",
    "draw_ring",
    "plot_calibration",
    "plot_precision_recall",
    "save_figure",
    "write_fit_report",
    "write_report",
]
