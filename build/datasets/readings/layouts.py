"""The layouts that read a folder by its evidence: gather it, weigh the readings, and complete the best."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import ClassVar

from build.datasets.evidence.gathering import Evidence
from build.datasets.evidence.side_files import CSV_SUFFIXES, LIST_SUFFIXES, TABLE_SUFFIXES
from build.datasets.evidence.survey import Survey
from build.datasets.evidence.words import matches_pattern, names_labels, names_only_a_split
from build.datasets.listing import Layout, Listing, count, refuse_lines
from build.datasets.readings.classes import name_classes
from build.datasets.readings.completion import class_names, extended, in_words, reasons, with_splits
from build.datasets.readings.file_names import FILE_NAMES, file_name_reading
from build.datasets.readings.folders import FOLDERS, INNER_FOLDERS, folder_reading
from build.datasets.readings.lists import table_readings
from build.datasets.readings.reading import Reading, Trust
from build.datasets.readings.several import with_several_labels
from build.datasets.readings.splits import StatedSplits
from build.datasets.readings.weighing import choose, is_held_out, merged
from graphs.registry import DATASETS
from train.host.commands import UserError


@dataclass(frozen=True, kw_only=True)
class ByEvidence(Layout):
    labels: str | None = None  # folders, inner_folders, file_names, or the pattern of some side files
    label_column: str | int | None = None  # its heading, or its place from 1
    splits: str | None = None  # the pattern of the side files that give them
    class_names: str | None = None  # the file that names numbered classes, or none
    several_labels: bool | None = None  # whether an image may have any number; None: tell from the data
    label_separator: str | None = None  # within a cell; None: tell from the data

    rank = 9
    suffixes: ClassVar[tuple[str, ...]] = TABLE_SUFFIXES  # of the side files that may describe pictures
    tables_only: ClassVar[bool] = False

    def recognises(self, root: Path) -> bool:
        return bool(Survey(root).pictures)

    def read(self, root: Path) -> Listing:
        evidence = Evidence(root, self.encoding, self.suffixes, self.labels or "")
        present = set(evidence.survey.pictures)
        folders = folder_reading(evidence, self.labels if self.labels in (FOLDERS, INNER_FOLDERS) else None)
        names = file_name_reading(evidence, is_chosen=self.labels == FILE_NAMES)
        shown = [each for each in (folders, names) if each and each.entries]
        tables = self._table_readings(evidence, shown)
        best = self._choose(folders, names, tables, present)
        is_one_folder = best is folders and len(folders.classes) < 2 and not self.labels
        has_side_files = bool(
            evidence.joined or evidence.unjoined or evidence.unreadable or evidence.dismissed
        )
        if (
            not best
            or not (best.entries or best.faults or any(best.blank.values()))
            or (is_one_folder and has_side_files)
        ):
            raise self._nothing_found(evidence, folders)
        self._refuse_lost_files(evidence, best)
        best = extended(best, [*shown, *filter(is_held_out, tables)], evidence)
        if best.faults:
            refuse_lines([*best.faults, *filter(None, best.blank.values())])
        known = class_names(evidence, best, self.class_names, self.encoding)
        whole_names = {*folders.classes, *(known.names if known else ())}
        if several := with_several_labels(best, whole_names, self.several_labels, self.label_separator):
            best, known = several, class_names(evidence, several, self.class_names, self.encoding)
        refuse_lines(list(filter(None, best.blank.values())))
        best = best if known or several else in_words(best, shown)
        splits = StatedSplits(evidence, best.tables, self.splits)
        entries, unlisted = with_splits(best, splits)
        sources = [joined.table.file for joined in best.tables] + splits.files
        sources += [known.origin] if known else []
        why = "; ".join(_why(best, [*shown, *tables], splits.files, known.origin if known else None, present))
        left_out = reasons(evidence, best, tables, sources) | unlisted
        listing = Listing(root, best.title, [], entries, best.notes, why, sources, left_out, bool(several))
        return name_classes(listing, known, self.first_label)

    def _table_readings(self, evidence: Evidence, shown: list[Reading]) -> list[Reading]:
        joined, pattern = evidence.joined, self.labels
        if pattern and pattern not in (FOLDERS, INNER_FOLDERS, FILE_NAMES):
            for file in (file for file in evidence.unreadable if matches_pattern(file, pattern)):
                raise evidence.unreadable[file]
            joined = [each for each in joined if matches_pattern(each.table.file, pattern)]
            if not joined:
                raise UserError(
                    f"DATASET.labels: {pattern} is no list of images that could hold labels; "
                    f"name one, or choose {FOLDERS}, {INNER_FOLDERS} or {FILE_NAMES}"
                )
        column = None if self.label_column is None else str(self.label_column)
        readings = table_readings(joined, shown, column)
        if column and not readings:
            raise UserError(f"DATASET.label_column: no list of images has a column {column}")
        return merged(readings, set(evidence.survey.pictures))

    def _choose(
        self, folders: Reading, names: Reading | None, tables: list[Reading], present: set[str]
    ) -> Reading | None:
        if self.labels in (FOLDERS, INNER_FOLDERS, FILE_NAMES):
            return names if self.labels == FILE_NAMES else folders
        if self.labels or self.label_column is not None or self.tables_only:
            trusted = [replace(each, trust=max(each.trust, Trust.NAMED_COLUMN)) for each in tables]
            return choose(replace(folders, entries=[]), None, trusted, present)
        return choose(folders, names, tables, present)

    def _refuse_lost_files(self, evidence: Evidence, best: Reading) -> None:
        """A file that is named as the labels or a split is passed over only for plain class folders."""
        is_plain = not best.tables and best.trust == Trust.LIKELY
        for file, error in evidence.unreadable.items() if not self.labels else ():
            stem = PurePosixPath(file).stem
            is_needed = names_only_a_split(stem) or (names_labels(stem) and best.trust < Trust.NAMED_COLUMN)
            if is_needed and not is_plain and file.lower().endswith(self.suffixes if best.tables else ""):
                raise error

    def _nothing_found(self, evidence: Evidence, folders: Reading) -> UserError:
        root = evidence.survey.root
        if evidence.unreadable:
            return next(iter(evidence.unreadable.values()))
        if folders.faults and len(folders.classes) != 1:
            return UserError(folders.faults[0])
        if evidence.joined:
            table = evidence.joined[0].table
            return UserError(
                f"{table.file} lists images, but no labels that are plainly classes; give it a header "
                "with the columns `path` and `label`, or add -o DATASET.label_column=NAME"
            )
        unjoined = [table.file for table in evidence.unjoined[:3]]
        hint = f" No row of {', '.join(unjoined)} names an image that is there." if unjoined else ""
        for file, reason in list(evidence.dismissed.items())[:1]:
            option = shlex.quote(f"DATASET.labels={file}")
            hint += f" {file} is passed over, as {reason}; if it has the labels, add -o {option}"
        return UserError(
            f"{root} holds no labelled images; put them in a folder per class (cat/1.jpg, dog/2.jpg), "
            f"or list them in train.txt (`path label`) or in a CSV file.{hint}"
        )


def _why(
    best: Reading, others: list[Reading], splits: list[str], names: str | None, present: set[str]
) -> Iterator[str]:
    yield f"it labels {sum(path in present for path in best.labels):,} of {count(len(present), 'image')}"
    agreeing = [each.title for each in others if each.title not in best.title and each.agrees_with(best)]
    if agreeing:
        yield f"the same classes are in {' and '.join(agreeing[:3])}"
    if splits:
        yield f"the splits are from {', '.join(splits[:4])}"
    if names:
        yield f"the classes' names are from {names}"


@DATASETS.register
@dataclass(frozen=True, kw_only=True)
class ClassFolders(ByEvidence):
    """A folder's name labels every image under it, whatever any list says."""

    labels: str | None = FOLDERS
    suffixes = ()


@DATASETS.register
@dataclass(frozen=True, kw_only=True)
class ListFiles(ByEvidence):
    """Lists of `path label`, as Caffe and PaddleVideo use."""

    suffixes = LIST_SUFFIXES
    tables_only = True


@DATASETS.register
@dataclass(frozen=True, kw_only=True)
class CsvFiles(ByEvidence):
    """CSV files, with or without a header."""

    suffixes = CSV_SUFFIXES
    tables_only = True
