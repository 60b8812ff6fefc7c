"""Applies the rows that a user has kept in an audit file. The data itself is never changed."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from build.datasets.evidence.delimited import delimited_rows
from build.datasets.evidence.side_files import CSV_SUFFIXES, LIST_SUFFIXES, MAX_TABLE_BYTES, read_sheets
from build.datasets.evidence.tables import Row
from build.datasets.evidence.text import read_text
from build.datasets.listing import Entry, Listing, as_label, count, refuse_lines
from build.datasets.readings.classes import whole_number
from train.contract import audit
from train.host.commands import UserError, suggestion

_LEFT_OUT = None


def mended(listing: Listing, file: str, encoding: str | None) -> Listing:
    """A row with a suggestion relabels its image, and a row without one leaves it out."""
    paths, classes = _Spellings(entry.path for entry in listing.entries), _Spellings(listing.classes)
    gone = _Spellings(path for path in listing.left_out if path not in paths.known)
    changes: dict[str, str | None] = {}
    faults = []
    for origin, written, suggested in _rows(Path(file).expanduser(), encoding):
        names = _names(suggested, classes, listing.several_labels)
        labels = [classes.find(name) for name in names]
        if not (path := paths.find(written) or paths.find(written.replace("\\", "/"))):
            faults += (
                [] if gone.find(written) else [f"{origin}: {written!r} is not in the data; delete the row"]
            )
        elif None in labels:
            name = names[labels.index(None)]
            faults.append(f"{origin}: {name!r} is not a class; {suggestion(name, listing.classes)}")
        elif not suggested or changes.get(path, "") is _LEFT_OUT:
            changes[path] = _LEFT_OUT
        elif changes.setdefault(path, label := as_label(filter(None, labels))) != label:
            faults.append(f"{origin}: an earlier row gives {written} another label; delete one of them")
    refuse_lines(faults)
    return _changed(listing, changes, Path(file).name)


def _changed(listing: Listing, changes: dict[str, str | None], file: str) -> Listing:
    entries: dict[object, Entry] = {}
    for place, entry in enumerate(listing.entries):
        if entry.path not in changes:
            entries[place] = entry
        elif (label := changes[entry.path]) is not _LEFT_OUT:
            # An image that was listed under two classes now has one.
            entries[entry.path, entry.box] = replace(entry, label=label, by_model=False, lesson=())
    left_out = {path: f"{file} leaves it out" for path, label in changes.items() if label is _LEFT_OUT}
    note = f"{file} relabels {count(len(changes) - len(left_out), 'image')} and leaves out {len(left_out):,}"
    return replace(
        listing,
        entries=list(entries.values()),
        notes=[*listing.notes, note],
        left_out=listing.left_out | left_out,
    )


def _rows(file: Path, encoding: str | None) -> Iterator[tuple[str, str, str]]:
    """The origin, the path and the suggestion of each."""
    if not file.is_file() or file.stat().st_size > MAX_TABLE_BYTES:
        raise UserError(f"--mend: {file} is not a file of at most {MAX_TABLE_BYTES // 2**20} MiB")
    rows: Iterable[Row]
    if file.suffix.lower() in CSV_SUFFIXES + LIST_SUFFIXES:
        text = read_text(Path(), str(file), encoding).content
        rows = delimited_rows(text, str(file), {audit.PATH, audit.SUGGESTED}.__contains__, splitters=())()
    else:
        try:
            rows = next(read_sheets(file, str(file)))[1]()
        except Exception as error:  # the library has its own kinds
            raise UserError(f"--mend: {file} cannot be read ({error}); save it as CSV") from None
    columns: list[int] = []
    for row in rows:
        headings = [cell.casefold() for cell in row.cells]
        if {audit.PATH, audit.SUGGESTED} <= set(headings):
            columns = [headings.index(audit.PATH), headings.index(audit.SUGGESTED)]
        elif columns and any(map(row.cell, columns)):
            yield row.origin, row.cell(columns[0]), row.cell(columns[1])
    if not columns:
        raise UserError(
            f"--mend: a row of {file} must name the columns {audit.PATH} and {audit.SUGGESTED}, "
            "as the first of a run's audit.csv does"
        )


def _names(cell: str, classes: _Spellings, several: bool) -> list[str]:
    if not cell or (several and cell == audit.NO_LABEL):
        return []
    is_whole = not several or classes.find(cell)
    return [cell] if is_whole else [name.strip() for name in cell.split(audit.BETWEEN_LABELS)]


class _Spellings:
    """Finds a name again after a spreadsheet has made 7 of 007, or TRUE of true."""

    def __init__(self, names: Iterable[str]) -> None:
        self.known = set(names)
        self._by_key = defaultdict(list)
        for name in self.known:
            self._by_key[self._key(name)].append(name)

    def find(self, cell: str) -> str | None:
        # The apostrophe is the one that keeps a cell from being a formula.
        for text in (cell, cell.removeprefix("'")):
            if text in self.known:
                return text
        found = self._by_key.get(self._key(cell.removeprefix("'")), [])
        return found[0] if len(found) == 1 else None

    @staticmethod
    def _key(name: str) -> str | int:
        number = whole_number(name)
        return unicodedata.normalize("NFC", name.strip().casefold()) if number is None else number
