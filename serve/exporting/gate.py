"""Keeps a version from being published if it is worse, beyond chance, than the one that serves."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy.special import bdtr

from serve.evaluating.scoring import match_classes
from serve.exporting.rivals import Rival, serving_rival
from serve.versions import HASH_BYTES, read_photo_hashes
from train.contract.manifest import Dataset, Example
from train.contract.photos import Photos
from train.contract.runs import StoredRun
from train.evaluation.predictions import Integers
from train.evaluation.shares import Share
from train.evaluation.tasks import task_of
from train.host.commands import UserError
from train.vectors.memory import shuffled

_CHANCE = 0.025  # that a model which is as good is refused


class NotComparable(Exception):
    """Why not."""


@dataclass(frozen=True)
class Comparison:
    """The number of classes that each model gives or withholds wrongly, on each photo."""

    new: Integers
    old: Integers

    @property
    def scores(self) -> tuple[Share, Share]:
        return Share(int(np.sum(self.new == 0)), len(self.new)), Share(
            int(np.sum(self.old == 0)), len(self.old)
        )

    @property
    def chance(self) -> float:
        """That the new model would win so few of the photos, were it as good: an exact sign test."""
        wins, decided = int(np.sum(self.new < self.old)), int(np.sum(self.new != self.old))
        return float(bdtr(wins, decided, 0.5))


def check_against_serving(run: StoredRun, draft: Rival, base_path: Path, limit: int, force: bool) -> None:
    """Prints what it finds, and raises a UserError if `draft` must not be published."""
    try:
        if not (old := serving_rival(base_path)):
            return
        comparison, classes = _compare(run, draft, old, limit)
    except (NotComparable, UserError) as reason:
        print(f"Not compared with the version that serves: {reason}")
        return
    ours, theirs = comparison.scores
    found = f"{ours.value:.1%} against {theirs.value:.1%} for {old.folder}, on {ours.total:,} held-out images"
    if classes < max(len(draft.classes), len(old.classes)):
        found += f" of the {classes:,} shared classes"
    is_worse = comparison.chance < _CHANCE
    if _may_have_seen_them(old, run.artifact.manifest.dataset):
        found += "; there is no record of the images that it was trained on"
        # Then it may be remembering, so the new model must also fall short of the old one's own test.
        is_worse &= ours.interval[1] < ((old.provenance.result or {}).get("top1") or 0)
    if is_worse and not force:
        raise UserError(
            f"nothing was published, as this model is worse: {found}.\nTo publish it anyway, add --force"
        )
    print(f"Compared: {found}: {'worse, but forced' if is_worse else 'no worse'}")


def _compare(run: StoredRun, new: Rival, old: Rival, limit: int) -> tuple[Comparison, int]:
    """And the number of classes that they share. The others take no part in either model's answers."""
    dataset = run.artifact.manifest.dataset
    if bool(new.provenance.thresholds) != bool(old.provenance.thresholds):
        raise NotComparable("one gives an image one class, and the other several labels")
    matches = match_classes(new.classes, old.classes)
    shared = [label for label, name in enumerate(new.classes) if name in matches]
    if len(shared) < 2:
        raise NotComparable("they do not share two classes")
    task, photos = task_of(dataset), Photos(run.artifact, run.data_root)
    unseen = _unseen(dataset, read_photo_hashes(old.folder) or set())
    relevant = [each for each in unseen if new.provenance.thresholds or each.label in shared]
    examples = shuffled(replace(each, box=None) for each in relevant)[:limit]
    answers = [rival.logits(examples, photos, task) for rival in (new, old)]
    if not (examples := [each for each in examples if all(each in logits for logits in answers)]):
        raise NotComparable("there is no test image of their classes that neither was trained on")
    truth = task.truth(examples)[:, shared]
    errors = [
        (rival.chosen(np.array([logits[each] for each in examples]), columns, task) != truth).sum(axis=1)
        for rival, logits, columns in zip((new, old), answers, (shared, list(matches.values())), strict=True)
    ]
    return Comparison(*errors), len(shared)


def _unseen(dataset: Dataset, trained: set[bytes]) -> list[Example]:
    """The test images that are not, nor are near copies of, any that either model has learnt from."""
    examples = dataset.examples
    first_test = len(examples) - len(dataset.splits["test"])
    seen = {
        place
        for place, each in enumerate(examples)
        if place < first_test or each.digest[:HASH_BYTES] in trained
    }
    seen.update(*[places for places in dataset.copies if not seen.isdisjoint(places)])
    return [each for place, each in enumerate(examples) if place not in seen]


def _may_have_seen_them(old: Rival, dataset: Dataset) -> bool:
    has_records = read_photo_hashes(old.folder) is not None and dataset.examples[0].digest
    return not has_records and old.provenance.data_fingerprint != dataset.fingerprint
