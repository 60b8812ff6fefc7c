"""Adds a teacher's scores to a listing, and the unlabelled photos that it has labelled."""

from dataclasses import replace
from pathlib import Path

import msgspec

from build.datasets.listing import Entry, Listing, as_label
from train.contract.lessons import Lesson, Lessons
from train.host.commands import UserError

_OWN_SHARE = 0.5  # of a labelled photo's target, so that a teacher cannot overrule a label


def taught(listing: Listing, file: str) -> Listing:
    try:
        lessons = msgspec.json.decode(Path(file).read_bytes(), type=Lessons)
    except msgspec.MsgspecError:
        raise UserError(f"DATASET.lessons: {file} is damaged; fit again with --teacher") from None
    named = {name for each in (lessons.labelled | lessons.unlabelled).values() for name in each.scores}
    if strangers := sorted(named.difference(listing.classes)):
        raise UserError(f"DATASET.lessons: the data has no class {strangers[0]!r}; fit again with --teacher")
    own = [_blended(entry, lessons.labelled.get(entry.path)) for entry in listing.entries]
    added = [
        Entry(path, as_label(lesson.labels), by_model=True, lesson=tuple(lesson.scores.items()))
        for path, lesson in lessons.unlabelled.items()
    ]
    left_out = {
        file: reason
        for file, reason in listing.left_out.items()
        if str(listing.root / file) not in lessons.unlabelled
    }
    return replace(listing, entries=own + added, left_out=left_out | lessons.left_out)


def _blended(entry: Entry, lesson: Lesson | None) -> Entry:
    if not lesson:
        return entry
    scores = {name: (1 - _OWN_SHARE) * score for name, score in lesson.scores.items()}
    scores |= {name: _OWN_SHARE + scores.get(name, 0) for name in entry.labels}
    return replace(entry, lesson=tuple(scores.items()))
