"""From a teacher's answers to what a student is to learn."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from serve.evaluating.scoring import match_classes
from serve.runtime.arrays import Array
from serve.runtime.predictor import provenance_of_export
from serve.teaching.teacher import stored_answers
from serve.versions import Provenance
from train.contract.lessons import Lesson, Lessons
from train.host.commands import UserError

_MOST_SCORES, _LEAST_SCORE = 12, 0.002


def lessons_of(
    version: Path,
    classes: list[str],
    several_labels: bool,
    labelled: dict[str, str],
    unlabelled: Sequence[str],
) -> Lessons:
    """`labelled` has the path of each file, by its name in the data."""
    teacher = provenance_of_export(version)
    columns = teachers_columns(teacher, classes, several_labels)
    if unlabelled and teacher.keep_known is None:
        print(
            "This teacher flags nothing as unknown, so unlabelled photos of other things will be learnt too"
        )
    answers = {each.path: each for each in stored_answers(version, [*labelled.values(), *unlabelled])}

    def lesson(scores: Array) -> Lesson:
        own = scores[columns]
        if several_labels:
            given = np.flatnonzero(own > np.array(teacher.thresholds)[columns]).tolist()
        else:
            given = [int(own.argmax())]
        likely = [label for label in np.argsort(-own)[:_MOST_SCORES].tolist() if own[label] > _LEAST_SCORE]
        kept = sorted({*given, *likely})
        total = 1 if several_labels else max(float(own[kept].sum()), 1e-30)
        return Lesson(
            [classes[label] for label in given],
            {classes[label]: round(float(own[label]) / total, 4) for label in kept},
        )

    lessons = Lessons({}, {}, {})
    for name, path in labelled.items():
        if (scores := answers[path].probabilities) is not None and (
            several_labels or scores.argmax() in columns
        ):
            lessons.labelled[name] = lesson(scores)
    for path in unlabelled:
        if (scores := answers[path].probabilities) is None:
            lessons.left_out[path] = f"the teacher cannot read it: {answers[path].error}"
        elif answers[path].unknown:
            lessons.left_out[path] = "the teacher finds it unknown"
        elif not several_labels and scores.argmax() not in columns:
            lessons.left_out[path] = "the teacher gives it a class that the data lacks"
        else:
            lessons.unlabelled[path] = lesson(scores)
    return lessons


def teachers_columns(teacher: Provenance, classes: list[str], several_labels: bool) -> list[int]:
    """Its number for each of the student's classes."""
    if several_labels != bool(teacher.thresholds):
        raise UserError("--teacher: of the teacher and the data, only one gives a photo several labels")
    matches = match_classes(classes, teacher.classes)
    for name in (name for name in classes if name not in matches):
        raise UserError(f"--teacher: it lacks the class {name!r}; fit it on this data first")
    return list(matches.values())
