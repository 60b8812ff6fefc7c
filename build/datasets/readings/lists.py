"""The readings that tables offer: one for each column that could be the label."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from build.datasets.evidence import headers
from build.datasets.evidence.columns import flag
from build.datasets.evidence.joins import Joined
from build.datasets.evidence.tables import Row
from build.datasets.evidence.words import family, names_labels, names_remarks, split_named_in
from build.datasets.listing import Entry, as_label, encoding_note, parse_box
from build.datasets.readings.classes import MISSING_VALUES, whole_number
from build.datasets.readings.reading import Reading, Trust
from train.contract.audit import BY_MODEL

_FEWEST_PLACEHOLDERS = 8


def table_readings(tables: Sequence[Joined], shown: Sequence[Reading], column: str | None) -> list[Reading]:
    """Files that differ only in their split's name make one reading. `shown` is what the paths say."""
    families: dict[tuple[str, str], list[Reading]] = defaultdict(list)
    for joined in tables:
        table = joined.table
        # Files of one name, in the folder of each split or batch, are a family too.
        name = family(f"{table.file.rpartition('/')[2]} {table.part}")
        for key, reading in _column_readings(joined, shown, column):
            families[name, key].append(reading)
    readings = []
    for (_, key), members in families.items():
        first = min(members, key=lambda each: split_named_in(each.tables[0].table.name) != "train")
        files = list(dict.fromkeys(member.title for member in members))
        pattern = _pattern(files, first.title)
        options = [f"DATASET.labels={pattern}", *([f"DATASET.label_column={key}"] if key else [])]
        title = ", ".join(files[:4]) + (", ..." if files[4:] else "") + (f" (column {key})" if key else "")
        readings.append(
            Reading(
                title,
                " ".join(f"-o {shlex.quote(option)}" for option in options),
                first.trust,
                [entry for member in members for entry in member.entries],
                [member.tables[0] for member in members],
                [fault for member in members for fault in member.faults],
                [note for member in members for note in member.notes],
                {path: reason for member in members for path, reason in member.left_out.items()},
                {entry: fault for member in members for entry, fault in member.blank.items()},
            )
        )
    return readings


def _pattern(files: list[str], first: str) -> str:
    if len(files) == 1:
        return first
    pattern = family(first)
    return pattern if all(family(file) == pattern for file in files) else f"*/{pattern.rpartition('/')[2]}"


def _column_readings(
    joined: Joined, shown: Sequence[Reading], chosen: str | None
) -> Iterator[tuple[str, Reading]]:
    """Each with the name of its column, if there are several."""
    table, roles = joined.table, joined.roles

    def name(column: int) -> str:
        return table.heading(column) or str(column + 1)

    if chosen is not None:
        wanted = [column for column in table.columns if chosen in (name(column), str(column + 1))]
        yield from (("", _reading(joined, [column], Trust.NAMED_COLUMN)) for column in wanted[:1])
        return
    trust = {column: _column_trust(joined, column) for column in roles.labels}
    best = max(trust.values(), default=Trust.POSSIBLE)
    if roles.one_hot and best < Trust.LIKELY:
        yield "", _reading(joined, roles.one_hot, Trust.LIKELY)
        return
    readings = {column: _reading(joined, [column], best) for column in trust if trust[column] == best}
    readings = {column: reading for column, reading in readings.items() if reading.entries}
    if len(readings) > 1:
        readings = _distinct(readings)
    # Beside a column of numbers, one such as `species` may spell them out.
    for column, reading in readings.items():
        if best == Trust.NAMED_COLUMN and all(map(str.isdecimal, reading.classes)):
            words = (_reading(joined, [each], best) for each in trust if trust[each] == Trust.LIKELY)
            readings[column] = next(map(reading.renamed_as, filter(reading.agrees_with, words)), reading)
    if len(readings) > 1 and best < Trust.NAMED_COLUMN:
        for other, reading in product(shown, readings.values()):
            if reading.agrees_with(other):
                yield "", reading.renamed_as(other)
                return
    yield from ((name(column) if len(readings) > 1 else "", each) for column, each in readings.items())


