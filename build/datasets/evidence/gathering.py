"""Gathers all that a data folder says about its pictures."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from build.datasets.evidence import headers
from build.datasets.evidence.joins import Joined, joined_by_number, joined_by_path
from build.datasets.evidence.locating import PictureIndex
from build.datasets.evidence.names import NAME_FILES, names_in
from build.datasets.evidence.side_files import TABLE_SUFFIXES, UNREAD_SUFFIXES, read_tables
from build.datasets.evidence.split_folders import SplitFolders
from build.datasets.evidence.survey import Survey
from build.datasets.evidence.tables import Table
from build.datasets.evidence.words import (
    matches_pattern,
    names_labels,
    names_output,
    names_remarks,
    split_named_in,
)
from train.contract import audit
from train.host.commands import UserError

_ANSWERS = "it holds a model's answers"


class Evidence:
    """A side file that cannot be read is no error yet, since it may have nothing to do with the labels."""

    def __init__(self, root: Path, encoding: str | None, suffixes: tuple[str, ...], chosen: str) -> None:
        """Side files with `suffixes` may describe pictures. One that fits `chosen` is never dismissed."""
        self._chosen = chosen
        self.survey = Survey(root)
        self.split_folders = SplitFolders(self.survey.tree)
        self.joined: list[Joined] = []
        self.unjoined: list[Table] = []  # some name the classes
        self.unreadable: dict[str, UserError] = {}
        self.dismissed: dict[str, str] = {}  # side files that are never labels, and why
        self._index = PictureIndex(self.survey, self.split_folders.of_picture)
        tables = [table for file in self._side_files() for table in self._tables_in(file, encoding)]
        self._join([table for table in tables if table.file.lower().endswith(suffixes)])
        self.unjoined += [table for table in tables if not table.file.lower().endswith(suffixes)]

    def _side_files(self) -> Iterator[str]:
        stems = {posixpath.splitext(posixpath.basename(picture))[0] for picture in self.survey.pictures}
        for file in self.survey.others:
            path = PurePosixPath(file)
            if path.suffix.lower() not in TABLE_SUFFIXES + UNREAD_SUFFIXES or path.name in NAME_FILES:
                continue
            if matches_pattern(file, self._chosen):
                yield file
            elif path.stem in stems and not split_named_in(path.stem):
                self.dismissed[file] = "it describes one picture"
            elif names_output(path.stem):
                self.dismissed[file] = _ANSWERS
            elif names_remarks(path.stem) and not (split_named_in(path.stem) or names_labels(path.stem)):
                self.dismissed[file] = "its name says that it holds no labels"
            else:
                yield file

    def _tables_in(self, file: str, encoding: str | None) -> Iterator[Table]:
        with self._reading(file):
            for table in read_tables(self.survey.root, file, self._index, encoding):
                if _holds_answers(table) and not matches_pattern(file, self._chosen):
                    self.dismissed[file] = _ANSWERS
                elif table.sample:
                    yield table
                elif not table.part:
                    state = "is a header with no rows below it" if table.header else "is empty"
                    raise UserError(f"{file} {state}; list some images in it, or remove it")

    def _join(self, tables: list[Table]) -> None:
        rest = []
        for table in tables:
            with self._reading(table.file):
                if not self._names_classes(table) and (joined := joined_by_path(table, self._index)):
                    self.joined.append(joined)
                else:
                    rest.append(table)
        by_path = list(self.joined)
        for table in rest:
            with self._reading(table.file):
                joined = None if self._names_classes(table) else joined_by_number(table, self._index, by_path)
                if joined:
                    self.joined.append(joined)
                else:
                    self.unjoined.append(table)

    def _names_classes(self, table: Table) -> bool:
        """Class numbers look like the ids of pictures, but there are far fewer."""
        cells = (cell for row in table.sample for cell in row.cells if not cell.isdecimal())
        if split_named_in(table.part or table.name) or any(map(self._index.names_picture, cells)):
            return False
        return names_in(table) is not None and 4 * len(table.rows) < 3 * len(self.survey.pictures)

    @contextmanager
    def _reading(self, file: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.unreadable[file] = error


def _holds_answers(table: Table) -> bool:
    """A `confidence` or a `predicted` beside a label marks a table as a model's, unless its name does not."""
    headings = [headers.plain(table.heading(column)) for column in table.columns]
    if {audit.FINDING, audit.SUGGESTED} <= set(headings):
        return True
    if split_named_in(table.name) or "label" in table.name.lower():
        return False
    has_score = len(headings) > 2 and any(map(headers.SCORE.fullmatch, headings))
    return has_score or any(map(headers.ANSWER.fullmatch, headings))
