"""Decoding in the graph, against Pillow on files that the tests create."""

import io
import random
import struct
import subprocess
import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image, ImageOps

from graphs.images import ImageFormat, decode_picture, failure_reason, image_format, resize_pictures
from tests.images.drawing import (
    FORMATS,
    GROUND,
    SIZE,
    assert_close,
    bmp,
    by_pillow,
    encode,
    exif,
    noise,
    patched,
    photo,
    squash,
)


@pytest.mark.parametrize("name", [*FORMATS, "TIFF"])
def test_format_is_decided_by_content(decode, name):
    mask = decode.session.run("mask:0", {"contents:0": encode(photo(), name)})
    assert mask == getattr(ImageFormat, name, ImageFormat.UNKNOWN)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *(("JPEG", mode, {}) for mode in ["RGB", "L", "CMYK"]),
        ("JPEG", "RGB", {"progressive": True}),
        *(("PNG", mode, {}) for mode in ["RGB", "RGBA", "L", "LA", "P", "1"]),
        ("PNG", "P", {"transparency": 3}),
        *(("BMP", mode, {}) for mode in ["RGB", "RGBA", "L", "P", "1"]),
        ("GIF", "P", {"interlace": False, "comment": "x" * 600}),
        ("GIF", "P", {"transparency": 3}),
        *(("WEBP", mode, {"lossless": lossless}) for mode in ["RGB", "RGBA"] for lossless in [False, True]),
    ],
)
def test_every_kind_of_file_matches_pillow(decode, name, mode, options):
    image = photo().quantize(40) if mode == "P" else photo().convert(mode)
    if mode.endswith("A"):
        image.putalpha(noise(*image.size).convert("L"))
    contents = encode(image, name, **options)
    assert_close(decode(contents), by_pillow(contents), tolerance=2)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_16_bit_png_keeps_its_brightness_however_many_bits_it_uses(decode, bits):
    grey = photo().convert("L")
    assert_close(
        decode(encode(Image.fromarray(np.asarray(grey, np.uint16) << bits - 8), "PNG")), squash(grey)
    )


@pytest.mark.parametrize("name", ["PNG", "WEBP"])
def test_hidden_colours_decide_nothing_and_black_and_white_ink_both_show(decode, name):
    pixels = np.zeros((SIZE, SIZE, 4), np.uint8)
    pixels[:, :, :3] = noise(SIZE, SIZE)
    pixels[0], pixels[1] = (0, 0, 0, 255), 255
    shown = decode(encode(Image.fromarray(pixels), name, lossless=True, exact=True))
    assert [np.unique(rows).tolist() for rows in (shown[0], shown[1], shown[2:])] == [[0], [255], [128]]


def test_a_thumbnail_before_the_exif_does_not_hide_it(decode):
    contents = encode(photo(), "JPEG", exif=exif(6))
    thumbnail = b"JFXX\0\x10" + encode(photo(8, 8), "JPEG", exif=exif(3))
    start = contents.index(b"\xff\xe1")
    segment = b"\xff\xe0" + struct.pack(">H", len(thumbnail) + 2) + thumbnail
    assert_close(decode(contents[:start] + segment + contents[start:]), by_pillow(contents))


@pytest.mark.parametrize("name", ["GIF", "WEBP", "PNG"])
def test_animation_gives_its_first_frame(decode, name):
    contents = encode(photo(), name, save_all=True, append_images=[noise(61, 45)], duration=50, loop=0)
    assert_close(decode(contents), by_pillow(contents))


def test_gif_frame_keeps_its_place_on_the_canvas(decode):
    contents = encode(photo(10, 8), "GIF")
    canvas = Image.new("RGB", (SIZE, SIZE), GROUND)
    canvas.paste(Image.open(io.BytesIO(contents)), (5, 3))
    contents = patched(contents, contents.index(b",\0\0\0\0\x0a") + 1, struct.pack("<2H", 5, 3))
    assert_close(decode(patched(contents, 6, struct.pack("<2H", SIZE, SIZE))), canvas)


RED_GREEN_BLUE = struct.pack("<3I", 0xFF0000, 0xFF00, 0xFF)


@pytest.mark.parametrize(
    "contents",
    [
        bmp(3, 1, 4, [b"\x01\x20"], RED_GREEN_BLUE),
        bmp(3, 1, 16, [struct.pack("<3H", 0x7C00, 0x03E0, 0x1F)]),
        bmp(
            3, 1, 16, [struct.pack("<3H", 0xF800, 0x07E0, 0x1F)], struct.pack("<3I", 0xF800, 0x07E0, 0x1F), 3
        ),
        bmp(
            3,
            1,
            32,
            [b"\0\0\0\xff\0\0\xff\0\0\xff\0\0"],
            struct.pack("<3I", 255 << 24, 255 << 16, 255 << 8),
            3,
        ),
        bmp(3, 1, 32, [RED_GREEN_BLUE]) + b"\0\0",
    ],
    ids=["4 bits", "555", "565", "alpha first", "trailing bytes"],
)
def test_bmp_layouts_that_pillow_does_not_write(decode, contents):
    assert_close(decode(contents), squash(Image.fromarray(np.eye(3, dtype=np.uint8)[None] * 255)))


