"""Completes the chosen reading: held-out pictures, splits, class names, and why the rest is left out."""

from collections.abc import Sequence
from dataclasses import replace

from build.datasets.evidence.gathering import Evidence
from build.datasets.evidence.names import ClassNames, find_class_names, other_class_names, read_class_names
from build.datasets.listing import Entry, count
from build.datasets.readings.classes import whole_number
from build.datasets.readings.folders import spelling_key
from build.datasets.readings.reading import Reading
from build.datasets.readings.splits import StatedSplits
from build.datasets.readings.weighing import shares_classes
from train.host.commands import UserError


def extended(best: Reading, others: Sequence[Reading], evidence: Evidence) -> Reading:
    """A list may label the test pictures while folders label the training ones, or the reverse."""
    by_folder = evidence.split_folders.of_picture
    for other in others:
        translation = dict(other.pairs(best)) if other.agrees_with(best) else {}
        known = {spelling_key(label): label for label in best.classes}
        entries = [
            replace(
                entry, label=translation.get(entry.label) or known.get(spelling_key(entry.label), entry.label)
            )
            for entry in other.entries
            if entry.path not in best.labels
            and (other.tables or by_folder.get(entry.path, "train") != "train")
        ]
        if entries and shares_classes(replace(other, entries=entries), best):
            best = best.joined_with(other if other.tables else replace(other, faults=[]), entries)
    return best


def in_words(best: Reading, shown: Sequence[Reading]) -> Reading:
    """Class numbers take the names that the paths show. Those of a plain list are its author's choice."""
    if all(joined.is_plain_list for joined in best.tables) or not all(map(str.isdecimal, best.classes)):
        return best
    return next((best.renamed_as(each) for each in shown if best.agrees_with(each)), best)


def with_splits(best: Reading, splits: StatedSplits) -> tuple[list[Entry], dict[str, str]]:
    """Each picture once, with its split; and those that no split has."""
    entries: dict[object, Entry] = {}
    unlisted = {}
    for entry in best.entries:
        if split := splits.of(entry.path):
            entries.setdefault((entry.path, entry.label, entry.box), replace(entry, split=split))
        else:
            unlisted[entry.path] = f"it is not in {', '.join(splits.files[:4])}"
    return list(entries.values()), unlisted


def class_names(
    evidence: Evidence, best: Reading, chosen: str | None, encoding: str | None
) -> ClassNames | None:
    root = evidence.survey.root
    if chosen == "none":
        return None
    numbers = {whole_number(label) for entry in best.entries for label in entry.labels}
    if not chosen and (best.tables or None not in numbers) and (plain := find_class_names(root, encoding)):
        return plain
    if not chosen and None in numbers:
        return None
    found = other_class_names(evidence.unjoined, root, encoding)
    if chosen:
        return next((each for each in found if each.origin == chosen), None) or read_class_names(
            root, chosen, encoding
        )
    # A file that lacks some of the numbers is about something else.
    fitting = [each for each in found if numbers <= set(each.numbers or range(len(each.names) + 1))]
    if rival := next((each for each in fitting if each.names != fitting[0].names), None):
        raise UserError(
            f"{fitting[0].origin} ({fitting[0].names[0]}, ...) and {rival.origin} ({rival.names[0]}, "
            "...) could "
            "each name the classes; pick one with -o DATASET.class_names=FILE, or neither with =none"
        )
    return fitting[0] if fitting else None


def reasons(
    evidence: Evidence, best: Reading, tables: Sequence[Reading], sources: list[str]
) -> dict[str, str]:
    """For the files that are not used, as far as the evidence tells."""
    survey = evidence.survey
    usual = f"it is not in {best.title}" if best.tables else "it is in no class folder"
    found = dict.fromkeys(survey.pictures, usual)
    found |= dict.fromkeys(survey.companions, "it is a mask or the like, which accompanies a picture")
    found |= {table.file: "it names none of the images" for table in evidence.unjoined}
    found |= {joined.table.file: "it lists images, but gives them no classes" for joined in evidence.joined}
    for reading in tables:
        shared = count(len(reading.labels.keys() & best.labels.keys()), "image")
        verdict = (
            "it adds nothing to the labels of"
            if reading.agrees_with(best)
            else "it is not plainly the labels of"
        )
        found |= {joined.table.file: f"{verdict} {shared}" for joined in reading.tables}
    found |= {file: str(error).removeprefix(f"{file} ") for file, error in evidence.unreadable.items()}
    found = dict.fromkeys(survey.others, "it is not an image") | found | evidence.dismissed | best.left_out
    # A table that only ties ids to pictures is used without being a source of labels.
    keys = {joined.ids_from for joined in evidence.joined if joined.table.file in sources}
    used = {*sources, *keys, *best.labels}
    return {file: found[file] for file in (*survey.pictures, *survey.others) if file not in used}
