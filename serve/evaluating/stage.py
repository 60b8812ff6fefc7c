"""The evaluation: from a model and labelled photos to its scores, and a report if one is asked for."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from serve.evaluating.scoring import Answers, Labelled, answer
from serve.locating import name_of
from serve.runtime.predictor import Predictor
from train.evaluation.outcome import Outcome, assess
from train.evaluation.shares import Share
from train.host.storage import write_atomically
from train.report import Exhibits, Mistake, ReportData, render_report
from train.report.exhibits import MISTAKES_SHOWN


def evaluate_version(
    version: Path, root: Path, photos: Sequence[Labelled], report: Path | None
) -> dict[str, Any]:
    """The record that docs/commands.md describes."""
    with closing(Predictor(version, explains=bool(report))) as predictor:
        answers, provenance = answer(predictor, version, root, photos), predictor.provenance
        calibration = provenance.calibration
        outcome = assess(
            answers.task, answers.test, calibration, provenance.checkpoint, ["mean_class_accuracy"]
        )
        if report:
            report.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(report, _report(predictor, name_of(version), answers, outcome))
    correct, seen = answers.task.right(answers.test, calibration), answers.task.dataset.repeats
    parts = {"unseen": np.delete(correct, seen), "trained_on": correct[seen]}
    return {
        **_score(correct),
        "unknown": answers.unknown,
        "top5": outcome.result.top5,
        **outcome.result.metrics,
        **{name: _score(part) if answers.knows_training_photos else None for name, part in parts.items()},
        "other_classes": answers.other_classes,
        "unreadable": answers.unreadable,
    }


def _score(correct: Any) -> dict[str, Any]:
    share = Share(int(correct.sum()), len(correct))
    top1, interval = (share.value, share.interval) if share else (None, None)
    return {"top1": top1, "images": share.total, "interval": interval}


def _report(predictor: Predictor, name: str, answers: Answers, outcome: Outcome) -> str:
    dataset, test = answers.task.dataset, answers.test
    mistakes = [
        Mistake(index, *predictor.explain(str(Path(dataset.root, test.examples[index].path))))
        for index in answers.task.confident_mistakes(test, outcome.result.calibration)[:MISTAKES_SHOWN]
    ]
    trained = predictor.provenance.training_images
    return render_report(ReportData(name, dataset, outcome.result, test, Exhibits(mistakes), trained))
