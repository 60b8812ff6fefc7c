"""TensorFlow's checkpoint reader takes a path for a pattern, so brackets in a folder's name hide it."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def restorable(checkpoint: Path) -> Iterator[Path]:
    """A path under which a Saver finds `checkpoint`."""
    if glob.escape(str(checkpoint)) == str(checkpoint):
        yield checkpoint
        return
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch, "folder")
        link.symlink_to(checkpoint.parent.absolute())
        yield link / checkpoint.name
