"""What a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from train.contract.lessons import BESIDE_TEACHER_FILE, BesideTeacher
from train.contract.limits import Finding, Limits
from train.contract.manifest import Dataset, Manifest
from train.contract.results import RunResult
from train.contract.runs import CONFIG_FILE, read_json, read_run
from train.evaluation.outcome import read_outcome
from train.evaluation.predictions import Predictions
from train.evaluation.tasks import Task, task_of
from train.folder.history import HistoryRow, read_history
from train.report.exhibits import Exhibits


@dataclass(frozen=True, eq=False)
class ReportData:
    model_name: str
    dataset: Dataset
    result: RunResult
    test: Predictions
    exhibits: Exhibits
    training_images: Sequence[int]  # of each class; empty if the model does not say
    # Only a run has these; the evaluation of a finished model has not.
    manifest: Manifest | None = None
    history: Sequence[HistoryRow] = ()
    config_yaml: str = ""
    findings: Sequence[Finding] = ()
    folder: Path = Path()
    beside_teacher: BesideTeacher | None = None

    @cached_property
    def task(self) -> Task:
        return task_of(self.dataset)


def read_report_data(folder: Path) -> ReportData:
    manifest, outcome = read_run(folder).artifact.manifest, read_outcome(folder)
    return ReportData(
        manifest.model_name,
        manifest.dataset,
        outcome.result,
        outcome.test,
        Exhibits.read(folder),
        manifest.dataset.training_images,
        manifest,
        read_history(folder),
        (folder / CONFIG_FILE).read_text(encoding="utf-8"),
        limits.findings if (limits := Limits.read(folder)) else (),
        folder,
        read_json(beside, BesideTeacher) if (beside := folder / BESIDE_TEACHER_FILE).exists() else None,
    )
