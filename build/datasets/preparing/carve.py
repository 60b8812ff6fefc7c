"""Sets part of the training images aside. Each photo draws its own lot, so others cannot move it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection

from build.datasets.preparing.decoding import Checked


def carve(
    images: list[Checked], share: float, purpose: str, keep: Collection[int]
) -> tuple[list[Checked], list[Checked]]:
    """Divide `images` into those that stay and about `share` that go; the groups in `keep` stay.

    A lot rests on a file's contents and on `purpose` alone. Copies move together, by the lot of one of them.
    There are two exceptions: every class keeps an image, and something goes if anything can.
    """
    groups = defaultdict(list)
    for image in images:
        if image.group not in keep:
            groups[image.group].append(image)
    lots = sorted(
        (_lot(min(each.digest for each in members), purpose), group) for group, members in groups.items()
    )
    left = Counter(label for image in images for label in image.entry.labels)
    taken: set[int] = set()
    for lot, group in lots:
        if lot >= share and taken:
            break
        labels = Counter(label for image in groups[group] for label in image.entry.labels)
        if all(left[label] > number for label, number in labels.items()):
            left.subtract(labels)
            taken.add(group)
    return [i for i in images if i.group not in taken], [i for i in images if i.group in taken]


def _lot(digest: bytes, purpose: str) -> float:
    """From 0 to 1."""
    return int.from_bytes(hashlib.sha256(purpose.encode() + digest).digest()[:6]) / 2**48
