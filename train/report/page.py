"""Fill the page's templates. Jinja escapes every value, so users' names stay text."""

import base64
import hashlib
import shlex
from pathlib import Path, PurePath

import jinja2

from train.contract.results import KEEP_KNOWN
from train.contract.runs import REPORT_FILE
from train.evaluation.calibration import reliability_bins
from train.evaluation.shares import Share
from train.host.storage import write_atomically
from train.report import charts, confusion, pictures, suspects
from train.report.advice import next_steps
from train.report.data import ReportData, read_report_data
from train.report.labels import label_scores
from train.report.scores import Scores


def write_report(folder: Path) -> None:
    """Of a finished run, from its files alone."""
    write_atomically(folder / REPORT_FILE, render_report(read_report_data(folder)))


def render_report(data: ReportData) -> str:
    """The whole of `report.html`."""
    templates, sections = _templates(), _sections(data)
    script = templates.get_template("report.js").render()
    return templates.get_template("page.html").render(
        data=data,
        dataset=data.dataset,
        model_name=data.model_name,
        dataset_name=PurePath(data.dataset.root).name,
        sections=sections,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **{name: value for section in sections for name, value in _figures(section, data).items()},
    )


def _sections(data: ReportData) -> list[str]:
    first, *tested = data.task.sections if data.test.examples else ["untested"]
    if not data.manifest:
        return [first, *tested]
    method, shown = ("fit", []) if data.result.fit else ("training", ["augmentation"])
    limits = ["audit", "unknown"] if data.result.unknown and data.dataset.has_labels else []
    return [first, *["teacher"] * bool(data.beside_teacher), method, *tested, *limits, *shown, "reproduce"]


def _figures(section: str, data: ReportData) -> dict[str, object]:
    """What a section needs besides `data`. Those on classes share the summary's."""
    test, calibration = data.test, data.result.calibration
    match section:
        case "summary":
            scores = Scores(data)
            return {
                "scores": scores,
                "advice": next_steps(data, scores),
                "confusion_map": confusion.confusion_map(scores),
                "grid_classes": confusion.grid_classes(scores),
                "raw_bins": reliability_bins(test, 1.0),
                "calibrated_bins": reliability_bins(test, calibration.temperature),
            }
        case "labels":
            return {"labels": label_scores(data)}
        case "mistakes":
            confidence = data.task.confidence(test, calibration)
            return {
                "mistakes": sorted(data.exhibits.mistakes, key=lambda mistake: -confidence[mistake.index]),
                "wrong": int((~data.task.right(test, calibration)).sum()),
                "confidence": confidence,
                "chosen": data.task.chosen(test.logits, calibration),
            }
        case "training":
            return {"history_charts": charts.history_charts(data.history)}
        case "audit":
            return {"cards": suspects.cards(data), "audit_header": suspects.HEADER}
    return {}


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
        quoted=shlex.quote,
        thumbnail=pictures.thumbnail,
        heat_overlay=pictures.heat_overlay,
    )
    templates.globals.update(
        KEEP_KNOWN=KEEP_KNOWN,
        Share=Share,
        shade=confusion.shade,
        SHARE_AXIS=charts.SHARE_AXIS,
        SCORE_AXIS=charts.SCORE_AXIS,
    )
    return templates


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
