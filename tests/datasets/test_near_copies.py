import numpy as np
from PIL import Image, ImageDraw

from build.datasets import Entry
from build.datasets.preparing.decoding import check_images
from build.datasets.preparing.near_copies import copy_groups
from tests.datasets.pictures import write
from tests.datasets.test_prepare import paths, prepare
from tests.images.drawing import encode


def scene(seed):
    colours = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return Image.fromarray(colours).resize((203, 151), Image.BICUBIC)


def copies_of(image):
    return [
        encode(image, "JPEG", quality=40),
        encode(image, "WEBP"),
        encode(image.resize((101, 75)), "JPEG"),
        encode(image.resize((500, 500)), "JPEG"),
    ]


def groups_of(root, files):
    write(root, {str(index): contents for index, contents in enumerate(files)})
    entries = [Entry(str(index), "") for index in range(len(files))]
    return copy_groups(check_images(root, entries, False, root / "copies").images)


def test_resized_and_saved_copies_join_their_original_alone(tmp_path):
    files = [file for seed in range(60) for file in (encode(scene(seed), "PNG"), *copies_of(scene(seed)))]
    groups = np.reshape(groups_of(tmp_path, files), (60, 5))
    assert (groups == groups[:, :1]).all() and len(set(groups[:, 0])) == 60


def test_plain_pictures_stay_apart(tmp_path):
    chance, pictures = np.random.default_rng(0), []
    for n in range(40):
        page, spotted = Image.new("RGB", (128, 128), "white"), scene(0)
        ImageDraw.Draw(page).text((20, 50), str(1000 + 37 * n), "black")
        left, top = 5 + n % 8 * 24, 5 + n // 8 * 28
        ImageDraw.Draw(spotted).ellipse((left, top, left + 20, top + 20), "white", "black", 4)
        sky = chance.normal(0, 6, (96, 96, 3)) + np.linspace(60, 200, 96)[:, None, None]
        pictures += [page, spotted, Image.new("L", (32, 32), 100 + n), Image.fromarray(sky.astype(np.uint8))]
    assert len(set(groups_of(tmp_path, [encode(each, "PNG") for each in pictures]))) == len(pictures)


def test_a_carve_keeps_copies_on_one_side_and_new_photos_move_no_old_one(tmp_path):
    def add(seeds):
        for seed in seeds:
            files = enumerate(copies_of(scene(seed))[:3])
            write(tmp_path, {f"{'ab'[seed % 2]}/{seed}_{index}.jpg": file for index, file in files})

    add(range(30))
    before = paths(prepare(tmp_path), "test")
    assert len(before) == 3 * len({path.partition("_")[0] for path in before}) > 0
    add(range(30, 50))
    assert {path for path in paths(prepare(tmp_path), "test") if int(path[2:-6]) < 30} == before
