"""Groups the pictures that are resized or re-saved copies of one another, in near-linear time.

A perceptual hash, the lowest frequencies of a thumbnail, proposes pairs. The thumbnails themselves decide,
because plain pictures share their hashes.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from build.datasets.preparing.decoding import COLOUR_SIDE, THUMBNAIL_SIDE, Checked

Array = NDArray[Any]

_FREQUENCIES = 6  # each way
_TREES, _WINDOW, _PROPOSED = 8, 12, 2
_AT_ONCE = 4096
# In grey levels. Saving moves a flat area by a level or two, and resizing moves an edge by a part of its step.
_FLAT_SLACK, _EDGE_SLACK, _COLOUR_SLACK = 4.0, 0.2, 6.0
_MOST_ERROR = 0.1  # of the picture's contrast; a featureless one is thus a copy of nothing but itself


def copy_groups(images: Sequence[Checked]) -> list[int]:
    """A number for each image, which it shares with its copies. Several boxes in one file share one too."""
    order = sorted(range(len(images)), key=lambda index: (images[index].digest, images[index].thumbnail))
    digests = [images[index].digest for index in order]
    rows = np.frombuffer(b"".join(images[index].thumbnail for index in order), np.uint8).reshape(
        len(order), -1
    )
    grey = rows[:, : THUMBNAIL_SIDE**2].reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    colours = rows[:, THUMBNAIL_SIDE**2 :].reshape(-1, COLOUR_SIDE**2, 3)
    hashes = np.concatenate([_hashes(grey[part], colours[part]) for part in _parts(len(order))])
    proposed = _proposed_pairs(hashes)
    same = [(index - 1, index) for index in range(1, len(order)) if digests[index - 1] == digests[index]]
    pairs = [np.array(same, np.intp).reshape(-1, 2)]
    pairs += [proposed[part][_are_copies(grey, colours, proposed[part])] for part in _parts(len(proposed))]
    first, second = np.concatenate(pairs).T
    _, groups = connected_components(
        coo_array((np.ones(len(first)), (first, second)), (len(order),) * 2), False
    )
    return groups[np.argsort(order)].tolist()


def _parts(count: int) -> Iterator[slice]:
    return (slice(start, start + _AT_ONCE) for start in range(0, count, _AT_ONCE))


def _hashes(grey: Array, colours: Array) -> Array:
    """Scaled so that the distance of two is a part of their root mean square difference."""
    waves = dctn(grey.astype(np.float32), axes=(1, 2), norm="ortho")[:, :_FREQUENCIES, :_FREQUENCIES]
    return np.hstack(
        [waves.reshape(len(grey), -1) / THUMBNAIL_SIDE, colours.mean(axis=1, dtype=np.float32) / 3]
    )


def _proposed_pairs(hashes: Array) -> Array:
    """Halving a set along random directions, again and again, leaves like hashes side by side in any crowd."""
    count, chance, places = len(hashes), np.random.RandomState(0), np.arange(len(hashes))
    found = []
    for _ in range(_TREES):
        order = places
        for level in range(max(count // _WINDOW, 1).bit_length()):
            along = hashes[order] @ chance.normal(size=hashes.shape[1:]).astype(np.float32)
            order = order[np.lexsort((along, places * 2**level // count))]
        row = hashes[order]
        ahead = np.minimum(places[:, None] + np.arange(1, _WINDOW + 1), count - 1)
        distances = np.stack([np.linalg.norm(row - row[column], axis=1) for column in ahead.T], axis=1)
        for nearest in np.argsort(distances, axis=1)[:, :_PROPOSED].T:
            close = distances[places, nearest] < _FLAT_SLACK
            found.append(np.stack([order, order[ahead[places, nearest]]], axis=1)[close])
    return np.unique(np.sort(np.concatenate(found), axis=1), axis=0)


def _are_copies(grey: Array, colours: Array, pairs: Array) -> Array:
    first, second = (grey[column].astype(np.float32) for column in pairs.T)
    error, mean = np.abs(first - second), (first + second) / 2
    padded = np.pad(mean, [(0, 0), (1, 1), (1, 1)], "edge")
    around = [
        padded[:, row : row + THUMBNAIL_SIDE, column : column + THUMBNAIL_SIDE]
        for row, column in [(0, 1), (2, 1), (1, 0), (1, 2)]
    ]
    step = np.max([np.abs(mean - each) for each in around], axis=0)
    tints = np.abs(colours[pairs[:, 0]].astype(np.float32) - colours[pairs[:, 1]])
    return (
        (error <= _FLAT_SLACK + _EDGE_SLACK * step).all(axis=(1, 2))
        & (np.sqrt(np.mean(error**2, axis=(1, 2))) < _MOST_ERROR * mean.std(axis=(1, 2)))
        & (tints.mean(axis=1).max(axis=1) <= _COLOUR_SLACK)
        & (tints.max(axis=(1, 2)) <= 4 * _COLOUR_SLACK)
    )
