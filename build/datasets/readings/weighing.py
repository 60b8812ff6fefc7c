"""Chooses among readings, by how plainly each is the labels and how much of the data it explains."""

from collections.abc import Collection, Sequence

from build.datasets.evidence.words import names_labels, split_named_in
from build.datasets.listing import itemise, printable
from build.datasets.readings.folders import spelling_key
from build.datasets.readings.reading import Reading, Trust
from train.host.commands import UserError


def merged(tables: Sequence[Reading], present: Collection[str]) -> list[Reading]:
    """Tables that label other pictures in the same way become one, and those that say the same count once."""
    readings: list[Reading] = []
    for reading in sorted(tables, key=lambda each: (is_held_out(each), -each.trust, -_size(each, present))):
        for place, earlier in enumerate(readings):
            shared = reading.labels.keys() & earlier.labels.keys()
            if 2 * len(shared) < min(len(reading.labels), len(earlier.labels)):
                if _continues(reading, earlier):
                    readings[place] = earlier.joined_with(reading, reading.entries)
                    break
            elif reading.agrees_with(earlier):
                break
        else:
            readings.append(reading)
    return readings


def is_held_out(reading: Reading) -> bool:
    return all(split_named_in(joined.table.name) in ("valid", "test") for joined in reading.tables)


def _continues(reading: Reading, earlier: Reading) -> bool:
    if is_held_out(reading) and reading.trust == earlier.trust == Trust.NAMED_FILE:
        return True
    ours, theirs = (each.tables[0].table.header for each in (reading, earlier))
    is_alike = (ours and ours.cells) == (theirs and theirs.cells) and reading.trust == earlier.trust
    return (is_alike or is_held_out(reading)) and shares_classes(reading, earlier)


def shares_classes(reading: Reading, other: Reading) -> bool:
    known = set(map(spelling_key, other.classes))
    return 2 * sum(spelling_key(label) in known for label in reading.labels.values()) > len(reading.labels)


def choose(
    folders: Reading, names: Reading | None, tables: Sequence[Reading], present: Collection[str]
) -> Reading | None:
    """Raises a UserError that shows each reading, if several remain."""
    shown = [folders] if folders.entries else []
    if names and folders.trust == Trust.DOUBTFUL and not names.agrees_with(folders):
        # Folders such as batch_1/ are classes only as a last resort.
        shown = [names] if folders.faults or len(folders.classes) < 2 else [names, folders]
    tables = [table for table in tables if not (shown and is_held_out(table))]
    if not shown:
        remaining = [each for each in tables if each.trust >= Trust.NAMED_COLUMN or not each.hardly_repeats]
    else:
        verdicts = [_contest(table, shown[0], present) for table in tables]
        winners = [verdict[0] for verdict in verdicts if verdict[0].tables and len(verdict) == 1]
        rivals = [verdict[0] for verdict in verdicts if len(verdict) > 1]
        if not winners or any(rival.trust > max(winner.trust for winner in winners) for rival in rivals):
            return _only([*shown, *winners, *rivals], present)
        remaining = winners + rivals
    largest = max((_size(each, present) for each in remaining), default=0)
    remaining = [each for each in remaining if 2 * _size(each, present) >= largest]
    best = max((each.trust for each in remaining), default=None)
    return _only([each for each in remaining if each.trust == best], present)


def _contest(table: Reading, shown: Reading, present: Collection[str]) -> list[Reading]:
    """What is left of a table and of what the paths show: one, or both if that is unclear."""
    if shown.trust == Trust.DOUBTFUL and table.trust >= Trust.NAMED_COLUMN and not table.agrees_with(shown):
        return [table]
    if len(shown.classes) < 2 <= len(table.classes) and not table.hardly_repeats:
        return [table]
    share = sum(path in shown.labels for path in table.labels) / len(shown.labels)
    is_named = table.trust == Trust.NAMED_FILE
    if table.agrees_with(shown):
        lists_training = any(split_named_in(joined.table.name) == "train" for joined in table.tables)
        is_whole = share == 1 and (table.trust >= Trust.LIKELY or shown.trust == Trust.DOUBTFUL)
        return [table] if is_whole or (is_named and (lists_training or share >= 0.5)) else [shown]
    is_remark = table.trust == Trust.DOUBTFUL and shown.trust > Trust.DOUBTFUL
    if is_remark or not _size(table, present) or (share < 0.5 and not is_named) or len(table.classes) < 2:
        return [shown]
    if table.hardly_repeats and not _has_column_of_labels(table):
        return [shown]
    # With the same classes, one of the two has been corrected since; with coarser ones, either may be wanted.
    pairs = table.pairs(shown)
    is_coarser = len(pairs) == len({theirs for _, theirs in pairs}) and shown.trust == Trust.LIKELY
    is_close = shares_classes(table, shown) or (is_coarser and not is_named) or share < 0.5
    is_plain = is_named or shown.trust < Trust.LIKELY or _has_column_of_labels(table)
    if table.trust > shown.trust and is_plain and not is_close:
        return [table]
    return [shown] if table.hardly_repeats else [table, shown]


def _has_column_of_labels(reading: Reading) -> bool:
    header = reading.tables[0].table.header
    return header is not None and any(map(names_labels, header.cells))


def _size(reading: Reading, present: Collection[str]) -> int:
    return sum(path in present for path in reading.labels)


def _only(readings: Sequence[Reading], present: Collection[str]) -> Reading | None:
    if len(readings) > 1:
        lines = [f"{reading.describe(present)}\n    {reading.option}" for reading in readings[:8]]
        heading = "the images could be labelled in more than one way. Add the option of the one you mean"
        raise UserError(printable(itemise(heading, lines)))
    return readings[0] if readings else None
