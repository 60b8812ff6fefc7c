"""Turns the nested values of a JSON, YAML or MATLAB file into tables."""

from collections.abc import Iterator, Sequence
from typing import Any

from build.datasets.evidence.headers import is_header_word
from build.datasets.evidence.tables import Row, Table
from build.datasets.listing import as_label
from client.pictures import has_picture_suffix

_MAX_DEPTH = 3


def tables_of(value: Any, file: str, part: str = "", depth: int = 0) -> Iterator[Table]:
    def table(rows: Sequence[Sequence[Any]], header: Sequence[str] | None = None) -> Table:
        place = f"{file} {part}".strip()
        built = [Row(f"{place} record {number}", list(map(_cell, row))) for number, row in enumerate(rows, 1)]
        return Table(file, part, lambda: built, Row(place, list(map(str, header))) if header else None)

    if isinstance(value, list) and value:
        if len(value) == 1 and isinstance(value[0], list) and not _is_flat(value[0]) and depth < _MAX_DEPTH:
            yield from tables_of(value[0], file, part, depth + 1)
        elif all(isinstance(item, dict) for item in value):
            keys = list(dict.fromkeys(key for item in value for key in item))
            yield table([[item.get(key) for key in keys] for item in value], keys)
        else:
            yield table([item if isinstance(item, list) else [item] for item in value])
    elif isinstance(value, dict) and value:
        items = list(value.values())
        if not any(isinstance(item, list | dict) for item in items):
            yield table(list(value.items()))
        elif all(isinstance(item, dict) and _is_flat(list(item.values())) for item in items) and len(
            {tuple(item) for item in items}
        ) == 1 < len(items):
            yield table([[key, *item.values()] for key, item in value.items()], ["id", *items[0]])
        elif not all(isinstance(item, list) and _is_flat(item) for item in items):
            for key, item in value.items() if depth < _MAX_DEPTH else ():
                yield from tables_of(item, file, f"{part} {key}".strip(), depth + 1)
        elif any(is_header_word(str(key)) for key in value) and len(set(map(len, items))) == 1:
            yield table(list(zip(*items, strict=True)), list(value))
        else:  # each key is a class or a split, with its members; or a picture, with its labels
            blank = [
                ["", key] for key, members in value.items() if not members and has_picture_suffix(str(key))
            ]
            yield table([[member, key] for key, members in value.items() for member in members] + blank)


def _is_flat(items: list[Any]) -> bool:
    return not any(isinstance(item, list | dict) for item in items)


def _cell(value: Any) -> str:
    if isinstance(value, list) and _is_flat(value):
        return as_label(map(str, value))
    return "" if value is None or isinstance(value, list | dict) else str(value).strip()
