"""The reading in which a file's name is its class and a number: cat.1.jpg, dog_002.jpg, 17-owl.jpg."""

import re
from pathlib import PurePosixPath

from build.datasets.evidence.gathering import Evidence
from build.datasets.evidence.words import is_camera_prefix
from build.datasets.listing import Entry
from build.datasets.readings.reading import Reading, Trust

FILE_NAMES = "file_names"
_COUNTER = r"[\s._()-]*"
_NAME_AND_NUMBER = re.compile(rf"(?:\d[\d\s._-]*(?=\D))?(.*?[^\W\d_])(?:{_COUNTER}\d[\d\s._()-]*)?")
_CODE_AND_NUMBER = re.compile(r"([^\W\d_]+\d+)[\s._-]+\(?\d+\)?")


def file_name_reading(evidence: Evidence, is_chosen: bool = False) -> Reading | None:
    """None unless nearly every training picture is named so, in classes that repeat."""
    splits, pictures = evidence.split_folders.of_picture, evidence.survey.tree.pictures()
    named = {picture: label for picture in pictures if (label := _class_in(PurePosixPath(picture).stem))}
    training = [picture for picture in pictures if splits.get(picture, "train") == "train"]
    labels = [named[picture] for picture in training if picture in named]
    classes = set(labels)
    is_convincing = 10 * len(labels) >= 9 * len(training) and 2 <= len(classes) <= len(labels) / 2
    if not (is_convincing or is_chosen):
        return None
    entries = [Entry(picture, label) for picture, label in named.items() if label in classes]
    reading = Reading("the files' names", f"-o DATASET.labels={FILE_NAMES}", Trust.POSSIBLE, entries)
    reading.left_out = {each: "its name holds no class" for each in pictures if each not in reading.labels}
    return reading


def _class_in(stem: str) -> str | None:
    match = _CODE_AND_NUMBER.fullmatch(stem) or _NAME_AND_NUMBER.fullmatch(stem)
    return match[1] if match and not is_camera_prefix(match[1]) else None
