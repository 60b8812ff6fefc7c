"""Sets part of the training images aside, by class."""

from collections import Counter, defaultdict

from build.datasets.preparing.decoding import Checked, identical_groups


def carve(images: list[Checked], wanted: int, keep: set[bytes]) -> tuple[list[Checked], list[Checked]]:
    """Divide `images` into those that stay and about `wanted` that go; those with a digest in `keep` stay.

    The choice rests on contents and labels alone, so names, order and seeds do not change it.
    Identical files move together, and every class keeps an image.
    """
    by_class = defaultdict(list)
    for group in sorted(identical_groups(images), key=lambda group: group[0].digest):
        if group[0].digest not in keep:
            by_class[min(image.entry.label for image in group)].append(group)
    # Taking from whichever class has given the smallest share reaches every class, then stays in proportion.
    queue = sorted(
        (index / len(groups), -len(groups), group[0].digest, group)
        for groups in by_class.values()
        for index, group in enumerate(groups)
    )
    left = Counter(image.entry.label for image in images)
    taken: set[bytes] = set()
    for _, _, digest, group in queue:
        if wanted <= 0:
            break
        labels = Counter(image.entry.label for image in group)
        if all(left[label] > number for label, number in labels.items()):
            left.subtract(labels)
            taken.add(digest)
            wanted -= len(group)
    return [i for i in images if i.digest not in taken], [i for i in images if i.digest in taken]
