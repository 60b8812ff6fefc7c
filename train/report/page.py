"""Fill the page's templates. Jinja escapes every value, so users' names stay text."""

import base64
import hashlib
from pathlib import Path, PurePath

import jinja2

from train.contract.runs import REPORT_FILE
from train.evaluation.calibration import reliability_bins
from train.evaluation.shares import Share
from train.host.storage import write_atomically
from train.report import charts, confusion, pictures
from train.report.advice import next_steps
from train.report.data import ReportData, read_report_data
from train.report.scores import Scores


def write_report(folder: Path) -> None:
    """Of a finished run, from its files alone."""
    write_atomically(folder / REPORT_FILE, render_report(read_report_data(folder)))


def render_report(data: ReportData) -> str:
    """The whole of `report.html`."""
    templates = _templates()
    script = templates.get_template("report.js").render()
    return templates.get_template("page.html").render(
        data=data,
        dataset=data.dataset,
        model_name=data.model_name,
        dataset_name=PurePath(data.dataset.root).name,
        sections=_sections(data),
        history_charts=charts.history_charts(data.history),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **(_test_figures(data) if data.test.examples else {"scores": None}),
    )


def _sections(data: ReportData) -> list[str]:
    tested = ["classes", "confusion", "mistakes", "calibration"] if data.test.examples else []
    first = "summary" if tested else "untested"
    if not data.manifest:
        return [first, *tested]
    method, shown = ("fit", []) if data.result.fit else ("training", ["augmentation"])
    return [first, method, *tested, *shown, "reproduce"]


def _test_figures(data: ReportData) -> dict[str, object]:
    scores = Scores(data)
    return {
        "scores": scores,
        "advice": next_steps(data, scores),
        "confusion_map": confusion.confusion_map(scores),
        "grid_classes": confusion.grid_classes(scores),
        "mistakes": sorted(data.exhibits.mistakes, key=lambda mistake: -scores.confidence[mistake.index]),
        "raw_bins": reliability_bins(data.test, 1.0),
        "calibrated_bins": reliability_bins(data.test, data.result.temperature),
    }


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("train.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        styled=format,
        percent="{:.1%}".format,
        number="{:,}".format,
        counted=_counted,
        duration=_duration,
        thumbnail=pictures.thumbnail,
        heat_overlay=pictures.heat_overlay,
    )
    templates.globals.update(
        Share=Share, shade=confusion.shade, SHARE_AXIS=charts.SHARE_AXIS, SCORE_AXIS=charts.SCORE_AXIS
    )
    return templates


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
