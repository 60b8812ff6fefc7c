"""The figures that a report states about each label, where an image may have several."""

from dataclasses import dataclass

from train.evaluation.shares import Share
from train.evaluation.tasks.several_labels import average_precision
from train.report.data import ReportData


@dataclass(frozen=True)
class LabelScore:
    name: str
    threshold: float
    precision: Share  # of the images that are given it
    recall: Share  # of the images that have it
    average_precision: float | None
    training_images: int | None


def label_scores(data: ReportData) -> list[LabelScore]:
    """The weakest first."""
    logits, trained = data.test.logits, dict(enumerate(data.training_images))
    truth, chosen = data.task.truth(data.test.examples), data.task.chosen(logits, data.result.calibration)
    scores = []
    for label, (name, has, given) in enumerate(zip(data.dataset.classes, truth.T, chosen.T, strict=True)):
        shares = (Share(int((has & given).sum()), int(whole.sum())) for whole in (given, has))
        average = average_precision(logits[:, label], has) if has.any() else None
        scores.append(
            LabelScore(
                name, data.result.thresholds[label], next(shares), next(shares), average, trained.get(label)
            )
        )
    return sorted(scores, key=lambda each: (each.average_precision is None, each.average_precision))