def test_top_down_bmp(decode):
    contents = bmp(1, -2, 24, [b"\0\0\xff", b"\xff\0\0"])
    assert_close(decode(contents), by_pillow(contents))


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("endian", "<>")
def test_all_orientations_come_out_upright(decode, name, endian):
    box = (3, 7, 40, 29)
    for orientation in range(1, 9):
        contents = encode(photo(), name, exif=exif(orientation, endian))
        assert_close(decode(contents), by_pillow(contents))
        assert_close(decode(contents, box), by_pillow(contents, box))


def test_malformed_exif_leaves_the_picture_as_stored(decode):
    block = exif(6)
    far_offsets = [patched(block, 10, struct.pack("<I", offset)) for offset in [0, 2**20, 2**31, 2**32 - 1]]
    cut = [block[:length] for length in (6, 7, 12, 15, 30)]
    for malformed in [exif(0), exif(9), patched(block, 8, b"??"), *far_offsets, *cut]:
        assert_close(decode(encode(photo(), "JPEG", exif=malformed)), by_pillow(encode(photo(), "JPEG")))


def test_an_appended_picture_does_not_turn_the_main_one(decode):
    main = encode(photo(), "JPEG")
    assert_close(decode(main + encode(photo(), "JPEG", exif=exif(6))), by_pillow(main))


@pytest.mark.parametrize("ratio", [1, 2, 4, 8])
def test_jpeg_is_decoded_at_the_smallest_sufficient_scale(decode, ratio):
    contents = encode(noise(3 * SIZE * ratio, (2 * SIZE - 1) * ratio), "JPEG")
    reduced = Image.open(io.BytesIO(contents))
    reduced.draft("RGB", (SIZE, SIZE))
    assert reduced.width == 3 * SIZE
    assert_close(decode(contents), squash(reduced))


def test_box_of_a_large_jpeg_keeps_its_detail(decode):
    contents = encode(noise(400, 300), "JPEG")
    assert_close(decode(contents, (100, 50, 160, 90)), by_pillow(contents, (100, 50, 160, 90)))
    contents = encode(photo(800, 600), "JPEG", exif=exif(6))
    assert_close(decode(contents, (40, 80, 400, 720)), by_pillow(contents, (40, 80, 400, 720)), tolerance=6)


@pytest.mark.parametrize(
    ("box", "meaning"),
    [
        ((0, 0, 0, 0), None),
        ((70, 0, 90, 20), None),
        ((30, 20, 10, 5), None),
        ((-9, 10, 500, 500), (0, 10, 61, 45)),
        ((60.8, 44.8, 61, 45), (60, 44, 61, 45)),
    ],
)
def test_box_is_clipped(decode, box, meaning):
    contents = encode(photo(), "PNG")
    assert_close(decode(contents, box), by_pillow(contents, meaning))


@pytest.mark.parametrize("name", ["JPEG", "PNG"])
def test_fine_stripes_shrink_to_grey(decode, name):
    stripes = np.indices((701, 997)).sum(0) % 2 * 255
    assert_close(decode(encode(Image.fromarray(stripes.astype(np.uint8)), name)), 128, tolerance=3)


def test_resizing_matches_pillow_at_any_size(decode):
    sizes = np.random.default_rng(1).integers(1, 300, (20, 2)).tolist()
    for image in [*(noise(*size) for size in [*sizes, (1, 1), (SIZE, 5), (5000, 1)]), photo(4100, 4000)]:
        pair = [image, ImageOps.flip(image)]
        assert_close(decode.resize(np.stack(pair)), [squash(each) for each in pair])


def test_pictures_of_the_right_size_are_untouched(decode):
    pixels = np.stack([noise(SIZE, SIZE)])
    assert_close(decode.resize(pixels), pixels, tolerance=0)


def test_pictures_without_pixels_are_refused(decode):
    with pytest.raises(tf.errors.InvalidArgumentError, match="no pixels"):
        decode.resize(np.zeros((1, 0, 5, 3)))


