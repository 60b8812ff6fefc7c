"""A run's `report.html`: one page that needs no other file and no network."""

from train.folder.history import HistoryRow
from train.report.data import Mistake, ReportData
from train.report.page import render_report

__all__ = ["HistoryRow", "Mistake", "ReportData", "render_report"]
