"""Reads, hashes and decodes every image, with the ops that training uses."""

import hashlib
import stat
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from build.datasets.listing import Entry, printable
from graphs.lazy import tf
from train.contract.cpu import core_count
from train.contract.manifest import SKETCH_SIDE, Box

MAX_FILE_BYTES = 2**30
MAX_THREADS = 16  # each may hold a large photo, decoded
# A decoder reads the whole file whatever size is asked for. JPEG's shrinks eightfold at no cost.
PICTURE_SIZE = 224 // 8


@dataclass(frozen=True, slots=True)
class Checked:
    """An image that training can use."""

    entry: Entry
    mask: int
    size: int
    digest: bytes
    sketch: bytes = b""


class _UnusableError(Exception):
    pass


def check_images(root: Path, entries: list[Entry], crop_to_box: bool) -> tuple[list[Checked], list[str]]:
    """The usable images, in order, and a line on each of the others."""
    from tqdm import tqdm

    from graphs.images import box_touches_image, decode_picture, failure_reason, image_format

    with tf.Graph().as_default() as graph:
        contents = tf.placeholder(tf.string, [])
        box = tf.placeholder(tf.float32, [4]) if crop_to_box else None
        mask = image_format(contents)
        picture = tf.cast(decode_picture(contents, mask, PICTURE_SIZE, box), tf.float32)
        cell = PICTURE_SIZE // SKETCH_SIDE
        sketch = tf.reduce_mean(tf.reshape(picture, [SKETCH_SIDE, cell, SKETCH_SIDE, 3 * cell]), [1, 3])
        with tf.control_dependencies([picture]):
            touches = box_touches_image(contents, mask, box) if crop_to_box else tf.constant(True)
            findings = tf.identity(mask), touches, tf.cast(sketch + 0.5, tf.uint8)
    # With -1, ops run on the calling thread: handing each to a pool costs more than a small image does.
    config = tf.ConfigProto(device_count={"GPU": 0}, inter_op_parallelism_threads=-1)
    with tf.Session(graph=graph, config=config) as session:
        decode = session.make_callable(findings, [contents, box][: 1 + crop_to_box])

        def check(entry: Entry) -> Checked | str:
            try:
                data = _read(root, entry.path)
                image_mask, in_view, greys = decode(data, *([_usable_box(entry.box)] if crop_to_box else []))
            except _UnusableError as error:
                return f"{entry.place}: {error}"
            except tf.errors.OpError as error:
                return f"{entry.place}: {failure_reason(error.message)}"
            if not in_view:
                return f"{entry.place}: its box lies outside the image; was the image resized?"
            return Checked(entry, int(image_mask), len(data), hashlib.sha256(data).digest(), greys.tobytes())

        pool = ThreadPoolExecutor(min(core_count(), MAX_THREADS))
        try:
            progress = tqdm(
                pool.map(check, entries), "Checking", len(entries), False, unit="image", disable=None
            )
            results = list(progress)
        finally:
            pool.shutdown(cancel_futures=True)
    return [r for r in results if isinstance(r, Checked)], [r for r in results if isinstance(r, str)]


def _read(root: Path, name: str) -> bytes:
    if printable(name) != name or "\0" in name:
        raise _UnusableError("its name is not UTF-8 text; rename it")
    path = root / name
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise _UnusableError("not a file")
        if status.st_size == 0:
            raise _UnusableError("the file is empty")
        if status.st_size > MAX_FILE_BYTES:
            raise _UnusableError(f"larger than the limit of {MAX_FILE_BYTES // 2**30} GiB")
        return path.read_bytes()
    except FileNotFoundError:
        raise _UnusableError("a link to a missing file" if path.is_symlink() else "missing") from None
    except OSError as error:
        raise _UnusableError(error.strerror) from None


def _usable_box(box: Box | None) -> Box:
    if box is None:
        raise _UnusableError(
            "DATASET.crop_to_box is set, but its box is missing or is not four plain numbers"
        )
    left, top, right, bottom = box
    if left >= right or top >= bottom:
        raise _UnusableError("its box is empty; the columns are x1 y1 x2 y2")
    return box


def identical_groups(images: list[Checked]) -> list[list[Checked]]:
    """`images`, grouped by their bytes."""
    groups = defaultdict(list)
    for image in images:
        groups[image.digest].append(image)
    return list(groups.values())
