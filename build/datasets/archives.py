"""Unpacks a zip or tar file of photos: only plain files, only into its folder, and only so much."""

import hashlib
import os
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from build.datasets.evidence.files import UNPACKED_SUFFIX, files_under
from build.datasets.listing import printable
from client.pictures import HEAD_BYTES, has_picture_suffix
from train.host.commands import UserError
from train.host.scratch import scratch_folder

_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
# Photos hardly shrink, so an archive that grows further than this is not what it seems.
LEAST_LIMIT, MOST_GROWTH = 2**30, 20
_MADE_ON_UNIX = 3
_BYTES_OF_A_FILE = 4096  # what even an empty one takes of a disk

_Member = tuple[str, int, Callable[[], IO[bytes] | None]]


def archive_at(data: Path) -> Path | None:
    """`data` if it is an archive; or the only archive in a folder that has no pictures."""
    if not data.is_dir():
        return data if data.is_file() and _SUFFIX.search(data.name) else None
    archives = []
    for path in files_under(data):
        if has_picture_suffix(path.name):
            return None
        archives += (
            [path] if _SUFFIX.search(path.name) or path.suffix.lower() in (".csv", ".rar", ".7z") else []
        )
    if len(archives) == 1 and _SUFFIX.search(archives[0].name):
        return archives[0]
    if any(path.suffix.lower() != ".csv" for path in archives):
        names = ", ".join(path.name for path in archives[:5])
        raise UserError(f"{data} has no images, but {names}; unpack the archives there")
    return None


def unpacked(archive: Path, parent: Path, encoding: str | None, heads_only: bool = False) -> Path:
    """A folder in `parent` with the archive's files. It is named for them, so a second build finds it."""
    with archive.open("rb") as file:
        digest = "" if heads_only else hashlib.file_digest(file, "sha256").hexdigest()[:12]
    folder = parent / f"{_SUFFIX.sub('', archive.name)[:100]}-{digest}{UNPACKED_SUFFIX}"
    if not folder.is_dir():
        with scratch_folder(parent, ".build-") as scratch:
            draft = scratch / "files"
            draft.mkdir()
            try:
                _unpack(archive, draft, encoding, heads_only)
            except UnicodeDecodeError:
                raise UserError(
                    f"the names in {archive} are not UTF-8; state their encoding, "
                    "as in -o DATASET.encoding=cp850"
                ) from None
            except UserError:
                raise
            except Exception as error:  # each kind of compression has its own
                raise UserError(f"{archive} cannot be unpacked: {printable(str(error))[:300]}") from None
            draft.rename(folder)
    return folder


def _unpack(archive: Path, folder: Path, encoding: str | None, heads_only: bool) -> None:
    room = limit = max(LEAST_LIMIT, MOST_GROWTH * archive.stat().st_size)
    for name, size, opened in _members(archive, encoding):
        path = PurePosixPath(name.replace("\\", "/"))
        if (
            path.is_absolute()
            or ".." in path.parts
            or re.match("[A-Za-z]:", name)
            or os.path.splitdrive(name)[0]
        ):
            raise UserError(f"{archive} holds {printable(name)!r}, which lies outside its folder")
        room -= size + _BYTES_OF_A_FILE
        if room < 0:
            raise UserError(
                f"{archive} unpacks to over {limit / 2**30:.1f} GiB; if you trust it, unpack it yourself"
            )
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        source = opened()
        if source is None:
            raise UserError(f"{archive} holds {printable(name)!r}, which is not a plain file")
        with source, (folder / path).open("wb") as target:
            if heads_only and has_picture_suffix(name):
                target.write(source.read(HEAD_BYTES))
            else:
                shutil.copyfileobj(source, target)


def _opened_zip(archive: Path, encoding: str | None) -> zipfile.ZipFile:
    try:
        # macOS and Linux write UTF-8 names without saying so.
        return zipfile.ZipFile(archive, metadata_encoding=encoding or "utf-8")
    except UnicodeDecodeError:
        # Python writes the format's own code page. Windows writes that of its region, which nothing tells.
        zipped = zipfile.ZipFile(archive)
        if encoding or any(info.create_system != _MADE_ON_UNIX for info in zipped.infolist()):
            zipped.close()
            raise
        return zipped


def _members(archive: Path, encoding: str | None) -> Iterator[_Member]:
    if archive.suffix.lower() == ".zip":
        with _opened_zip(archive, encoding) as zipped:
            for info in zipped.infolist():
                if not info.filename.endswith(("/", "\\")):
                    yield info.filename, info.file_size, partial(zipped.open, info)
        return
    with tarfile.open(archive) as tar:
        files: dict[str, tarfile.TarInfo] = {}
        for member in tar:
            # tar stores a second name of one file as a link to the first.
            source = files.get(member.linkname) if member.islnk() else member if member.isfile() else None
            if source:
                files[member.name] = source
                yield member.name, source.size, partial(tar.extractfile, source)
            elif not member.isdir():
                yield member.name, 0, lambda: None
