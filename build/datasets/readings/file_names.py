"""The reading in which a file's name is its class and a number: cat.1.jpg, dog_002.jpg, 17-owl.jpg."""

import posixpath
import re
from collections.abc import Sequence

from build.datasets.evidence.gathering import Evidence
from build.datasets.evidence.words import is_camera_prefix
from build.datasets.listing import Entry
from build.datasets.readings.reading import Reading, Trust

FILE_NAMES = "file_names"
_COUNTER = r"[\s._()-]*"
_NAME_AND_NUMBER = re.compile(rf"(?:\d[\d\s._-]*(?=\D))?(.*?[^\W\d_])(?:{_COUNTER}\d[\d\s._()-]*)?")
_CODE_AND_NUMBER = re.compile(r"([^\W\d_]+\d+)[\s._-]+\(?\d+\)?")
_NAME_AND_ID = re.compile(r"(.*[^\W\d_])[\s._-][^\W_]{4,}")
_SCHEMES = ((_CODE_AND_NUMBER, _NAME_AND_NUMBER), (_NAME_AND_ID,))


def file_name_reading(evidence: Evidence, is_chosen: bool = False) -> Reading | None:
    """None unless nearly every training picture is named so, in classes that repeat."""
    splits, pictures = evidence.split_folders.of_picture, evidence.survey.tree.pictures()
    training = [picture for picture in pictures if splits.get(picture, "train") == "train"]

    def is_convincing(scheme: Sequence[re.Pattern[str]]) -> bool:
        labels = [label for picture in training if (label := _class_in(picture, scheme))]
        return 10 * len(labels) >= 9 * len(training) and 2 <= len(set(labels)) <= len(labels) / 2

    scheme = next(filter(is_convincing, _SCHEMES), _SCHEMES[0] if is_chosen else None)
    if not scheme:
        return None
    named = {picture: label for picture in pictures if (label := _class_in(picture, scheme))}
    classes = {named[picture] for picture in training if picture in named}
    entries = [Entry(picture, label) for picture, label in named.items() if label in classes]
    reading = Reading("the files' names", f"-o DATASET.labels={FILE_NAMES}", Trust.POSSIBLE, entries)
    reading.left_out = {each: "its name holds no class" for each in pictures if each not in reading.labels}
    return reading


def _class_in(picture: str, scheme: Sequence[re.Pattern[str]]) -> str | None:
    stem = posixpath.splitext(posixpath.basename(picture))[0]
    match = next(filter(None, (pattern.fullmatch(stem) for pattern in scheme)), None)
    return match[1] if match and not is_camera_prefix(match[1]) else None
