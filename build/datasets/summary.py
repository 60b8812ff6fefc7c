"""Shows what was understood of a data folder, in words or as JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from build.datasets.listing import SPLITS, Entry, Listing, count, printable

_EXAMPLES, _CLASSES_SHOWN, _FILES_SHOWN = 3, 20, 12


def summary(listing: Listing) -> str:
    size = f"{count(len(listing.entries), 'image')} in {count(len(listing.classes), 'class', 'classes')}"
    guessed = sum(entry.by_model for entry in listing.entries)
    lines = [
        *([f"why: {listing.why}"] if listing.why else []),
        *(_several(listing) if listing.several_labels else []),
        *([f"model-labelled, and so only learnt from: {count(guessed, 'image')}"] if guessed else []),
        *listing.notes,
        *(
            _class_table(listing)
            if listing.has_labels
            else [f"classes: {', '.join(listing.classes[:_CLASSES_SHOWN])}"]
        ),
        *(f"for example, {_example(entry)}" for entry in _spread(listing.entries)),
        *_left_out(listing),
    ]
    return "\n  ".join(
        map(_one_line, [f"Data: found {listing.description} in {listing.root}: {size}", *lines])
    )


def summary_record(listing: Listing) -> dict[str, Any]:
    files: dict[str, dict[str, Any]] = {}
    for entry in listing.entries:
        labels = files.setdefault(entry.path, {"split": entry.split, "labels": []})["labels"]
        labels += [label for label in entry.labels if label not in labels]
    return {
        "layout": listing.description,
        "why": listing.why,
        "notes": listing.notes,
        "classes": listing.classes,
        "several_labels": listing.several_labels,
        "files": files,
        "left_out": {printable(file): printable(reason) for file, reason in listing.left_out.items()},
    }


def _several(listing: Listing) -> Iterator[str]:
    sizes = Counter(min(len(entry.labels), 2) for entry in listing.entries)
    yield f"several labels an image: {sizes[2]:,} have two or more, {sizes[1]:,} one, and {sizes[0]:,} none"


def _class_table(listing: Listing) -> Iterator[str]:
    """With many classes, the smallest and the largest."""
    counts = Counter((label, entry.split) for entry in listing.entries for label in entry.labels)
    totals = Counter(entry.split for entry in listing.entries)
    splits, names = [split for split in SPLITS if totals[split]], listing.classes

    def row(cells: list[object], name: str) -> str:
        return "".join(f"{cell:>8}" for cell in cells) + f"  {name}"

    yield row([*splits], "class")
    hidden = len(names) - _CLASSES_SHOWN
    if hidden > 1:
        names = sorted(names, key=lambda name: -counts[name, "train"])
        names[_CLASSES_SHOWN // 2 : -_CLASSES_SHOWN // 2] = [""]
    for name in names:
        cells = [f"{counts[name, split]:,}" if name else "..." for split in splits]
        yield row([*cells], name or f"({hidden:,} more)")
    yield row([f"{totals[split]:,}" for split in splits], "(in all)")


def _spread(entries: list[Entry]) -> list[Entry]:
    by_class = list({entry.label: entry for entry in reversed(entries)}.values())[::-1]
    return by_class[:: max(len(by_class) // _EXAMPLES, 1)][:_EXAMPLES]


def _example(entry: Entry) -> str:
    labels = " and ".join(map(repr, entry.labels)) or "without a label"
    return f"{entry.path} is {labels}" + (f" ({entry.origin})" if entry.origin else "")


def _left_out(listing: Listing) -> Iterator[str]:
    by_reason = defaultdict(list)
    for file, reason in listing.left_out.items():
        by_reason[reason].append(file)
    for reason, files in by_reason.items():
        if len(files) == 1:
            yield f"left out {files[0]}: {reason}"
            continue
        yield f"left out {count(len(files), 'file')}, each because {reason}:"
        yield from (f"  {file}" for file in files[:_FILES_SHOWN])
        if files[_FILES_SHOWN:]:
            yield f"  and {len(files) - _FILES_SHOWN:,} more, which `towerline check --json` lists"


def _one_line(text: str) -> str:
    """A file's name must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in printable(text))
