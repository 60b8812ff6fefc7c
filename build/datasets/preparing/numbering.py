"""Turns checked images and their names into the numbers that a graph carries."""

from collections import defaultdict

from build.datasets.listing import SPLITS, Listing
from build.datasets.preparing.decoding import Checked
from train.contract.manifest import NO_LABEL, Dataset, Example, Split
from train.contract.photos import fingerprint

type Splits = dict[Split, list[Checked]]


def dataset_of(listing: Listing, splits: Splits, with_boxes: bool, decoder_warns: bool) -> Dataset:
    images = [image for split in SPLITS for image in splits[split]]
    classes = {name: label for label, name in enumerate(listing.classes)}
    labels, label_sets = classes | {"": NO_LABEL}, None
    if listing.several_labels:
        sets = {each.entry.label: tuple(classes[name] for name in each.entry.labels) for each in images}
        labels = {label: place for place, label in enumerate(sorted(sets))}
        label_sets = [sets[label] for label in labels]
    lessons: list[list[tuple[int, float]]] = []

    def example(image: Checked, split: Split) -> Example:
        entry, lesson = image.entry, None
        if entry.lesson and split == "train":
            lesson = len(lessons)
            lessons.append([(classes[name], score) for name, score in entry.lesson])
        file = (
            image.mask,
            image.size,
            entry.box if with_boxes else None,
            image.sketch,
            image.digest,
            image.copy,
        )
        return Example(entry.path, labels[entry.label], *file, entry.by_model, lesson)

    examples = {split: [example(image, split) for image in splits[split]] for split in SPLITS}
    seen = {image.group for image in splits["train"] + splits["valid"]}
    groups = defaultdict(list)
    for place, image in enumerate(images):
        groups[image.group].append(place)
    guessed = [place for place, image in enumerate(images) if image.entry.by_model]
    return Dataset(
        str(listing.root),
        listing.classes,
        examples,
        fingerprint(listing.classes, examples, [*(label_sets or ()), *lessons, *guessed]),
        [place for place, image in enumerate(splits["test"]) if image.group in seen],
        decoder_warns,
        label_sets,
        [places for places in groups.values() if len(places) > 1],
        lessons,
    )
