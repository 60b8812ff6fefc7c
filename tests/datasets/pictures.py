"""Makes small data sets."""

import hashlib
import io
from pathlib import Path

from PIL import Image

from build.datasets import Auto, find_examples


def picture(seed, kind="PNG"):
    """The bytes of a picture that no other seed gives."""
    file = io.BytesIO()
    Image.frombytes("RGB", (16, 16), hashlib.shake_128(str(seed).encode()).digest(768)).save(file, kind)
    return file.getvalue()


def write(root, files):
    """`files` maps names to text or bytes. In a list of names, each gets a picture of its own."""
    for name, contents in files.items() if isinstance(files, dict) else ((n, picture(n)) for n in files):
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)


def found(root, layout=None):
    return [(entry.split, entry.path, entry.label) for entry in find_examples(root, layout or Auto()).entries]
