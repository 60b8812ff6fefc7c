"""The files of a graph's examples: where they are now, and that they are those it was built on."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from train.contract.artifact import Artifact
from train.contract.manifest import Example, Split
from train.host.commands import BrokenFileError, UserError
from train.host.cpu import core_count

_FAULTS_SHOWN = 20


def fingerprint(
    classes: Sequence[str],
    splits: Mapping[Split, Iterable[Example]],
    meanings: Sequence[object] = (),
) -> str:
    """`meanings` is whatever else says what the labels are."""
    checksum = hashlib.sha256(msgspec.json.encode([*classes, *meanings]))
    for split, examples in splits.items():
        for example in examples:
            checksum.update(msgspec.json.encode([split, example.label, example.box, example.digest]))
    return checksum.hexdigest()


class Photos:
    def __init__(self, artifact: Artifact, root: Path) -> None:
        self.root, self._artifact = root, artifact
        self._seen: dict[str, tuple[object, bytes]] = {}  # by path: a file's size and times, and its digest

    def verify(self) -> None:
        """Raises a UserError that names the files which are missing or replaced."""
        dataset = self._artifact.manifest.dataset
        examples, cores = dataset.examples, core_count()
        with ThreadPoolExecutor(cores) as pool:
            shares = pool.map(self._faults, (examples[start::cores] for start in range(cores)))
            faults = sorted({fault for share in shares for fault in share})
        if not faults and not examples[0].digest:  # format 1 has only the checksum of them all
            splits = {
                split: [msgspec.structs.replace(each, digest=self.digest(each)) for each in members]
                for split, members in dataset.splits.items()
            }
            if fingerprint(dataset.classes, splits) != dataset.fingerprint:
                faults = [f"some image in {self.root} differs; this older graph cannot tell which"]
        if faults:
            more = [f"and {len(faults) - _FAULTS_SHOWN:,} more"] if faults[_FAULTS_SHOWN:] else []
            lines = [
                f"the images have changed since {self._artifact.path} was built:",
                *faults[:_FAULTS_SHOWN],
                *more,
            ]
            raise UserError(
                "\n  ".join(lines) + f"\nRestore them, or build again: {self._artifact.build_command()}"
            )

    def is_intact(self, example: Example) -> bool:
        return not self._faults([example])

    def digest(self, example: Example) -> bytes:
        """Of the file, which must be as it was at the build. It is read again only if it was touched."""
        path = self.original(example)
        try:
            status = os.stat(path)  # noqa: PTH116  (pathlib is ten times slower)
            version, seen = (status.st_size, status.st_mtime_ns, status.st_ctime_ns), self._seen.get(path)
            if seen and seen[0] == version:
                return seen[1]
            digest = b""
            if status.st_size == example.size:
                with open(path, "rb") as file:  # noqa: PTH123
                    digest = hashlib.file_digest(file, "sha256").digest()
        except FileNotFoundError:
            raise BrokenFileError(path, "is missing") from None
        except OSError as error:
            raise BrokenFileError(path, f"cannot be opened ({error.strerror})") from None
        if not digest or digest != (example.digest or (seen[1] if seen else digest)):
            raise BrokenFileError(path, "differs from the file that the graph was built on")
        self._seen[path] = version, digest
        return digest

    def original(self, example: Example) -> str:
        return os.path.join(self.root, example.path)  # noqa: PTH118

    def readable(self, example: Example) -> str:
        """The file that the graph decodes."""
        return str(self._artifact.copies / example.copy) if example.copy else self.original(example)

    def _faults(self, examples: Iterable[Example]) -> list[str]:
        faults = []
        for example in examples:
            try:
                self.digest(example)
            except BrokenFileError as error:
                faults.append(error.finding)
            if example.copy and not Path(self.readable(example)).is_file():
                faults.append(f"{self._artifact.copies} lacks the converted copy of {example.path}")
        return faults
