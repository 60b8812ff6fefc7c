"""Decides what each column of a table holds, from its heading or else from its cells."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from build.datasets.evidence import headers
from build.datasets.evidence.tables import Row, Table
from build.datasets.evidence.words import (
    names_only_a_split,
    names_output,
    names_remarks,
    split_named_in,
    split_word,
    words_in,
)
from train.contract.manifest import Split
from train.host.commands import UserError

_FLAG = re.compile(r"(?P<set>1([.,]0*)?(e[+-]?0+)?|true|yes|y|x)|0([.,]0*)?(e[+-]?0+)?|false|no|n|")
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*(e-?\d+)?")


@dataclass(frozen=True)
class Roles:
    split: int | None = None
    splits: Mapping[str, Split] = field(default_factory=dict)  # by what that column says
    box: list[int] = field(default_factory=list)  # four columns, or none
    one_hot: list[int] = field(default_factory=list)  # a column for each class
    labels: list[int] = field(default_factory=list)  # the others that could hold the label

    def split_of(self, row: Row) -> Split | None:
        return None if self.split is None else self.splits.get(row.cell(self.split))


@lru_cache(maxsize=64)
def flag(cell: str) -> bool | None:
    """None if `cell` says neither yes nor no."""
    match = _FLAG.fullmatch(unicodedata.normalize("NFKC", cell).lower())
    return bool(match["set"]) if match else None


def assign_roles(table: Table, key: int | None) -> Roles:
    names = {column: headers.plain(table.heading(column)) for column in table.columns}
    by_name = {name: column for column, name in names.items()}
    box = next(([by_name[name] for name in box] for box in headers.BOXES if set(box) <= by_name.keys()), [])
    # Under a header, an unnamed column is the index that pandas writes.
    others = [c for c in table.columns if c != key and c not in box and (names[c] or not table.header)]
    found = (
        (column, _splits_in(table, column)) for column in others if not headers.LABEL.fullmatch(names[column])
    )
    split, splits = next(((column, splits) for column, splits in found if splits), (None, {}))
    others = [column for column in others if column != split]
    if not table.header and len(others) == 5 and (key or 0) < others[0]:
        # The label stands first or last.
        is_first = not all(row.cell(others[0]).replace(".", "").isdecimal() for row in table.sample)
        box, others = (others[1:], others[:1]) if is_first else (others[:4], others[4:])
    flags = [c for c in others if names[c] and _holds_flags(table, c)]
    labels = [column for column in others if _may_be_label(table, column)]
    is_one_hot = len(flags) > 1 and not any(headers.LABEL.fullmatch(names[column]) for column in labels)
    one_hot = flags if is_one_hot else []
    return Roles(split, splits, box, one_hot, [column for column in labels if column not in one_hot])


def _holds_flags(table: Table, column: int) -> bool:
    """A slip or two must be reported, and not cost the data set a class."""
    cells = [cell for row in table.sample if (cell := row.cell(column))]
    return sum(flag(cell) is None for cell in cells) <= min(2, len(cells) // 4)


def _may_be_label(table: Table, column: int) -> bool:
    heading = table.heading(column)
    if headers.LABEL.fullmatch(headers.plain(heading)):
        return True
    fractions = sum(bool(_FRACTION.fullmatch(row.cell(column))) for row in table.sample)
    is_key = headers.PATH.fullmatch(headers.plain(heading)) and headers.plain(heading) != "name"
    # Alone beside the paths, `author` or `result` may be what is to be told apart.
    is_other = (is_key or names_remarks(heading) or names_output(heading)) and len(table.columns) > 2
    return not (2 * fractions > len(table.sample) or is_other)


def _splits_in(table: Table, column: int) -> dict[str, Split]:
    """What each value of `column` means, if it is a column of splits."""
    heading = table.heading(column)
    is_named = headers.SPLIT.fullmatch(headers.plain(heading)) is not None
    if all(flag(row.cell(column)) is not None for row in table.sample):
        return _flagged_splits(table, column)
    if not is_named and not names_only_a_split(table.sample[0].cell(column)):
        return {}
    values = table.values(column)
    splits = {
        value: split
        for value in set(values)
        if names_only_a_split(value) and (split := split_named_in(value))
    }
    # Alone, `valid` or `test` is as likely a class, beside `invalid` or `control`.
    return splits if is_named or 10 * sum(value in splits for value in values) > 9 * len(values) else {}


def _flagged_splits(table: Table, column: int) -> dict[str, Split]:
    """As in `is_valid`, or in a `train_test_split.txt` that has no header, where 1 is for training."""
    words = words_in(table.heading(column) if table.header else table.name)
    named = [split for word in words if (split := split_word(word))]
    if table.header:
        is_flag = len(named) == 1 and names_only_a_split(" ".join(word for word in words if word != "is"))
        # Among columns of classes, one may be for trains.
        is_flag = is_flag and (words[0] == "is" or named != ["train"] or len(table.columns) < 4)
    else:
        is_flag = len(named) == 2 and named[0] == "train" and "split" in words and len(table.columns) == 2
    if not is_flag:
        return {}
    marked, rest = named[0], named[1] if named[1:] else "test" if named[0] == "train" else "train"
    values = table.values(column)
    splits: dict[str, Split] = {
        value: marked if flag(value) else rest for value in set(values) if flag(value) is not None
    }
    if split_named_in(table.name) is None and 3 * sum(splits.get(v) == "train" for v in values) < len(values):
        raise UserError(
            f"{table.file}: {table.heading(column) or 'its last column'} would leave few pictures for "
            "training. If it gives the splits, write them as train, val and test; if not, rename it"
        )
    return splits
