"""Joins tables to the pictures: by path, by an id that another table defines, or by position."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from build.datasets.evidence import headers
from build.datasets.evidence.columns import Roles, assign_roles
from build.datasets.evidence.locating import PictureIndex, tidy_path
from build.datasets.evidence.side_files import CSV_SUFFIXES, LIST_SUFFIXES
from build.datasets.evidence.tables import Table
from build.datasets.evidence.words import split_named_in
from client.pictures import has_picture_suffix
from train.contract.manifest import Split


@dataclass(eq=False)
class Joined:
    """A table whose rows each describe a picture."""

    table: Table
    key: int | None  # the column that names the picture; None if the row's position does
    roles: Roles
    paths: list[str]  # for each row; empty if it names none
    ids_from: str | None = None  # the file that ties its ids to pictures

    @property
    def is_plain_list(self) -> bool:
        is_text = self.table.file.lower().endswith(LIST_SUFFIXES + CSV_SUFFIXES)
        has_one_label = self.table.header is not None or len(self.roles.labels) == 1
        return is_text and has_one_label and self.key is not None and not self.ids_from


def joined_by_path(table: Table, index: PictureIndex) -> Joined | None:
    """By a column of file names or paths, with or without their suffixes."""

    def evidence(column: int) -> tuple[int, int]:
        cells = {row.cell(column) for row in table.sample if not row.cell(column).isdecimal()}
        start = index.foreign_start(sorted(cells)) if all("/" in tidy_path(cell) for cell in cells) else ""
        present = sum(index.is_present(tidy_path(cell).removeprefix(start)) for cell in cells)
        return present, sum(map(has_picture_suffix, cells))

    key = max(table.columns[:32], key=evidence, default=None)
    if key is None or 2 * max(evidence(key)) < max(len({row.cell(key) for row in table.sample}), 1):
        return None
    return _join(table, key, index)


def joined_by_number(table: Table, index: PictureIndex, by_path: Sequence[Joined]) -> Joined | None:
    """Any small number may name some picture, so the column has to look like a key as well."""
    for key in _key_columns(table):
        cells = {row.cell(key) for row in table.sample}
        for source in by_path:
            if ids := _ids_holding(source, cells):
                paths = [ids.get(name, name) for name in table.values(key)]
                return Joined(table, key, assign_roles(table, key), paths, source.table.file)
        if 2 * sum(map(index.is_present, cells)) > len(table.sample):
            return _join(table, key, index)
    return _joined_by_position(table, index)


def _joined_by_position(table: Table, index: PictureIndex) -> Joined | None:
    """A bare column of labels has an order only if the pictures are numbered without a gap."""
    numbers = sorted(index.numbered) if len(table.columns) == 1 else []
    if not numbers or numbers[0] > 1 or not len(table.rows) == len(numbers) == numbers[-1] - numbers[0] + 1:
        return None
    return Joined(table, None, assign_roles(table, None), [index.numbered[number] for number in numbers])


def _key_columns(table: Table) -> list[int]:
    if not table.header:
        return table.columns[:1]
    names = {column: headers.plain(table.heading(column)) for column in table.columns}
    keys = [c for c, name in names.items() if name.endswith("id") or headers.PATH.fullmatch(name)]
    # In a table of annotations, `id` counts the annotations and `image_id` names the picture.
    return sorted(
        (column for column in keys if not headers.LABEL.fullmatch(names[column])),
        key=lambda column: (not headers.PATH.fullmatch(names[column]), names[column] == "id"),
    )


def _ids_holding(source: Joined, cells: set[str]) -> dict[str, str] | None:
    """The pictures of `source`, by a column of its that tells them apart and has `cells` among its values."""
    for column in _key_columns(source.table):
        ids = dict(zip(source.table.values(column), source.paths, strict=True))
        if (
            column != source.key
            and len(ids) == len(source.paths)
            and 2 * len(cells & ids.keys()) > len(cells)
        ):
            return ids
    return None


def _join(table: Table, key: int, index: PictureIndex) -> Joined:
    roles, usual = assign_roles(table, key), _split_by_place(table)
    groups = defaultdict(list)
    for number, row in enumerate(table.rows):
        if row.cell(key):
            groups[roles.split_of(row) or usual].append(number)
    paths = [""] * len(table.rows)
    for split, numbers in groups.items():
        located = index.locate([table.rows[number].cell(key) for number in numbers], table.file, split)
        for number, path in zip(numbers, located, strict=True):
            paths[number] = path
    return Joined(table, key, roles, paths)


def _split_by_place(table: Table) -> Split | None:
    return split_named_in(table.name) or split_named_in(PurePosixPath(table.file).parent.name)
