"""Fill the page's template."""

from train.report.data import ReportData


def render_report(data: ReportData) -> str:
    return f"<!doctype html><title>Report</title><p>Top-1 accuracy: {data.result.top1:.1%}"
