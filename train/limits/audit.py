"""Ranks what looks wrong among the training images, and writes it as `audit.csv`."""

from collections.abc import Iterator

import numpy as np

from train.contract.audit import COLUMNS, labels_cell
from train.contract.limits import Array, Finding
from train.contract.manifest import Dataset
from train.evaluation.tables import for_editing

_WRONG_LABEL = 2.0  # the log odds against a label
_OUTLIER = 3.0  # deviations of the logarithm of an image's distance from the nearest class
_DEVIATIONS_TO_THE_NINTH_DECILE = 1.28
_FEWEST_FOR_OUTLIERS = 20
_ACROSS_SPLITS, _ACROSS_LABELS = 2, 1


def findings(
    dataset: Dataset, doubts: Array, suggested: dict[int, list[int]], distances: Array
) -> list[Finding]:
    """For the training and validation images. Those that were never held out have NaN in both arrays."""
    wrong = [Finding("label", place, float(doubts[place]), suggested[place]) for place in suspects(doubts)]
    copies = list(_copies(dataset, np.nan_to_num(doubts)))
    conflicts, plain = ([each for each in copies if bool(each.suspicion) == kind] for kind in (True, False))
    kinds = wrong, conflicts, list(_outliers(distances)), plain
    return [each for kind in kinds for each in sorted(kind, key=lambda each: -each.suspicion)]


def suspects(doubts: Array) -> list[int]:
    return np.flatnonzero(doubts > _WRONG_LABEL).tolist()


def _copies(dataset: Dataset, doubts: Array) -> Iterator[Finding]:
    """All of a set but the one to keep: a test image, or else the one whose label is least in doubt."""
    examples, learnt = dataset.examples, len(doubts)
    splits = dataset.split_of_each
    for places in dataset.copies:
        kept = min(
            places,
            key=lambda place: (
                place < learnt,
                examples[place].by_model,
                place < learnt and max(doubts[place], 0),
            ),
        )
        for place in places:
            # Boxes in one file are parts of a photo, not copies of it.
            is_other_box = (
                examples[place].path == examples[kept].path and examples[place].box != examples[kept].box
            )
            if place != kept and place < learnt and not is_other_box and not examples[place].by_model:
                conflict = _ACROSS_SPLITS * (splits[place] != splits[kept])
                conflict += _ACROSS_LABELS * (examples[place].label != examples[kept].label)
                yield Finding("duplicate", place, conflict, copy_of=kept)


def _outliers(distances: Array) -> Iterator[Finding]:
    if np.isfinite(distances).sum() >= _FEWEST_FOR_OUTLIERS:
        excess = distances - np.nanmedian(distances)
        # By the upper half alone, since bursts and copies stretch the lower one.
        deviations = _DEVIATIONS_TO_THE_NINTH_DECILE * excess / max(np.nanquantile(excess, 0.9), 1e-3)
        for place in np.flatnonzero(deviations > _OUTLIER).tolist():
            yield Finding("outlier", place, float(deviations[place]))


def audit_rows(dataset: Dataset, found: list[Finding]) -> Iterator[tuple[object, ...]]:
    examples = dataset.examples
    for each in found:
        example = examples[each.place]
        yield (
            example.path,
            each.kind,
            labels_cell(dataset.names_of(example)),
            "" if each.suggested is None else labels_cell(dataset.classes[label] for label in each.suggested),
            round(each.suspicion, 2),
            "" if each.copy_of is None else examples[each.copy_of].path,
        )


def audit_csv(dataset: Dataset, found: list[Finding]) -> bytes:
    return for_editing([COLUMNS, *audit_rows(dataset, found)])
