"""The figures that a report states about the test split."""

from collections import Counter
from dataclasses import dataclass

from train.evaluation.calibration import expected_calibration_error
from train.evaluation.shares import Share
from train.report.data import ReportData

_THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class ClassScore:
    name: str
    training_images: int | None
    accuracy: Share  # of the images with this label
    precision: Share  # of the images given this answer
    mistaken_for: tuple[str, int] | None  # the commonest wrong answer, and its count


@dataclass(frozen=True)
class ConfusedPair:
    """Two classes, with the mistakes in each direction."""

    first: int
    second: int
    first_as_second: int
    second_as_first: int

    @property
    def mistakes(self) -> int:
        return self.first_as_second + self.second_as_first


@dataclass(frozen=True)
class Threshold:
    """What a user gets by accepting only the answers that score at least `score`."""

    score: float
    accepted: Share
    accuracy: Share


class Scores:
    def __init__(self, data: ReportData) -> None:
        test, temperature = data.test, data.result.temperature
        self.names = data.dataset.classes
        self.confidence = test.confidence(temperature)
        self.accuracy = Share(int(test.correct.sum()), len(test.examples))
        self.mistakes = self.accuracy.total - self.accuracy.count
        # Images by (label, answer). A full matrix would grow with the square of the class count.
        self.cells = Counter(zip(test.labels.tolist(), test.predicted.tolist(), strict=True))
        self.classes = _class_scores(data, self.cells)
        tested = [each for each in self.classes if each.accuracy]
        self.mean_class_accuracy = test.mean_class_accuracy
        tested.sort(key=lambda each: (each.accuracy.value, -each.accuracy.total))
        self.weakest_first = tested + [each for each in self.classes if not each.accuracy]
        self.pairs = _confused_pairs(self.cells)
        self.raw_calibration_error = expected_calibration_error(test, 1.0)
        self.calibration_error = expected_calibration_error(test, temperature)
        self.thresholds = []
        for score in _THRESHOLDS:
            kept = test.correct[self.confidence >= score]
            accepted, accuracy = Share(len(kept), len(test.examples)), Share(int(kept.sum()), len(kept))
            self.thresholds.append(Threshold(score, accepted, accuracy))


def _class_scores(data: ReportData, cells: Counter[tuple[int, int]]) -> list[ClassScore]:
    dataset, trained = data.dataset, dict(enumerate(data.training_images))
    labelled, answered = Counter(data.test.labels.tolist()), Counter(data.test.predicted.tolist())
    mistaken_for: dict[int, tuple[str, int]] = {}
    for (label, answer), count in cells.most_common():
        if label != answer:
            mistaken_for.setdefault(label, (dataset.classes[answer], count))
    return [
        ClassScore(
            name=name,
            training_images=trained.get(label),
            accuracy=Share(cells[label, label], labelled[label]),
            precision=Share(cells[label, label], answered[label]),
            mistaken_for=mistaken_for.get(label),
        )
        for label, name in enumerate(dataset.classes)
    ]


def _confused_pairs(cells: Counter[tuple[int, int]]) -> list[ConfusedPair]:
    """Every pair with a mistake, the worst first, each led by its commoner direction."""
    pairs: dict[frozenset[int], ConfusedPair] = {}
    for (label, answer), count in cells.most_common():
        if label != answer:
            pairs.setdefault(
                frozenset((label, answer)), ConfusedPair(label, answer, count, cells[answer, label])
            )
    return sorted(pairs.values(), key=lambda pair: -pair.mistakes)
