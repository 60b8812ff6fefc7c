"""Turns a listing into the data set that a graph carries: checked, with all three splits."""

import hashlib
from dataclasses import dataclass
from typing import Annotated

import msgspec

from build.datasets.listing import SPLITS, Listing, count, itemise, printable
from build.datasets.preparing.carve import carve
from build.datasets.preparing.decoding import Checked, check_images, identical_groups
from train.contract.commands import UserError
from train.contract.manifest import Dataset, Example, Split

MAX_CARVED_VALIDATION = 2000

Splits = dict[Split, list[Checked]]


@dataclass(frozen=True)
class DataOptions:
    """The settings of the DATASET section that apply to every layout."""

    valid_fraction: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.05
    test_fraction: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.2
    crop_to_box: bool = False
    skip_unusable: bool = False


def prepare_dataset(listing: Listing, options: DataOptions) -> Dataset:
    """Check every image, carve the missing splits and print what was found. Needs TensorFlow."""
    size = f"{count(len(listing.entries), 'image')} in {count(len(listing.classes), 'class', 'classes')}"
    print(printable(f"Data: found {listing.description} in {listing.root}: {size}"))
    for note in listing.notes:
        _say(note)
    images = _usable_images(listing, options)
    _report_duplicates(images)
    splits: Splits = {split: [image for image in images if image.entry.split == split] for split in SPLITS}
    _check_classes(listing, splits)
    _complete(splits, options)
    _say(", ".join(f"{split} {len(splits[split]):,}" for split in SPLITS))

    index = {name: label for label, name in enumerate(listing.classes)}
    examples: dict[Split, list[Example]] = {split: [] for split in SPLITS}
    fingerprint = hashlib.sha256(msgspec.json.encode(listing.classes))
    for split in SPLITS:
        for image in splits[split]:
            label, box = index[image.entry.label], image.entry.box if options.crop_to_box else None
            examples[split].append(
                Example(image.entry.path, label, image.mask, image.size, box, image.sketch)
            )
            fingerprint.update(msgspec.json.encode([split, label, box, image.digest]))
    return Dataset(str(listing.root), listing.classes, examples, fingerprint.hexdigest())


def _say(text: str) -> None:
    print("  " + printable(text).replace("\n", "\n  "), flush=True)


def _usable_images(listing: Listing, options: DataOptions) -> list[Checked]:
    if options.crop_to_box and not any(entry.box for entry in listing.entries):
        raise UserError(f"DATASET.crop_to_box is set, but the data in {listing.root} has no boxes")
    images, faults = check_images(listing.root, listing.entries, options.crop_to_box)
    if faults and not options.skip_unusable:
        report = itemise(f"{count(len(faults), 'image')} in {listing.root} cannot be used", faults)
        raise UserError(f"{report}\nMend the data, or leave these out with -o DATASET.skip_unusable=true")
    if faults:
        _say(itemise(f"skipped {count(len(faults), 'unusable image')}", faults))
    return images


def _report_duplicates(images: list[Checked]) -> None:
    lines = []
    for group in identical_groups(images):
        entries = [image.entry for image in group]
        faults = []
        if len({entry.split for entry in entries}) > 1:
            faults.append("across splits")
        if len({entry.label for entry in entries}) > 1:
            faults.append("under different labels")
        if faults:
            lines.append(f"{' and '.join(faults)}: {' = '.join(entry.place for entry in entries)}")
    if lines:
        _say(itemise(f"kept {count(len(lines), 'set')} of identical files (duplicates)", lines))


def _check_classes(listing: Listing, splits: Splits) -> None:
    trained = {image.entry.label for image in splits["train"]}
    if len(trained) < 2:
        found = f"only {next(iter(trained))!r} has" if trained else "none has"
        raise UserError(f"a classifier needs two classes, but in {listing.root} {found} training images")
    evaluated = {image.entry.label: image.entry for image in reversed(splits["valid"] + splits["test"])}
    untrained = [
        f"{name!r} is only evaluated, as in {evaluated[name].place}"
        if name in evaluated
        else f"{name!r} is empty"
        for name in listing.classes
        if name not in trained
    ]
    if untrained:
        _say(itemise(f"no training images for {count(len(untrained), 'class', 'classes')}", untrained))


def _complete(splits: Splits, options: DataOptions) -> None:
    if not splits["test"] and splits["valid"]:
        splits["test"], splits["valid"] = splits["valid"], []
        _say("no test split: the validation images serve as the test split, and nothing is selected on them")
    if not splits["test"]:
        _carve_split(splits, "test", round(options.test_fraction * len(splits["train"])))
        if not splits["test"]:
            _say("no image can be spared for testing, so accuracy will not be measured")
    if not splits["valid"] and options.valid_fraction > 0:
        wanted = round(options.valid_fraction * len(splits["train"]))
        _carve_split(splits, "valid", min(wanted, MAX_CARVED_VALIDATION))


def _carve_split(splits: Splits, split: Split, wanted: int) -> None:
    # A copy of a test image must not become a validation image, on which checkpoints are selected.
    tested = {image.digest for image in splits["test"]}
    splits["train"], splits[split] = carve(splits["train"], max(wanted, 1), tested)
    if carved := len(splits[split]):
        _say(f"carved the {split} split from the training images, by class: {count(carved, 'image')}")
