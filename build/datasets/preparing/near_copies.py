"""Groups the pictures that are resized or re-saved copies of one another, in near-linear time.

A perceptual hash, the lowest frequencies of a thumbnail, proposes pairs. The thumbnails themselves decide,
because plain pictures share their hashes.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from build.datasets.preparing.decoding import COLOUR_SIDE, THUMBNAIL_SIDE, Checked

type Array = NDArray[Any]

_FREQUENCIES = 6  # each way
_TREES, _WINDOW, _PROPOSED = 8, 12, 2
_AT_ONCE = 4096
# How far the correlation of two copies' detail may fall below 1, if that detail fills this many cells.
_MOST_UNLIKENESS, _FULL_SPREAD = 0.025, 60
# In grey levels. Saving moves a flat area by a level or two; resizing moves an edge by a part of its step.
_FLAT_SLACK, _EDGE_SLACK, _TINT_SLACK, _SPOT_SLACK = 4.0, 0.5, 4.0, 40.0
_FAINTEST_DETAIL = 0.25  # a picture with less is a copy of nothing but itself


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
    """Halving a set along random directions, again and again, leaves like hashes side by side."""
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
            close = distances[places, nearest] < 2 * _FLAT_SLACK
            found.append(np.stack([order, order[ahead[places, nearest]]], axis=1)[close])
    return np.unique(np.sort(np.concatenate(found), axis=1), axis=0)


def _are_copies(grey: Array, colours: Array, pairs: Array) -> Array:
    """Their detail is alike, no spot differs by more than its edges explain, and their colours are equal."""
    first, second = (grey[column].astype(np.float32) for column in pairs.T)
    mean, window = (first + second) / 2, (1, 3, 3)
    step = maximum_filter(mean, window) - minimum_filter(mean, window)
    error = np.abs(_blurred(first - second, 0.6))
    tints = colours[pairs[:, 0]].astype(np.float32) - colours[pairs[:, 1]]
    return (
        _are_alike(_detail(first), _detail(second))
        & (error <= _FLAT_SLACK + _EDGE_SLACK * step).all(axis=(1, 2))
        & (np.abs(tints.mean(axis=1)) <= _TINT_SLACK).all(axis=1)
        & (np.abs(tints) <= _SPOT_SLACK).all(axis=(1, 2))
    )


def _detail(grey: Array) -> Array:
    """Without the shading that plain pictures share, and without the finest grain, which resizing changes."""
    return (_blurred(grey, 0.6) - _blurred(grey, 1.6))[:, 2:-2, 2:-2].reshape(len(grey), -1)


def _are_alike(first: Array, second: Array) -> Array:
    """Small marks on a plain ground resemble each other by chance, so they must match the more closely."""
    strengths = [np.maximum(np.sqrt(np.mean(each**2, axis=1)), _FAINTEST_DETAIL) for each in (first, second)]
    correlation = np.mean(first * second, axis=1) / np.prod(strengths, axis=0)
    energy = first**2 + second**2 + 1e-6
    spread = energy.sum(axis=1) ** 2 / (energy**2).sum(axis=1)
    return 1 - correlation < _MOST_UNLIKENESS * np.minimum(spread / _FULL_SPREAD, 1) ** 2


def _blurred(grey: Array, radius: float) -> Array:
    return gaussian_filter(grey, (0, radius, radius), mode="nearest")
