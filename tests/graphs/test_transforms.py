import colorsys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from graphs import transforms
from graphs.randomness import Randomness
from graphs.registry import TRANSFORMS
from tests.in_process import evaluated

PIXELS = np.random.default_rng(0).integers(1, 256, (16, 32, 32, 3), np.uint8)
AUGMENTATIONS = [kind() for name, kind in TRANSFORMS.components.items() if name != "CenterCrop"]


def applied(transform, pixels=PIXELS, labels=range(16), step=0, rows=slice(None)):
    def emit():
        random = Randomness(0, tf.constant(step, tf.int64), tf.range(16)[rows], 16)
        batch = transform(
            transforms.Batch(
                tf.constant(pixels[rows]),
                tf.one_hot(list(labels)[rows], 16),
                random,
                tf.cast(tf.constant(list(labels)[rows]) >= 0, tf.float32),
            )
        )
        return batch.images, batch.targets

    return evaluated(emit)


@pytest.mark.parametrize("transform", AUGMENTATIONS, ids=lambda each: type(each).__name__)
def test_augmentation_depends_on_the_step_and_not_on_the_tower(transform):
    whole, _ = applied(transform)
    assert whole.min() >= 0
    assert whole.max() <= 255.001
    np.testing.assert_allclose(applied(transform, rows=slice(4, 8))[0], whole[4:8], atol=0.05)
    assert not np.array_equal(applied(transform, step=1)[0], whole)


@pytest.mark.parametrize(
    "transform",
    [
        transforms.RandomCrop(min_area=1, max_stretch=0),
        transforms.RandomFlip(probability=0),
        transforms.ColorJitter(0, 0, 0, 0),
        transforms.RandomRotation(0),
        transforms.RandomErasing(probability=0),
        transforms.CutMix(probability=0),
        transforms.CenterCrop(32),
    ],
)
def test_at_zero_strength_a_transform_changes_nothing(transform):
    np.testing.assert_allclose(applied(transform)[0], PIXELS, atol=0.2)


def test_crops_and_turns_never_leave_the_picture():
    white = np.full_like(PIXELS, 255)
    for transform in (transforms.RandomCrop(min_area=0.95, scale=0.75), transforms.RandomRotation(1)):
        np.testing.assert_allclose(applied(transform, white)[0], 255, atol=1e-3)


def test_a_flip_is_left_to_right():
    np.testing.assert_array_equal(applied(transforms.RandomFlip(1))[0], PIXELS[:, :, ::-1])


def test_hue_stays_within_its_bound():
    cyan = np.broadcast_to(np.uint8([50, 200, 200]), PIXELS.shape)
    images, _ = applied(transforms.ColorJitter(0, 0, 0, hue=0.2), cyan)
    hues = np.array([colorsys.rgb_to_hsv(*image[0, 0])[0] for image in images])
    assert 0.1 < np.abs(hues - 0.5).max() <= 0.2


def test_cutmix_targets_follow_the_pixels_and_padding_stays_out():
    own_number = np.broadcast_to(np.arange(16, dtype=np.uint8)[:, None, None, None], PIXELS.shape)
    images, targets = applied(transforms.CutMix(1), own_number, labels=[*range(15), -1])
    shares = [np.bincount(image.astype(int).ravel(), minlength=16) / image.size for image in images[:15]]
    np.testing.assert_allclose(targets[:15], shares, atol=1e-6)
    assert np.count_nonzero(targets[:14]) > 20
    assert targets[14, 14] == 1
    assert not targets[15].any()
