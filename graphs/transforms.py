"""Transforms of whole batches. Those that draw random numbers are augmentation, for training only."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

from msgspec import Meta

from graphs.lazy import Tensor, tf
from graphs.randomness import Randomness
from graphs.registry import TRANSFORMS
from graphs.settings import Amount, BelowOne, Fraction, Size


@dataclass(frozen=True)
class Batch:
    """Square RGB `pixels` from 0 to 255 and, in training, `targets` [batch, classes]: zero for padding."""

    pixels: Tensor  # uint8 until a transform needs fractions
    targets: Tensor = None
    randomness: Randomness | None = None
    weights: Tensor = None  # of each row in the loss: 0 for padding

    @property
    def images(self) -> Tensor:
        """The pixels as float32. Many ops have no GPU kernel for uint8."""
        return tf.cast(self.pixels, tf.float32)

    @property
    def size(self) -> int:
        return self.pixels.shape[1]

    @property
    def random(self) -> Randomness:
        if self.randomness is None:
            raise ValueError("PIPELINE.valid has a random transform, but a photo must always get one answer")
        return self.randomness

    def with_pixels(self, pixels: Tensor) -> Batch:
        return replace(self, pixels=pixels)


type Transform = Callable[[Batch], Batch]


@TRANSFORMS.register
@dataclass(frozen=True)
class CenterCrop:
    """The middle of the picture."""

    target_size: Size = 224

    def __call__(self, batch: Batch) -> Batch:
        if self.target_size > batch.size:
            raise ValueError(f"CenterCrop.target_size is {self.target_size}, but pictures are {batch.size}")
        start = (batch.size - self.target_size) // 2
        middle = slice(start, start + self.target_size)
        return batch.with_pixels(batch.pixels[:, middle, middle])


@TRANSFORMS.register
@dataclass(frozen=True)
class RandomCrop:
    """A random part of the picture, resized to `scale` times the picture's size."""

    min_area: Annotated[float, Meta(gt=0, le=1)] = 0.6
    max_stretch: Amount = 0.15
    scale: Annotated[float, Meta(ge=0.25, le=2)] = 1.0

    def __call__(self, batch: Batch) -> Batch:
        side = tf.sqrt(batch.random.uniform(self.min_area, 1.0))
        stretch = (1 + self.max_stretch) ** batch.random.uniform(-0.5, 0.5)
        extent = tf.minimum(tf.stack([side * stretch, side / stretch], 1), 1.0)
        corner = batch.random.uniform(shape=(2,)) * (1 - extent)
        # Just inside the edge, since a sample that rounding puts outside would be black.
        boxes = tf.concat([corner, tf.minimum(corner + extent, 1 - 1e-5)], 1)
        size = round(batch.size * self.scale)
        rows = tf.range(batch.pixels.shape[0])
        return batch.with_pixels(tf.image.crop_and_resize(batch.images, boxes, rows, [size, size]))


@TRANSFORMS.register
@dataclass(frozen=True)
class RandomFlip:
    """The mirror image."""

    probability: Fraction = 0.5

    def __call__(self, batch: Batch) -> Batch:
        flipped = batch.random.chance(self.probability)
        # TensorFlow has a quick kernel for this shape alone.
        mirrored = tf.reverse(tf.reshape(images := batch.images, [-1, batch.size, 3]), [1])
        return batch.with_pixels(tf.where(flipped, tf.reshape(mirrored, images.shape), images))


