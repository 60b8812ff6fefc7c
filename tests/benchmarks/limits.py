"""What a model knows of its limits: python -m tests.benchmarks.limits DATA [PART...]

Each case is a default `siglip2` run on part of a data set. They share the user's store of vectors.
"""

import argparse
import csv
import random
import tempfile
import time
import tracemalloc
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import towerline
from build.datasets import Auto, find_examples
from tests.benchmarks.measuring import print_table
from tests.commands import run
from tests.tasks import task_for
from tests.train.runs import result
from train.contract.manifest import Example
from train.evaluation.folds import make_folds
from train.limits.study import study

BOTH = ("cars", "grocery")


def listed(root, entries, folder):
    """A data set of these entries, whose photos stay where they are."""
    folder.mkdir(parents=True)
    with (folder / "labels.csv").open("w", newline="") as file:
        rows = [(root / each.path, each.label, each.split) for each in entries]
        csv.writer(file).writerows([("path", "label", "split"), *rows])
    return folder


def trained(photos, *options):
    run("build.graph", "--data", photos, *options, cwd=photos.parent)
    run("train.run", "--run-dir", "run", cwd=photos.parent, timeout=3600)
    return photos.parent / "run"


def unknown(data, folder):
    """A seeded third of the classes is held out."""
    others = [data / "scenes/images", data / "blood_cells/test", data / "imagenet/images"]
    unrelated = [
        path for place in others for path in random.Random(0).sample(sorted(place.rglob("*.*")), 100)
    ]

    def measured(name):
        listing = find_examples(data / name, Auto())
        hidden = random.Random(0).sample(listing.classes, len(listing.classes) // 3)
        photos = listed(
            listing.root,
            [each for each in listing.entries if each.label not in hidden],
            folder / name / "photos",
        )
        tests = [[], []]
        for entry in (each for each in listing.entries if each.split == "test"):
            tests[entry.label in hidden].append(listing.root / entry.path)
        with towerline.fit(photos, out=folder / name, quiet=True) as model:
            flags = [[answer.unknown for answer in model.predict(paths)] for paths in (*tests, unrelated)]
        return [name, *(f"{np.mean(each):.1%}" for each in flags)]

    print_table(["Flagged", "Known", "Held out", "Unrelated"], map(measured, BOTH))


def audit(data, folder):
    """One training label in twenty becomes another class, at random."""

    def measured(name):
        listing, chance = find_examples(data / name, Auto()), random.Random(0)
        training = [each for each in listing.entries if each.split == "train"]
        wrong = {
            each: replace(
                each, label=chance.choice([other for other in listing.classes if other != each.label])
            )
            for each in chance.sample(training, len(training) // 20)
        }
        photos = listed(
            listing.root, [wrong.get(each, each) for each in listing.entries], folder / f"audit-{name}/photos"
        )
        rows = csv.DictReader((trained(photos) / "audit.csv").read_text("utf-8-sig").splitlines())
        found = {row["path"]: row["suggested"] for row in rows if row["finding"] == "label"}
        truth = {str(listing.root / each.path): each.label for each in wrong}
        hits = found.keys() & truth.keys()
        mended = sum(found[path] == truth[path] for path in hits)
        return [
            name,
            len(truth),
            f"{len(hits) / len(truth):.1%}",
            f"{mended / len(truth):.1%}",
            len(found) - len(hits),
        ]

    print_table(["", "Made wrong", "Found", "With the true class", "Other alarms"], map(measured, BOTH))


def tail(data, folder):
    """Cars, from 40 training photos a class down to 1; and as many photos, spread evenly. Three draws."""
    listing = find_examples(data / "cars", Auto())

    def accuracy(seed, is_even, frequencies):
        by_class, chance = defaultdict(list), random.Random(seed)
        for entry in chance.sample(listing.entries, len(listing.entries)):
            by_class[entry.split, entry.label].append(entry)
        classes = chance.sample(listing.classes, len(listing.classes))
        wanted = zip(np.geomspace(40, 1, len(classes)), classes, strict=True)
        sizes = [min(round(size), len(by_class["train", name])) for size, name in wanted]
        sizes = map(len, np.array_split(range(sum(sizes)), len(classes))) if is_even else sizes
        entries = [
            each
            for size, name in zip(sizes, classes, strict=True)
            for each in by_class["train", name][:size] + by_class["test", name]
        ]
        photos = listed(listing.root, entries, folder / f"{seed}-{is_even}-{frequencies}/photos")
        found = result(trained(photos, "-o", f"MODEL.class_frequencies={frequencies}"))
        return f"{found['metrics']['mean_class_accuracy']:.2%}"

    cases = [(True, "equal"), (False, "equal"), (False, "training")]
    rows = ([accuracy(seed, *case) for case in cases] for seed in range(3))
    print_table(["Even", "Tail", "Tail, with class_frequencies=training"], rows)


def scenes(data, folder):
    print(run("towerline", "fit", data / "scenes", cwd=folder, timeout=3600))


def names(data, folder):
    """Cars' test photos, unsorted, from the classes' names alone."""
    listing = find_examples(data / "cars", Auto())
    truth = [each for each in listing.entries if each.split == "test"]
    (photos := folder / "names/photos").mkdir(parents=True)
    for number, entry in enumerate(truth):
        (photos / f"{number}.jpg").symlink_to(listing.root / entry.path)
    (photos.parent / "names.txt").write_text("\n".join(listing.classes))
    rows = csv.DictReader(
        (trained(photos, "--classes", "names.txt") / "guesses/labels.csv").open(encoding="utf-8-sig")
    )
    wrong = np.array([row["label"] != truth[int(Path(row["path"]).stem)].label for row in rows])
    print_table(
        ["Right", "Of the mistakes, in the first 200 rows"],
        [[f"{1 - wrong.mean():.1%}", f"{wrong[:200].sum() / wrong.sum():.0%}"]],
    )


def scale(*_):
    """Drawn vectors, as wide as siglip2's, in 196 classes."""

    def measured(count):
        chance = np.random.default_rng(0)
        labels, sketches = (
            chance.integers(196, size=count),
            chance.integers(256, size=(count, 49), dtype=np.uint8),
        )
        vectors = (
            chance.standard_normal((count, 768), np.float32)
            + chance.standard_normal((196, 768), np.float32)[labels]
        )
        examples = [
            Example("", int(label), 0, 0, None, bytes(each))
            for label, each in zip(labels, sketches, strict=True)
        ]
        folds = make_folds(examples, labels, vectors, 4, 0)
        tracemalloc.start()
        began = time.monotonic()
        study(task_for(196, examples), vectors, folds, folds[0], vectors[folds[0], :196])
        seconds, peak = time.monotonic() - began, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return [f"{count:,}", f"{seconds:.1f}", f"{peak / 2**20:,.0f}"]

    print_table(["Photos", "Seconds", "MiB"], map(measured, (8_144, 80_000)))


PARTS = {part.__name__: part for part in (unknown, audit, tail, scenes, names, scale)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts or PARTS:
            PARTS[name](options.data.resolve(), Path(scratch))
