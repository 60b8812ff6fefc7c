"""Finds the pictures that a table names: by a path, the end of one, or the number in a file's name."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from build.datasets.evidence.survey import Survey
from build.datasets.evidence.words import folded
from client.pictures import has_picture_suffix
from train.contract.manifest import Split
from train.host.commands import UserError

_MOST_NAMESAKES = 16
_NUMBERED = re.compile(r"(.*?)(\d{1,18})\.\w+")
_FOREIGN = 5  # the rank of a picture that lies in another split's folder


def tidy_path(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/")) if name else ""


class PictureIndex:
    def __init__(self, survey: Survey, splits: Mapping[str, Split]) -> None:
        self._survey, self._splits = survey, splits

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for picture in self._survey.pictures:
            parts = folded(picture).split("/")
            for ending in ("/".join(parts[start:]) for start in range(len(parts))):
                index[ending].append(picture)
                if has_picture_suffix(ending):
                    index[ending.rpartition(".")[0]].append(picture)
        return dict(index)

    @cached_property
    def numbered(self) -> dict[int, str]:
        """By the numbers in their names, if nothing else tells the pictures apart."""
        pictures = self._survey.tree.pictures()
        matches = [match for each in pictures if (match := _NUMBERED.fullmatch(posixpath.basename(each)))]
        if len(matches) < len(pictures) or len({match[1] for match in matches}) > 1:
            return {}
        numbered = {int(match[2]): picture for match, picture in zip(matches, pictures, strict=True)}
        return numbered if len(numbered) == len(pictures) else {}

    def matches(self, name: str) -> list[str]:
        found = self._by_ending.get(folded(tidy_path(name)), [])
        if not found and name.isdecimal() and len(name) < 19 and int(name) in self.numbered:
            return [self.numbered[int(name)]]
        return found

    def is_present(self, name: str) -> bool:
        return bool(self.matches(name))

    def names_picture(self, name: str) -> bool:
        return has_picture_suffix(name) or self.is_present(name)

    def foreign_start(self, names: Sequence[str]) -> str:
        """The start of all `names` that only says where they were on another machine, if any."""
        paths = list(map(tidy_path, names))
        if any(self.is_present(path) or self._outside(path) for path in paths):
            return ""
        shared = os.path.commonprefix(paths)  # noqa: RUF071  (they may be of another system)
        starts = [shared[: match.end()] for match in re.finditer("/", shared)]
        fits = (s for s in starts if 2 * sum(self.is_present(p.removeprefix(s)) for p in paths) > len(paths))
        return next(fits, "")

    def locate(self, names: Sequence[str], table: str, split: Split | None) -> list[str]:
        """A path for each of `names`, which one table gives for one split. It may lead to no file."""
        start, home = self.foreign_start(names), posixpath.dirname(table)
        names = [tidy_path(name).removeprefix(start).removeprefix(f"{self._survey.root}/") for name in names]
        options = [self._ranked(name, home, split) for name in names]
        # Splits often reuse file names, so a test list is matched in train/ only if it fits nowhere else.
        if split and any(rank < _FOREIGN for each in options for rank, _, _ in each[:1]):
            options = [[option for option in each if option[0] != _FOREIGN] for each in options]
        uses = Counter(base for each in options for _, base, _ in each)
        options = [sorted(each, key=lambda option: (option[0], -uses[option[1]])) for each in options]
        # Nor does a folder that one name has passed over stand in for a missing file.
        passed = {base for each in options for _, base, _ in each[1:]} - {
            each[0][1] for each in options if len(each) > 1
        }
        usual = max(uses, key=lambda base: (base not in passed, uses[base]), default="")
        paths = []
        for name, each in zip(names, options, strict=True):
            if len(each) > 1 and (each[0][0], uses[each[0][1]]) == (each[1][0], uses[each[1][1]]):
                raise UserError(
                    f"{table}: {name} could be {each[0][2]} or {each[1][2]}; list each file by its whole path"
                )
            found = each[0][2] if each and each[0][1] not in passed else None
            paths.append(found or (name if self._outside(name) else posixpath.join(usual, name)))
        return paths

    def _ranked(self, name: str, home: str, split: Split | None) -> list[tuple[int, str, str]]:
        """The pictures that `name` could mean, each with its rank and the folder that `name` starts from."""
        beside = self.matches(f"{home}/{name}") if home else []
        candidates = beside or self.matches(name)[:_MOST_NAMESAKES]
        candidates = [each for each in candidates if f"/{each}".endswith(f"/{name}")] or candidates
        options = []
        for picture in candidates:
            base = "/".join(picture.split("/")[: -1 - name.count("/")])
            its_split = self._splits.get(picture)
            if picture in self._survey.companions:
                rank = _FOREIGN + 1
            elif its_split == (split or "train") or not base:
                rank = 0 if base else 1
            else:
                rank = 2 if not its_split else 3 if (split, its_split) == ("valid", "train") else _FOREIGN
            options.append((rank, base, picture))
        return sorted(options)

    def _outside(self, name: str) -> bool:
        """Whether `name` is a file that the survey has not seen, such as one above the data folder."""
        return "\0" not in name and os.path.isfile(self._survey.root / name)  # noqa: PTH113  (never raises)
