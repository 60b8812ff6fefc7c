"""Divides the training photos into folds, so that none is scored by a head that has seen its like."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from train.contract.manifest import SKETCH_SIDE, Example
from train.evaluation.predictions import Integers

type Array = NDArray[Any]

ENOUGH_SCORED = 2000  # more would hardly change a choice or a temperature
_FEW_SCORED = 20
_SMALL_GROUP = 16
_BLOCK = 4096  # photos that are compared all with all
_NEIGHBOURS = 8
# The least likeness, and the share of a small class that a group may take. A re-saved copy moves a vector
# further than the next shot of a burst does, so pixels find the first kind and vectors the second.
_COPIES, _CROPS, _BURSTS = (0.985, 1.0), (0.9, 0.5), (0.9, 0.0)


def make_folds(
    examples: Sequence[Example], labels: Integers, vectors: Array, folds: int, seed: int
) -> list[Array]:
    """The indices that each fold holds out; none if too few can be spared. Every class keeps a photo.

    A model-labelled photo is never held out, since it would only measure agreement with that model.
    """
    by_class = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    sketches = np.array([list(example.sketch) for example in examples], np.float32)
    sketches = _unit(sketches - sketches.mean(axis=1, keepdims=True))
    centred, chance = _unit(vectors - vectors.mean(axis=0)), np.random.RandomState(seed)
    held: list[list[int]] = [[] for _ in range(max(folds, len(examples) // ENOUGH_SCORED))]
    turn = divisible = 0
    by_people = np.array([not example.by_model for example in examples])
    for members in (each[by_people[each]] for each in by_class):
        groups = near_copy_groups(sketches[members], centred[members], folds)
        divisible += len(groups) > 1
        for index in chance.permutation(len(groups)) if len(groups) > 1 else ():
            held[turn % len(held)] += members[groups[index]].tolist()
            turn += 1
    if turn < _FEW_SCORED and divisible < len(set(labels.tolist())) / 2:
        return []
    return [np.array(fold) for fold in held if fold]


def enough_of(folds: list[Array]) -> list[Array]:
    scored_before = np.cumsum([0, *map(len, folds)])
    return [fold for fold, before in zip(folds, scored_before, strict=False) if before < ENOUGH_SCORED]


def near_copy_groups(sketches: Array, vectors: Array, folds: int) -> list[list[int]]:
    """Of one class. Groups are capped, since plain pictures that are all alike are still many photos."""
    count = len(sketches)
    groups = [[index] for index in range(count)]
    mirrored = sketches.reshape(-1, SKETCH_SIDE, SKETCH_SIDE)[:, :, ::-1].reshape(sketches.shape)
    for (least, share), rows, twins in (
        (_COPIES, sketches, mirrored),
        (_CROPS, sketches, mirrored),
        (_BURSTS, vectors, None),
    ):
        largest = max(min(_SMALL_GROUP, share * count), count / folds)
        for _, first, second in sorted(_likest_pairs(rows, twins, least), reverse=True):
            small, large = sorted((groups[first], groups[second]), key=len)
            if small is not large and len(small) + len(large) <= largest:
                large += small
                for member in small:
                    groups[member] = large
    return [group for index, group in enumerate(groups) if group[0] == index]


def _likest_pairs(rows: Array, twins: Array | None, least: float) -> Iterator[tuple[float, int, int]]:
    """Like rows lie close along any direction, so overlapping blocks in that order find them."""
    order = np.argsort((rows if twins is None else rows + twins) @ np.cos(np.arange(rows.shape[1]) ** 2))
    for start in range(0, max(len(rows) - _BLOCK // 2, 1), _BLOCK // 2) if len(rows) > 1 else ():
        block = order[start : start + _BLOCK]
        likeness = rows[block] @ rows[block].T
        if twins is not None:
            np.maximum(likeness, rows[block] @ twins[block].T, out=likeness)
        np.fill_diagonal(likeness, -1)
        kept = min(_NEIGHBOURS, len(block) - 1)
        nearest = np.argpartition(likeness, -kept, axis=1)[:, -kept:]
        values = np.take_along_axis(likeness, nearest, axis=1)
        first, place = np.nonzero(values >= least)
        yield from zip(
            values[first, place].tolist(),
            block[first].tolist(),
            block[nearest[first, place]].tolist(),
            strict=True,
        )


def _unit(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