@pytest.mark.parametrize("name", FORMATS)
def test_truncated_files_fail(decode, name):
    contents = encode(noise(64, 64), name)
    for length in [len(contents) // 2, len(contents) - 40, 40]:
        assert decode.refusal(contents[:length]).upper() == f"TRUNCATED OR CORRUPT {name}"


@pytest.mark.parametrize("name", FORMATS)
def test_damage_gives_a_picture_or_a_refusal(decode, name):
    contents = encode(photo(), name, exif=exif(6))
    generator = random.Random(0)
    outcomes = set()
    for offset in range(min(len(contents), 120)):
        try:
            outcomes.add(decode(patched(contents, offset, generator.choice([b"\0", b"\xff", b"\x11"]))).shape)
        except tf.errors.InvalidArgumentError as error:
            outcomes.add(failure_reason(error.message).split()[0])
    assert "truncated" in outcomes
    assert outcomes <= {(SIZE, SIZE, 3), "truncated", "not", "over", "the", "compressed"}


def claims_of_size(side):
    """Tiny files whose headers claim `side` pixels each way."""
    jpeg, png, gif = (encode(photo(8, 8), name) for name in ["JPEG", "PNG", "GIF"])
    lossless, extended = encode(photo(), "WEBP", lossless=True), encode(photo(), "WEBP", exif=exif(1))
    return {
        "JPEG": patched(jpeg, jpeg.index(b"\xff\xc0") + 5, struct.pack(">2H", side, side)),
        "PNG": patched(png, 16, struct.pack(">2I", side, side)),
        "BMP": bmp(side, -side, 24, [b"abc"]),
        "GIF canvas": patched(gif, 6, struct.pack("<2H", side, side)),
        "GIF frame": patched(gif, gif.index(b",\0\0\0\0\x08") + 5, struct.pack("<2H", side, side)),
        "lossy WebP": patched(encode(photo(), "WEBP"), 26, struct.pack("<2H", side, side)),
        "lossless WebP": patched(lossless, 21, struct.pack("<I", (side - 1) * (2**14 + 1))),
        "extended WebP": patched(extended, 24, (side - 1).to_bytes(3, "little") * 2),
    }


@pytest.mark.parametrize("kind", claims_of_size(1))
def test_pixel_limit_is_read_from_the_header(decode, kind):
    assert decode.refusal(claims_of_size(15_812)[kind]) == "over the limit of 250,000,000 pixels"


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (b"", "the file is empty"),
        (b"<html>", "not a JPEG, PNG, BMP, GIF or WebP image"),
        (b"\0\0\0\x18ftypheic\0\0\0\0", "HEIC is not supported"),
        (b"\0\0\0\x1cftypavif\0\0\0\0", "AVIF is not supported"),
        (encode(photo(2, 2), "TIFF"), "TIFF is not supported"),
        (
            bmp(2, 1, 8, [b"\2\0\0\1"], RED_GREEN_BLUE, compression=1),
            "compressed or OS/2 BMP is not supported",
        ),
        (encode(Image.new("L", (70_000, 1)), "PNG"), "over the limit of 65,535 pixels on a side"),
    ],
    ids=["empty", "text", "HEIC", "AVIF", "TIFF", "RLE", "strip"],
)
def test_refusals_name_the_cause(decode, contents, reason):
    assert decode.refusal(contents).startswith(reason)


def test_each_use_adds_a_few_nodes_and_no_function():
    with tf.Graph().as_default() as graph:
        counts = []
        for _ in range(2):
            decode_picture(tf.placeholder(tf.string, []), tf.placeholder(tf.int32, []), SIZE)
            counts.append((len(graph.get_operations()), len(graph.as_graph_def().library.function)))
    assert counts[1][0] - counts[0][0] <= 5
    assert counts[1][1] == counts[0][1]


STOCK_PROCESS = """
import sys, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
pictures = model.signatures["serving_default"](files=tf.stack([tf.io.read_file(sys.argv[2])] * 2))["pictures"]
sys.stdout.buffer.write(pictures.numpy().tobytes())
"""


def test_saved_model_decodes_in_a_stock_process(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        files = tf.placeholder(tf.string, [None])
        pictures = tf.map_fn(
            lambda contents: decode_picture(contents, image_format(contents), SIZE),
            files,
            fn_output_signature=tf.uint8,
        )
        outputs = {"pictures": resize_pictures(pictures, SIZE)}
        tf.saved_model.simple_save(session, str(tmp_path / "model"), {"files": files}, outputs)
    contents = encode(photo(), "WEBP", exif=exif(8))
    (tmp_path / "photo").write_bytes(contents)
    command = [sys.executable, "-c", STOCK_PROCESS, "model", "photo"]
    output = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    assert_close(np.frombuffer(output, np.uint8).reshape(2, SIZE, SIZE, 3), [by_pillow(contents)] * 2)
