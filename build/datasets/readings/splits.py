"""Settles the split that the data states for each picture, from its tables and its folders."""

import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations

from build.datasets.evidence.gathering import Evidence
from build.datasets.evidence.joins import Joined
from build.datasets.evidence.words import family, matches_pattern, names_only_a_split, split_named_in
from build.datasets.listing import SPLITS, count, refuse_lines
from train.contract.manifest import Split
from train.host.commands import UserError


@dataclass
class _Scheme:
    """What one family of files says."""

    splits: dict[str, Split] = field(default_factory=dict)
    tables: list[Joined] = field(default_factory=list)

    def add(self, path: str, split: Split) -> None:
        """A picture that is listed for training too, as by trainval.txt, stays held out."""
        self.splits[path] = max(split, self.splits.get(path, split), key=SPLITS.index)


class StatedSplits:
    def __init__(self, evidence: Evidence, labelling: list[Joined], pattern: str | None) -> None:
        self._by_folder = evidence.split_folders.of_picture
        schemes = _schemes(evidence, labelling, pattern)
        _refuse_rivals(schemes)
        self._all = _Scheme(tables=[joined for scheme in schemes.values() for joined in scheme.tables])
        for path, split in (item for scheme in schemes.values() for item in scheme.splits.items()):
            self._all.add(path, split)
        self._stated = set(self._all.splits.values())

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(joined.table.file for joined in self._all.tables))

    def of(self, path: str) -> Split | None:
        """None if there is a training list, and no list or folder has a place for this picture."""
        listed, by_folder = self._all.splits.get(path), self._by_folder.get(path, "train")
        # Alone, train.csv is often a list of everything.
        if listed and len(self._stated) > 1:
            return listed
        if by_folder != "train":
            return by_folder
        return listed or (None if "train" in self._stated else "train")


def _schemes(evidence: Evidence, labelling: list[Joined], pattern: str | None) -> dict[str, _Scheme]:
    families = defaultdict(list)
    for joined in evidence.joined:
        if pattern is None or matches_pattern(joined.table.file, pattern):
            families[family(joined.table.file)].append(joined)
    present, schemes = set(evidence.survey.pictures), {}
    for name, members in families.items():
        # A stray list may have a split's word in its name.
        is_set = len({split_named_in(joined.table.name) for joined in members} - {None}) > 1
        scheme = _Scheme()
        for joined in members:
            table, roles = joined.table, joined.roles
            is_meant = joined in labelling or pattern is not None
            usual = (
                split_named_in(table.name) if is_meant or is_set or names_only_a_split(table.name) else None
            )
            if (roles.split is None and not usual) or (not is_meant and present.isdisjoint(joined.paths)):
                continue
            stated = [roles.split_of(row) if roles.split is not None else usual for row in table.rows]
            refuse_lines(
                [
                    f"{row.origin}: the split is {row.cell(roles.split or 0)!r}, but must be train, "
                    "val or test"
                    for row, split in zip(table.rows, stated, strict=True)
                    if not split
                ]
            )
            scheme.tables.append(joined)
            for path, split in zip(joined.paths, stated, strict=True):
                scheme.add(path, split or "train")
        if scheme.tables:
            schemes[name] = scheme
    # The files that give the labels have the last word, if they divide the pictures.
    own = {name: each for name, each in schemes.items() if any(joined in labelling for joined in each.tables)}
    return own if len({split for scheme in own.values() for split in scheme.splits.values()}) > 1 else schemes


def _refuse_rivals(schemes: dict[str, _Scheme]) -> None:
    dividing = {name: scheme for name, scheme in schemes.items() if len(set(scheme.splits.values())) > 1}
    for (first, ours), (second, theirs) in combinations(dividing.items(), 2):
        if moved := sum(theirs.splits.get(path, split) != split for path, split in ours.splits.items()):
            options = " or ".join(f"-o {shlex.quote(f'DATASET.splits={name}')}" for name in (first, second))
            raise UserError(
                f"{ours.tables[0].table.file} and {theirs.tables[0].table.file} belong to two ways of "
                "splitting "
                f"the data, which differ on {count(moved, 'image')}; pick one with {options}"
            )
