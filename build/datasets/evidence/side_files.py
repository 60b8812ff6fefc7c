"""Reads the files that lie beside the pictures into tables."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from build.datasets.evidence.delimited import delimited_rows
from build.datasets.evidence.locating import PictureIndex
from build.datasets.evidence.records import tables_of
from build.datasets.evidence.tables import Row, Table, table_below_titles
from build.datasets.evidence.text import read_text
from train.host.commands import UserError

LIST_SUFFIXES, CSV_SUFFIXES = (".txt", ".list", ".lst", ".names"), (".csv", ".tsv")
_DECODERS: dict[str, Callable[[str], Any]] = {
    ".json": msgspec.json.decode,
    ".jsonl": msgspec.json.Decoder().decode_lines,
    **dict.fromkeys((".yaml", ".yml"), msgspec.yaml.decode),
}
TABLE_SUFFIXES = (*LIST_SUFFIXES, *CSV_SUFFIXES, *_DECODERS, ".mat", ".xlsx")
UNREAD_SUFFIXES = (".xls", ".ods", ".parquet", ".xml", ".pkl", ".npy", ".h5")
MAX_TABLE_BYTES = 2**28


def read_tables(root: Path, file: str, index: PictureIndex, encoding: str | None) -> list[Table]:
    path, suffix = root / file, PurePosixPath(file).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise UserError(f"{file} is in a format that is not read; if it holds the labels, save it as CSV")
    if not path.is_file() or path.stat().st_size > MAX_TABLE_BYTES:
        raise UserError(f"{file} is not a file of at most {MAX_TABLE_BYTES // 2**20} MiB")
    try:
        if suffix == ".mat":
            return list(tables_of(_matlab_values(path), file))
        if suffix == ".xlsx":
            sheets = read_sheets(path, file)
            return [table_below_titles(file, name, rows, index.names_picture) for name, rows in sheets]
        text = read_text(root, file, encoding)
        if suffix in _DECODERS:
            tables = list(tables_of(_DECODERS[suffix](text.content), file))
        else:
            rows = delimited_rows(text.content, file, index.is_present)
            tables = [table_below_titles(file, "", rows, index.names_picture)]
    except UserError:
        raise
    except Exception as error:  # each format's library has its own kinds
        raise UserError(f"{file} cannot be read ({error})") from None
    return [replace(table, guessed_encoding=text.guessed) for table in tables]


def _matlab_values(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items() if not key.startswith("__")}
        value = value.tolist() if hasattr(value, "tolist") else value
        return list(map(plain, value)) if isinstance(value, list) else value

    return plain(loadmat(str(path), simplify_cells=True))


def read_sheets(path: Path, file: str) -> Iterator[tuple[str, Callable[[], list[Row]]]]:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_path(path)
    for name in book.sheet_names:
        lines = enumerate(book.get_sheet_by_name(name).to_python(skip_empty_area=False), 1)
        rows = [Row(f"{file} {name} row {number}", list(map(_sheet_cell, cells))) for number, cells in lines]
        yield name, [row for row in rows if row.filled].copy


def _sheet_cell(value: object) -> str:
    """A sheet keeps every number as a float."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()