@TRANSFORMS.register
@dataclass(frozen=True)
class ColorJitter:
    """Shifts of brightness (of 255) and hue (of a full turn); saturation and contrast scaled around 1."""

    brightness: Amount = 32.0
    saturation: Fraction = 0.5
    contrast: Fraction = 0.5
    hue: Fraction = 0.2

    def __call__(self, batch: Batch) -> Batch:
        def around(centre: float, spread: float) -> Tensor:
            return batch.random.uniform(centre - spread, centre + spread, (1, 1))

        hue, saturation, value = tf.unstack(tf.image.rgb_to_hsv(batch.images), axis=3)
        hue += around(0, self.hue)
        saturation = tf.minimum(saturation * around(1, self.saturation), 1.0)
        mean = tf.reduce_mean(value, [1, 2], keepdims=True)
        value = (value - mean) * around(1, self.contrast) + mean + around(0, self.brightness)
        jittered = tf.stack([hue - tf.floor(hue), saturation, tf.clip_by_value(value, 0.0, 255.0)], 3)
        return batch.with_pixels(tf.image.hsv_to_rgb(jittered))


@TRANSFORMS.register
@dataclass(frozen=True)
class RandomRotation:
    """A turn about the centre."""

    max_radians: Annotated[float, Meta(ge=0, le=2 * math.pi)] = 0.1

    def __call__(self, batch: Batch) -> Batch:
        angle = batch.random.uniform(-self.max_radians, self.max_radians)
        cos, sin, zero = tf.cos(angle), tf.sin(angle), tf.zeros_like(angle)
        centre = (batch.size - 1) / 2
        projection = [cos, -sin, centre * (1 - cos + sin), sin, cos, centre * (1 - sin - cos), zero, zero]
        turned = tf.raw_ops.ImageProjectiveTransformV2(
            images=batch.images,
            transforms=tf.stack(projection, 1),
            output_shape=[batch.size, batch.size],
            interpolation="BILINEAR",
            fill_mode="NEAREST",
        )
        return batch.with_pixels(tf.ensure_shape(turned, batch.pixels.shape))


@TRANSFORMS.register
@dataclass(frozen=True)
class RandomErasing:
    """A grey square over part of the picture."""

    probability: Fraction = 0.25
    max_area: BelowOne = 0.25

    def __call__(self, batch: Batch) -> Batch:
        erased = tf.cast(batch.random.chance(self.probability), tf.float32)
        square, _ = _random_square(batch, erased * batch.random.uniform(0, self.max_area))
        return batch.with_pixels(_paste(batch.images, 127.5, square))


@TRANSFORMS.register
@dataclass(frozen=True)
class CutMix:
    """A square from a neighbouring picture, whose class joins the target by its share of the area."""

    probability: Fraction = 0.5

    def __call__(self, batch: Batch) -> Batch:
        # Towers hold an even number of rows, so the pairs are the same for any number of towers.
        partners = [row ^ 1 for row in range(batch.pixels.shape[0])]
        partner_targets = tf.gather(batch.targets, partners)
        both_real = batch.weights * tf.gather(batch.weights, partners)
        mixed = both_real * tf.cast(batch.random.chance(self.probability), tf.float32)
        square, share = _random_square(batch, mixed * batch.random.uniform(0, 0.5))
        images = _paste(batch.images, tf.gather(batch.images, partners), square)
        targets = batch.targets + share[:, None] * (partner_targets - batch.targets)
        return replace(batch, pixels=images, targets=targets)


def _random_square(batch: Batch, area: Tensor) -> tuple[Tensor, Tensor]:
    """Masks [batch, size, size * 3] of squares with about `area` of the picture, and their exact shares."""
    side = tf.round(tf.sqrt(area) * batch.size)[:, None, None]
    start = tf.floor(batch.random.uniform(shape=(2, 1)) * (batch.size - side))
    offset = tf.range(batch.size, dtype=tf.float32) - start
    rows, columns = tf.unstack(tf.cast((offset >= 0) & (offset < side), tf.float32), axis=1)
    mask = tf.matmul(rows[:, :, None], tf.repeat(columns, 3, axis=1)[:, None, :])
    return mask, tf.square(side[:, 0, 0] / batch.size)


def _paste(images: Tensor, patch: Tensor, mask: Tensor) -> Tensor:
    return images + tf.reshape(mask, images.shape) * (patch - images)
