"""One export's answers for labelled photos, whose classes are matched to its own by name."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from client.files import read_image
from serve.runtime.predictor import Predictor
from serve.versions import HASH_BYTES, read_photo_hashes
from train.contract.manifest import Dataset, Example, Split
from train.evaluation.predictions import Predictions
from train.evaluation.tasks import Task, task_of
from train.host.commands import UserError

_NAMES_SHOWN = 3

type Labelled = tuple[str, Sequence[str]]  # a path, and the names of its classes


@dataclass(frozen=True)
class Answers:
    task: Task  # the photos that were scored are its data set's test split, whose repeats were trained on
    test: Predictions
    unknown: int
    knows_training_photos: bool
    other_classes: dict[str, int]  # the photos of each class that the model lacks
    unreadable: dict[str, str]  # the reason, by path


def answer(predictor: Predictor, version: Path, root: Path, photos: Sequence[Labelled]) -> Answers:
    provenance = predictor.provenance
    names = dict.fromkeys(name for _, each in photos for name in each)
    if not (labels := match_classes(names, provenance.classes)):
        ours, theirs = (
            ", ".join(map(repr, list(each)[:_NAMES_SHOWN])) for each in (provenance.classes, names)
        )
        raise UserError(f"no class is shared: the model has {ours} and so on, and the data has {theirs}")
    known, label_sets = _examples(photos, labels, several_labels=bool(provenance.thresholds))
    scores = predictor.scores((str(root / example.path) for example in known), read_image)
    examples, rows, unreadable, unknown = [], [], {}, 0
    for example, scored in zip(known, tqdm(scores, total=len(known), leave=False, disable=None), strict=True):
        if scored.probabilities is None:
            unreadable[example.path] = str(scored.error)
        else:
            examples.append(example)
            rows.append(scored.probabilities)
            unknown += scored.unknown
    if not examples:
        raise UserError("no image could be read; {}: {}".format(*next(iter(unreadable.items()))))
    trained = read_photo_hashes(version)
    seen = [index for index, each in enumerate(examples) if trained and _hash(root / each.path) in trained]
    splits: dict[Split, list[Example]] = {"train": [], "valid": [], "test": examples}
    task = task_of(Dataset(str(root), provenance.classes, splits, "", seen, label_sets=label_sets))
    logits = provenance.temperature * task.logits_of(np.array(rows))
    others = Counter(name for _, each in photos for name in each if name not in labels)
    return Answers(
        task,
        Predictions(examples, logits.astype(np.float32)),
        unknown,
        trained is not None,
        dict(others),
        unreadable,
    )


def _examples(
    photos: Sequence[Labelled], labels: dict[str, int], several_labels: bool
) -> tuple[list[Example], list[tuple[int, ...]] | None]:
    """Those that the model can be right about, and the label sets that they refer to."""
    if several_labels:
        sets = [tuple(labels[name] for name in names if name in labels) for _, names in photos]
        return [Example(path, place, 0, 0) for place, (path, _) in enumerate(photos)], sets
    for path, names in (photo for photo in photos if len(photo[1]) != 1):
        raise UserError(f"{path} has {len(names)} labels, but this model gives each image one class")
    return [Example(path, labels[name], 0, 0) for path, (name,) in photos if name in labels], None


def match_classes(names: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """By the very name or else, if only one class fits, regardless of case and word separators."""
    exact, spellings = {name: label for label, name in enumerate(classes)}, Counter(map(_folded, classes))
    loose = {_folded(name): label for name, label in exact.items() if spellings[_folded(name)] == 1}
    found = {name: exact.get(name, loose.get(_folded(name))) for name in names}
    return {name: label for name, label in found.items() if label is not None}


def _folded(name: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", unicodedata.normalize("NFC", name).casefold())


def _hash(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()[:HASH_BYTES]
