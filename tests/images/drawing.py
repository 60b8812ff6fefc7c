"""Picture files for the tests, the graph's decoder, and Pillow's view to compare it with."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image, ImageOps

from graphs.images import decode_picture, failure_reason, image_format, resize_pictures

SIZE = 32
GROUND = "#808080"
ORIENTATION = 0x0112
FORMATS = ["JPEG", "PNG", "BMP", "GIF", "WEBP"]


class Decoder:
    """Runs a graph that has been through a MetaGraph, as the runner's has."""

    def __init__(self):
        with tf.Graph().as_default():
            contents = tf.placeholder(tf.string, [], name="contents")
            box = tf.placeholder(tf.float32, [4], name="box")
            pixels = tf.placeholder(tf.uint8, [None, None, None, 3], name="pixels")
            mask = tf.identity(image_format(contents), "mask")
            tf.identity(decode_picture(contents, mask, SIZE), "whole")
            tf.identity(decode_picture(contents, mask, SIZE, box), "cropped")
            tf.identity(resize_pictures(pixels, SIZE), "resized")
            meta_graph = tf.train.export_meta_graph()
        with tf.Graph().as_default():
            tf.train.import_meta_graph(meta_graph)
            self.session = tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=30_000))

    def __call__(self, contents, box=None):
        if box is None:
            return self.session.run("whole:0", {"contents:0": contents})
        return self.session.run("cropped:0", {"contents:0": contents, "box:0": box})

    def resize(self, pixels):
        return self.session.run("resized:0", {"pixels:0": pixels})

    def refusal(self, contents):
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            self(contents)
        return failure_reason(caught.value.message)


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def photo(width=61, height=45):
    """Smooth, and unlike any flip or turn of itself."""
    return noise(4, 3).resize((width, height), Image.BICUBIC)


def encode(image, format_name, **options):
    file = io.BytesIO()
    if format_name == "HEIF":
        pillow_heif.from_pillow(image).save(file, chroma=444, **options)
    else:
        image.save(file, format_name, **options)
    return file.getvalue()


def squash(image):
    shown = Image.alpha_composite(Image.new("RGBA", image.size, GROUND), image.convert("RGBA"))
    return np.asarray(shown.convert("RGB").resize((SIZE, SIZE), Image.BILINEAR))


def by_pillow(contents, box=None):
    return squash(ImageOps.exif_transpose(Image.open(io.BytesIO(contents))).crop(box))


def assert_close(actual, expected, tolerance=1):
    assert actual.dtype == np.uint8
    np.testing.assert_allclose(actual.astype(int), expected, rtol=0, atol=tolerance)


def exif(orientation, endian="<"):
    tags = Image.Exif()
    tags.endian = endian
    tags.update({0x010F: "A maker of cameras", ORIENTATION: orientation})
    return tags.tobytes()


def bmp(width, height, depth, rows, table=b"", compression=0):
    info = struct.pack("<IiiHHI20x", 40, width, height, 1, depth, compression) + table
    body = b"".join(row + bytes(-len(row) % 4) for row in rows)
    return b"BM" + struct.pack("<I4xI", 14 + len(info) + len(body), 14 + len(info)) + info + body


def patched(contents, offset, replacement):
    return contents[:offset] + replacement + contents[offset + len(replacement) :]