def _distinct(readings: dict[int, Reading]) -> dict[int, Reading]:
    """Of the columns that divide the pictures. Of those that agree, such as a number and a name, the name."""

    def is_worded(column: int) -> bool:
        return whole_number(readings[column].entries[0].label) is None

    def divides(reading: Reading) -> bool:
        return 1 < len(reading.classes) < len(reading.labels) and not reading.hardly_repeats

    kept = {column: reading for column, reading in readings.items() if divides(reading)}
    kept = kept or dict(readings)
    for column in sorted(kept, key=lambda column: (is_worded(column), -column)):
        if any(other != column and kept[column].agrees_with(kept[other]) for other in kept):
            del kept[column]
    return kept


def _column_trust(joined: Joined, column: int) -> Trust:
    heading = headers.plain(joined.table.heading(column))
    if headers.LABEL.fullmatch(heading):
        return Trust.NAMED_COLUMN
    if not heading or headers.SUBJECT.fullmatch(heading):
        return Trust.LIKELY
    return Trust.DOUBTFUL if names_remarks(joined.table.heading(column)) else Trust.POSSIBLE


def _reading(joined: Joined, columns: list[int], trust: Trust) -> Reading:
    """`columns` is one that holds the label, or one for each class."""
    table, roles = joined.table, joined.roles
    if trust >= Trust.LIKELY and (names_labels(table.name) or split_named_in(table.name)):
        trust = Trust.NAMED_FILE
    reading = Reading(table.file, "", trust, [], [joined])

    def label_of(row: Row) -> str:
        if len(columns) == 1:
            return row.cell(columns[0])
        return as_label(table.heading(each) for each in columns if flag(row.cell(each)))

    labels = list(map(label_of, table.rows))
    is_test = [(roles.split_of(row) or split_named_in(table.name)) == "test" for row in table.rows]
    has_test_labels = _are_labels([label for label, tested in zip(labels, is_test, strict=True) if tested])
    authors = [each for each in table.columns if headers.AUTHOR.fullmatch(headers.plain(table.heading(each)))]
    width = len(table.header.cells) if table.header else table.columns[-1] + 1
    for row, path, label, tested in zip(table.rows, joined.paths, labels, is_test, strict=True):
        box, by_model = parse_box(list(map(row.cell, roles.box))), BY_MODEL in map(row.cell, authors)
        entry = Entry(path, label, origin=row.origin, box=box, by_model=by_model)
        if tested and not has_test_labels:
            reading.left_out[path] = f"{table.file} gives the test images no labels, or all the same"
        elif len(columns) > 1 and (odd := [each for each in columns if flag(row.cell(each)) is None]):
            reading.faults.append(
                f"{row.origin}: {table.heading(odd[0])} is {row.cell(odd[0])!r}, not 0 or 1"
            )
        elif path and not label and len(columns) > 1:
            reading.left_out[path] = f"{table.file} marks no class for it"
            reading.blank[entry] = ""
        elif not (fault := _fault(row, path, label, width)):
            reading.entries.append(entry)
        elif path and not label and "\n" not in path and not any(row.cells[width:]):
            reading.blank[entry] = f"{row.origin}: {fault}"
        else:
            reading.faults.append(f"{row.origin}: {fault}")
    reading.notes += [f"{row.origin} names no image, so it is taken as a title" for row in table.titles]
    if table.guessed_encoding:
        written = [*labels, *([] if joined.key is None else table.values(joined.key))]
        reading.notes += encoding_note(table.file, table.guessed_encoding, written)
    return reading


def _are_labels(cells: list[str]) -> bool:
    """Where the answers are withheld, the cells are empty or hold one placeholder."""
    distinct = {cell.lower() for cell in cells} - MISSING_VALUES - {"", "-1"}
    return len(distinct) > (len(cells) >= _FEWEST_PLACEHOLDERS and len(set(cells)) == 1)


def _fault(row: Row, path: str, label: str, width: int) -> str | None:
    if "\n" in path + label:
        return "a quotation mark is left open, or a name holds a line break"
    if not path or not label:
        return f"expected a file name and a label, found {' '.join(row.filled)[:200]!r}"
    if any(row.cells[width:]):
        return "more cells than in other rows; a cell that holds the delimiter needs quotes"
    return None
