"""Turns what a caller hands to `predict` into batches that a child process can take."""

import io
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from towerline.errors import InputError

_BATCH_IMAGES, _BATCH_BYTES = 64, 64 * 2**20

type Packed = str | bytes | Exception  # a path, the pickle of an image, or why an image has none


def batches(images: Any, find: Callable[[str], list[str]]) -> Iterator[list[Packed]]:
    """`find` gives the files that a folder or a glob stands for."""
    batch, size = list[Packed](), 0
    for image in _each(images):
        for packed in _packed(image, find):
            batch.append(packed)
            size += len(packed) if isinstance(packed, bytes) else 0
            if len(batch) == _BATCH_IMAGES or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _each(images: Any) -> Iterable[Any]:
    if hasattr(images, "__array__") and getattr(images, "ndim", 0) >= 2:
        return images if images.ndim == 4 else [images]
    is_one = isinstance(images, str | bytes | bytearray | memoryview) or hasattr(images, "read")
    return images if isinstance(images, Iterable) and not is_one else [images]


def _packed(image: Any, find: Callable[[str], list[str]]) -> list[Packed]:
    if isinstance(image, str | os.PathLike):
        path = os.fsdecode(image)
        return [path] if os.path.isfile(path) else [*find(path)]  # noqa: PTH113  (Path.is_file can raise)
    image = image.read() if isinstance(image, io.BufferedIOBase | io.RawIOBase) else image
    if isinstance(image, bytes | bytearray | memoryview):
        return [pickle.dumps(bytes(image))]
    # A library that the caller has not imported cannot have made the image.
    pillow, numpy = sys.modules.get("PIL.Image"), sys.modules.get("numpy")
    if pillow and isinstance(image, pillow.Image):
        try:
            return [pickle.dumps(_with_orientation(image))]
        except (OSError, ValueError, AssertionError) as error:
            return [InputError(f"Pillow cannot load it: {error}")]
    if numpy and hasattr(image, "__array__"):
        return [pickle.dumps(numpy.asarray(image))]
    kinds = "paths, the bytes of files, Pillow images and uint8 arrays"
    raise InputError(f"predict takes {kinds}, not {type(image).__name__}")


def _with_orientation(image: Any) -> Any:
    """A plain copy. Some formats keep their EXIF where a copy would not."""
    plain = image.copy()
    plain.info["exif"] = image.getexif().tobytes()
    return plain
