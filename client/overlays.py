"""Draw activation maps over the pictures that they explain."""

from collections import Counter
from pathlib import Path

from PIL import Image, ImageOps

from client.results import Explanation

_OPACITY = 0.5
_NAME_LENGTH = 55  # at four bytes a character, this leaves room for the ending within a 255-byte file name


def draw_overlay(explanation: Explanation) -> Image.Image:
    """The picture, dark where the network found no evidence, and red to yellow where it found most."""
    picture = Image.frombytes("RGB", explanation.picture_size, explanation.picture)
    grid = Image.new("F", explanation.grid_size)
    grid.putdata(explanation.activations, scale=255)
    heat = grid.resize(picture.size, Image.Resampling.BICUBIC).convert("L")
    return Image.blend(picture, ImageOps.colorize(heat, black="black", mid="red", white="yellow"), _OPACITY)


class OverlayFolder:
    """Saves each overlay under its image's name; images that share a name are numbered."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._uses: Counter[str] = Counter()

    def save(self, image_path: str, explanation: Explanation) -> None:
        stem = Path(image_path).stem[:_NAME_LENGTH]
        self._uses[stem.casefold()] += 1
        use = self._uses[stem.casefold()]
        draw_overlay(explanation).save(self._folder / f"{stem}.explained{use if use > 1 else ''}.png")
