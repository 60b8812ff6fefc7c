"""CSV files for people, in which their text stays text."""

import csv
import io
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    table = io.StringIO()
    csv.writer(table).writerows(map(_inert, row) for row in rows)
    return table.getvalue()


def for_editing(rows: Iterable[Iterable[object]]) -> bytes:
    """With the mark by which Excel knows UTF-8, or it would garble the names that come back."""
    text = csv_text(rows)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
