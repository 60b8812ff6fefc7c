"""Turns a listing into the data set that a graph carries: checked, with all three splits."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec

from build.datasets.listing import SPLITS, Listing, count, itemise, printable
from build.datasets.preparing.carve import carve
from build.datasets.preparing.decoding import Checked, Findings, check_images
from build.datasets.preparing.numbering import Splits, dataset_of
from build.datasets.screening import fault_lines, refuse_one_class, screened, unusable_error
from train.contract.manifest import Dataset, Split
from train.host.commands import UserError

_SETS_SHOWN = 20


@dataclass(frozen=True)
class DataOptions:
    """The settings of the DATASET section that apply to every layout."""

    valid_fraction: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.05
    test_fraction: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.2
    crop_to_box: bool = False
    skip_unusable: bool = False


def prepare_dataset(listing: Listing, options: DataOptions, copies: Path) -> Dataset:
    """Check every image, carve the missing splits and say so. Converted pictures go in `copies`."""
    from build.datasets.preparing.near_copies import copy_groups

    findings = _usable_images(listing, options, copies)
    if listing.has_labels:
        _check_classes(listing, findings.images)
    images = [
        replace(image, group=group)
        for image, group in zip(findings.images, copy_groups(findings.images), strict=True)
    ]
    _report_copies([image for image in images if not image.entry.by_model])
    # Only what people have labelled can measure a model.
    labelled = [image for image in images if not image.entry.by_model] if listing.has_labels else []
    guessed = [image for image in images if image.entry.by_model] if labelled else images
    splits: Splits = {split: [image for image in labelled if image.entry.split == split] for split in SPLITS}
    _complete(splits, options)
    held_out = {image.group for image in splits["valid"] + splits["test"]}
    splits["train"] += (fresh := [image for image in guessed if image.group not in held_out])
    if copied := len(guessed) - len(fresh):
        _say(f"left out {count(copied, 'model-labelled image')}, as near copies of held-out ones")
    _say(", ".join(f"{split} {len(splits[split]):,}" for split in SPLITS))
    return dataset_of(listing, splits, options.crop_to_box, bool(findings.warnings))


def _say(text: str) -> None:
    print("  " + printable(text).replace("\n", "\n  "), flush=True)


def _usable_images(listing: Listing, options: DataOptions, copies: Path) -> Findings:
    if options.crop_to_box and not any(entry.box for entry in listing.entries):
        raise UserError(f"DATASET.crop_to_box is set, but the data in {listing.root} has no boxes")
    likely, faults = screened(listing)
    findings = check_images(listing.root, likely.entries, options.crop_to_box, copies)
    faults |= findings.faults
    if faults and not options.skip_unusable:
        raise unusable_error(listing.root, faults)
    if faults:
        _say(itemise(f"skipped {count(len(faults), 'unusable image')}", fault_lines(faults)))
    if findings.warnings:
        heading = f"kept {count(len(findings.warnings), 'image')} that the decoder warns of"
        _say(itemise(heading, fault_lines(findings.warnings)))
    if converted := {image.copy for image in findings.images} - {""}:
        _say(f"converted {count(len(converted), 'image')} into {copies}, which belongs with the graph")
    return findings


def _report_copies(images: list[Checked]) -> None:
    groups = defaultdict(list)
    for image in images:
        groups[image.group].append(image.entry)
    lines = []
    for entries in groups.values():
        faults = []
        if len({entry.split for entry in entries}) > 1:
            faults.append("across splits")
        if len({entry.label for entry in entries}) > 1:
            faults.append("under different labels")
        if faults:
            places = " = ".join(entry.place for entry in entries[:4]) + (" = ..." if entries[4:] else "")
            lines.append(f"{' and '.join(faults)}: {places}")
    if lines:
        more = [f"and {len(lines) - _SETS_SHOWN:,} more"] if lines[_SETS_SHOWN:] else []
        heading = f"kept {count(len(lines), 'set')} of duplicates or near copies"
        _say(itemise(heading, lines[:_SETS_SHOWN] + more))


def _check_classes(listing: Listing, images: list[Checked]) -> None:
    entries = [image.entry for image in images]
    refuse_one_class(listing, entries)
    trained = {label for entry in entries if entry.split == "train" for label in entry.labels}
    evaluated = {label: entry for entry in reversed(entries) for label in entry.labels}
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
        _carve_split(splits, "test", options.test_fraction)
        if not splits["test"]:
            _say("no image can be spared for testing, so accuracy will not be measured")
    if not splits["valid"] and options.valid_fraction > 0:
        _carve_split(splits, "valid", options.valid_fraction)


def _carve_split(splits: Splits, split: Split, share: float) -> None:
    # A copy of a test image must not become a validation image, on which checkpoints are selected.
    tested = {image.group for image in splits["test"]}
    splits["train"], splits[split] = carve(splits["train"], share, split, tested)
    if carved := len(splits[split]):
        _say(f"carved the {split} split from the training images: {count(carved, 'image')}")
