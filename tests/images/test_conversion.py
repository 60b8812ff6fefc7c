"""Formats that are converted at the edge, and then decoded in the graph."""

import random
import struct

import numpy as np
import pytest
from PIL import Image

from client.pictures import PictureError, for_graph, head_fault
from tests.images.drawing import FORMATS, assert_close, bmp, by_pillow, encode, exif, noise, photo, squash


@pytest.mark.parametrize("name", ["TIFF", "AVIF", "HEIF", "JPEG2000", "PPM"])
@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA"])
def test_a_converted_picture_is_the_one_that_was_encode(decode, name, mode):
    image = photo(64, 48).convert(mode)
    if mode == "RGBA" and name != "PPM":
        image.putalpha(photo(64, 48).getchannel("G"))
    shown = decode(for_graph(encode(image, name, quality=100)))
    assert_close(shown, squash(image), tolerance=8 if name in ("AVIF", "HEIF") else 2)


@pytest.mark.parametrize("name", ["TIFF", "AVIF", "HEIF"])
def test_a_converted_picture_is_turned_upright_once(decode, name):
    for orientation in range(1, 9):
        shown = decode(for_graph(encode(photo(64, 48), name, quality=100, exif=exif(orientation))))
        assert_close(shown, by_pillow(encode(photo(64, 48), "PNG", exif=exif(orientation))), tolerance=8)


@pytest.mark.parametrize("name", ["TIFF", "JPEG2000", "PPM"])
def test_twelve_bits_are_as_bright_in_every_format(decode, name):
    grey = photo().convert("L")
    contents = encode(Image.fromarray(np.asarray(grey, np.uint16) << 4), name)
    assert_close(decode(for_graph(contents)), squash(grey))


@pytest.mark.parametrize("order", "<>")
def test_twelve_bits_of_colour_in_a_tiff(decode, order):
    samples = (np.asarray(photo(), np.uint16) << 4).astype(order + "u2").tobytes()
    tags = {256: 61, 257: 45, 258: 16, 259: 1, 262: 2, 273: 8, 277: 3, 278: 45, 279: len(samples)}
    table = b"".join(struct.pack(order + "HHII", tag, 4, 1, value) for tag, value in tags.items())
    head = {"<": b"II", ">": b"MM"}[order] + struct.pack(order + "HI", 42, 8 + len(samples))
    contents = head + samples + struct.pack(order + "H", len(tags)) + table + bytes(4)
    assert_close(decode(for_graph(contents)), squash(photo()))


def test_a_run_length_bmp(decode):
    contents = bmp(2, 1, 8, [b"\2\0\0\1"], struct.pack("<I", 0xFF0000) * 256, compression=1)
    assert_close(decode(for_graph(contents)), squash(Image.new("RGB", (2, 1), "red")))


@pytest.mark.parametrize("name", FORMATS)
def test_what_the_graph_decodes_is_left_alone(name):
    contents = encode(photo(), name)
    assert for_graph(contents) is contents


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(decode, progressive):
    contents = encode(noise(64, 64), "JPEG", progressive=progressive)
    assert for_graph(contents[:-2]) == contents
    for length in [len(contents) - 9, len(contents) // 2, contents.rindex(b"\xff\xda"), 300]:
        assert decode.refusal(for_graph(contents[:length])) == "truncated or corrupt JPEG"


@pytest.mark.parametrize("name", ["TIFF", "AVIF", "HEIF", "JPEG2000", "PPM"])
def test_damage_gives_a_picture_or_a_reason(name):
    contents, chance = encode(noise(64, 48), name), random.Random(0)
    with pytest.raises(PictureError, match="truncated or corrupt"):
        for_graph(contents[: len(contents) // 2])
    for _ in range(20):
        damaged = bytearray(contents)
        damaged[chance.randrange(40, 200)] = chance.randrange(256)
        try:
            assert for_graph(bytes(damaged)).startswith(b"\x89PNG")
        except PictureError as error:
            assert name[:3] in str(error) or "limit" in str(error)


def test_formats_off_the_list_never_reach_pillow():
    postscript = encode(photo(), "EPS")
    assert for_graph(postscript) is postscript
    assert head_fault("a.jpg", postscript) == "not an image in a format that is read"
    assert "raw format" in head_fault("a.NEF", encode(photo(), "TIFF"))
