"""What to do next, as far as a run's own figures say."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from train.evaluation.shares import Share
from train.report.data import ReportData
from train.report.scores import Scores

_MOST_ADVICE = 4
_FITTED = 0.95  # training accuracy from which more epochs have little left to teach
_WIDE_INTERVAL = 0.1
_CONFIDENT = 0.9
_CONFUSED = 3  # mistakes between two classes


@dataclass(frozen=True)
class Advice:
    action: str
    reason: str
    section: str | None = None  # the id of the part of the page that shows the evidence


def next_steps(data: ReportData, scores: Scores) -> list[Advice]:
    """The few most useful steps, the most urgent first."""
    if futile := list(_no_better_than_guessing(data, scores)):
        return [*futile, *_evidence(data, scores)]
    steps = [
        *_evidence(data, scores),
        *_training(data, scores),
        *_data(data, scores),
        *_serving(data, scores),
    ]
    return steps[:_MOST_ADVICE]


def _no_better_than_guessing(data: ReportData, scores: Scores) -> Iterator[Advice]:
    guessing = max(each.accuracy.total for each in scores.classes) / scores.accuracy.total
    if scores.mistakes and scores.accuracy.interval[0] <= guessing:
        remedy = "let the trunk learn (-o MODEL.trunk=learning)" if data.result.fit else "train for longer"
        yield Advice(
            "Do not rely on this model yet",
            f"Always answering the largest class scores {guessing:.1%}, and this test does not show that the "
            f"model does better. Check the labels, start from pretrained weights, and {remedy}.",
            ("fit" if data.result.fit else "training") if data.manifest else None,
        )


def _evidence(data: ReportData, scores: Scores) -> Iterator[Advice]:
    low, high = scores.accuracy.interval
    if high - low > _WIDE_INTERVAL:
        yield Advice(
            "Test on more images",
            f"With {scores.accuracy.total:,}, the true accuracy may lie from {low:.0%} to {high:.0%}. "
            "Four times as many would about halve that range.",
        )
    if data.result.calibration_images == 0:
        yield Advice(
            "Add a second image of each class" if data.result.fit else "Hold out validation images",
            "No image was held out, so no temperature was fitted and the scores are not calibrated.",
            "calibration",
        )


def _training(data: ReportData, scores: Scores) -> Iterator[Advice]:
    if not data.history or not scores.mistakes:
        return
    validated = [(row.valid_top1, row.epoch) for row in data.history if row.valid_top1 is not None]
    if validated and (images := len(data.dataset.splits["valid"])):
        best, best_epoch = max(validated)
        last = validated[-1][0]
        if last < Share(round(best * images), images).interval[0]:
            yield Advice(
                "Train for fewer epochs, or at lower rates",
                f"Validation accuracy fell from {best:.1%} in epoch {best_epoch:.4g} to {last:.1%}.",
                "training",
            )
            return
    final = fmean(row.accuracy for row in data.history[-max(len(data.history) // 20, 1) :])
    if final < _FITTED:
        yield Advice(
            "Train for longer",
            f"The model ended at {final:.1%} on its own augmented training images, so it has more to learn "
            f"from them. Try -o epochs={max(2 * round(data.history[-1].epoch), 2)} in a new run folder.",
            "training",
        )
    elif final > scores.accuracy.interval[1]:
        yield Advice(
            "Add images, or augment more",
            f"The model gets {final:.1%} of its training images right, but {scores.accuracy.value:.1%} of "
            "new ones. More variety is likelier to close that gap than more epochs alone.",
            "augmentation",
        )


def _data(data: ReportData, scores: Scores) -> Iterator[Advice]:
    if data.manifest and (suspects := data.result.findings.get("label")):
        yield Advice(
            "Check the suspect labels",
            f"The audit doubts {suspects:,} of the training labels, and suggests a class for each.",
            "audit",
        )
    if scores.pairs and (pair := scores.pairs[0]).mistakes >= _CONFUSED:
        yield Advice(
            "Separate the most confused pair",
            f"{_quoted(scores.names[pair.first])} and {_quoted(scores.names[pair.second])} account for "
            f"{pair.mistakes:,} of the {scores.mistakes:,} mistakes. Add images that show how they differ, "
            "or merge them if the difference does not matter.",
            "confusion",
        )
    if confident := int((scores.confidence[~data.test.correct] >= _CONFIDENT).sum()):
        yield Advice(
            "Check the labels of the confident mistakes",
            f"The model scored {_CONFIDENT} or more on {confident:,} of its wrong answers. "
            "If the data has wrong labels, this is where they show.",
            "mistakes",
        )
    weakest = scores.weakest_first[0]
    if weakest.accuracy.interval[1] < scores.accuracy.value:
        trained = "" if weakest.training_images is None else f" after training on {weakest.training_images:,}"
        yield Advice(
            "Add images of the weakest classes",
            f"{_quoted(weakest.name)} comes last, with {weakest.accuracy.count:,} of "
            f"{weakest.accuracy.total:,} right{trained}.",
            "classes",
        )


def _serving(data: ReportData, scores: Scores) -> Iterator[Advice]:
    way = " towerline export turns this run into a model that you can serve." if data.manifest else ""
    yield Advice(
        "Try it on fresh photos",
        f"Expect about {scores.accuracy.value:.0%} only on photos that resemble the test images.{way}",
    )


def _quoted(name: str) -> str:
    """Isolated, so that a right-to-left name does not reorder the sentence around it."""
    return f"“\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}”"
