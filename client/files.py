"""Find image files, and read them in batches."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from client.pictures import PictureError, for_graph, format_fault, is_picture_file

MAX_FILE_BYTES = 512 * 2**20
_BATCH_BYTES = 16 * 2**20

_LITTER = (".", "__MACOSX", "@eaDir")
# TensorFlow's own words for an image that its graph refused or could not decode.
_REFUSED = re.compile(r"assertion failed: \[(.*?)\]")
_UNDECODABLE = re.compile(r"(?:Invalid|decode) (JPEG|PNG|GIF|WebP)\b")


@dataclass(frozen=True)
class ImageFile:
    path: str
    contents: bytes = b""
    error: str | None = None


def find_images(places: Iterable[str | Path]) -> list[str]:
    """The files that `places` name, directly or as folders or globs, in order and once each.

    A place that holds no image stays in the list, so that reading it reports the cause.
    """
    found = []
    for place in map(str, places):
        matches = [] if os.path.lexists(place) else sorted(glob.glob(place, recursive=True))  # noqa: PTH207
        images = [image for match in matches or [place] for image in _images_at(match)]
        found += images or [place]
    return list(dict.fromkeys(found))


def _images_at(place: str) -> list[str]:
    if not os.path.isdir(place):  # noqa: PTH112 (Path.is_dir can raise)
        return [place]
    found: list[str] = []
    visited = set()
    walk = os.walk(place, onerror=lambda error: found.append(error.filename), followlinks=True)
    for folder, folders, names in walk:
        if (real := Path(folder).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(_LITTER))
        files = (Path(folder, name) for name in sorted(names) if not name.startswith(_LITTER))
        found.extend(map(str, filter(is_picture_file, files)))
    return found


def read_batches(paths: Iterable[str | Path], batch_size: int) -> Iterator[list[ImageFile]]:
    """Batches of at most `batch_size` files; large files make smaller batches."""
    batch: list[ImageFile] = []
    for file in map(read_image, map(str, paths)):
        total_bytes = sum(len(each.contents) for each in [*batch, file])
        if batch and (len(batch) >= batch_size or total_bytes > _BATCH_BYTES):
            yield batch
            batch = []
        batch.append(file)
    if batch:
        yield batch


def plain_cause(message: str) -> str:
    if refused := _REFUSED.search(message):
        return refused[1]
    if undecodable := _UNDECODABLE.search(message):
        return f"truncated or corrupt {undecodable[1]}"
    return message


def read_image(name: str) -> ImageFile:
    path = Path(name)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            return ImageFile(name, error=f"over the limit of {MAX_FILE_BYTES // 2**20} MiB")
        if not (path.is_file() or path.is_dir()):  # a pipe or a device may never end
            return ImageFile(name, error="not a regular file")
        return image_of(name, path.read_bytes())
    except IsADirectoryError:
        return ImageFile(name, error="no images in this folder")
    except OSError as error:
        return ImageFile(name, error=error.strerror)


def image_of(name: str, contents: bytes) -> ImageFile:
    try:
        fault = format_fault(name, contents)
        return ImageFile(name, error=fault) if fault else ImageFile(name, for_graph(contents))
    except PictureError as error:
        return ImageFile(name, error=str(error))
