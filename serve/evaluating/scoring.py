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
from train.contract.manifest import Dataset, Example
from train.evaluation.predictions import Predictions
from train.host.commands import UserError

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Answers:
    dataset: Dataset  # the photos that were scored are its test split; its repeats were trained on
    test: Predictions
    knows_training_photos: bool
    other_classes: dict[str, int]  # the photos of each class that the model lacks
    unreadable: dict[str, str]  # the reason, by path


def answer(predictor: Predictor, version: Path, root: Path, photos: Sequence[tuple[str, str]]) -> Answers:
    """Each of `photos` is a path within `root`, and the name of its class."""
    classes, temperature = predictor.provenance.classes, predictor.provenance.temperature
    names = dict.fromkeys(name for _, name in photos)
    if not (labels := match_classes(names, classes)):
        ours, theirs = (", ".join(map(repr, list(each)[:_NAMES_SHOWN])) for each in (classes, names))
        raise UserError(f"no class is shared: the model has {ours} and so on, and the data has {theirs}")
    known = [Example(path, labels[name], 0, 0) for path, name in photos if name in labels]
    scores = predictor.scores((str(root / example.path) for example in known), read_image)
    examples, rows, unreadable = [], [], {}
    for example, scored in zip(known, tqdm(scores, total=len(known), leave=False, disable=None), strict=True):
        if scored.probabilities is None:
            unreadable[example.path] = str(scored.error)
        else:
            examples.append(example)
            rows.append(scored.probabilities)
    if not examples:
        raise UserError("no image could be read; {}: {}".format(*next(iter(unreadable.items()))))
    trained = read_photo_hashes(version)
    seen = [index for index, each in enumerate(examples) if trained and _hash(root / each.path) in trained]
    logits = temperature * np.log(np.maximum(rows, np.finfo(np.float32).tiny))
    return Answers(
        Dataset(str(root), classes, {"train": [], "valid": [], "test": examples}, "", seen),
        Predictions(examples, logits.astype(np.float32)),
        trained is not None,
        dict(Counter(name for _, name in photos if name not in labels)),
        unreadable,
    )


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
