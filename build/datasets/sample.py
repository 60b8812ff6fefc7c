"""The built-in sample: small pictures of six shapes, drawn from a fixed seed."""

import colorsys
import math
import os
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from build.datasets.evidence.files import files_under
from train.host.commands import UserError

if TYPE_CHECKING:
    from PIL.Image import Image

SIZE = 64
OVERSAMPLING = 2  # for smooth edges
PICTURES_PER_CLASS = {"train": 64, "val": 12, "test": 16}

type Outline = list[tuple[float, float]]  # within the unit circle, with y downwards


def _around(points: int, radius: Callable[[int], float]) -> Outline:
    angles = [math.tau * index / points for index in range(points)]
    return [(radius(i) * math.sin(angle), -radius(i) * math.cos(angle)) for i, angle in enumerate(angles)]


def _heart() -> Outline:
    angles = [math.tau * index / 60 for index in range(60)]
    return [
        (
            math.sin(t) ** 3,
            -sum(weight * math.cos(k * t) for k, weight in enumerate((2, 13, -5, -2, -1))) / 16,
        )
        for t in angles
    ]


# Each shape is its own mirror image, so flipping does not change its class. Hues are fractions of a turn.
SHAPES: dict[str, tuple[Outline, float]] = {
    "circle": (_around(48, lambda _: 0.85), 0.50),
    "diamond": (_around(4, lambda index: 0.7 if index % 2 else 1), 0.66),
    "flower": (_around(96, lambda index: 0.55 + 0.45 * abs(math.cos(index * math.pi / 16))), 0.82),
    "heart": (_heart(), 0.99),
    "star": (_around(10, lambda index: 0.45 if index % 2 else 1.05), 0.14),
    "triangle": (_around(3, lambda _: 1.05), 0.33),
}


def draw_sample(folder: Path) -> None:
    """Make sure that `folder` holds the sample as class folders. No existing file is changed."""
    pictures = {folder / name: picture for name, picture in _pictures()}
    for path in files_under(folder) if folder.is_dir() else []:
        if path not in pictures or not _shows(path, pictures[path]):
            raise UserError(
                f"the built-in sample goes in {folder}, but {path} is not part of it; "
                "move that folder away, or train on it with --data"
            )
    for path, picture in pictures.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Hidden until complete, so an interrupted build leaves no broken picture.
            partial = path.with_name(f".{path.name}.{os.getpid()}")
            picture.save(partial, "PNG")
            partial.replace(path)


def _shows(path: Path, picture: Image) -> bool:
    from PIL import Image

    try:
        with Image.open(path) as stored:
            return stored.size == picture.size and stored.tobytes() == picture.tobytes()
    except OSError, Image.DecompressionBombError:
        return False


def _pictures() -> Iterator[tuple[str, Image]]:
    for split, number in PICTURES_PER_CLASS.items():
        for shape, (outline, hue) in SHAPES.items():
            for index in range(number):
                name = f"{split}/{shape}/{index:02}.png"
                yield name, _draw(outline, hue, random.Random(name))


def _draw(outline: Outline, hue: float, chance: random.Random) -> Image:
    from PIL import Image, ImageDraw

    def colour(hue: float, saturation: float, value: float) -> tuple[int, ...]:
        return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))

    side = SIZE * OVERSAMPLING
    background = colour(chance.random(), chance.uniform(0, 0.25), chance.uniform(0.1, 0.3))
    fill = colour(hue + chance.uniform(-0.04, 0.04), chance.uniform(0.65, 0.9), chance.uniform(0.85, 1))
    radius = side * chance.uniform(0.3, 0.4)
    centre_x, centre_y = (side * chance.uniform(0.42, 0.58) for _ in range(2))
    picture = Image.new("RGB", (side, side), background)
    ImageDraw.Draw(picture).polygon(
        [(centre_x + radius * x, centre_y + radius * y) for x, y in outline], fill
    )
    return picture.reduce(OVERSAMPLING)
