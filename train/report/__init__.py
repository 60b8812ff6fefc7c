"""A `report.html`: one page that needs no other file and no network."""

from train.report.data import ReportData
from train.report.exhibits import Exhibits, Mistake
from train.report.page import render_report, write_report

__all__ = ["Exhibits", "Mistake", "ReportData", "render_report", "write_report"]
