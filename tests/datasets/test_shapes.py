"""Each way of keeping photos gives its right reading, or a refusal that shows how to choose."""

import random
import re
import shlex
from dataclasses import replace

import pytest

from build.datasets import Auto, find_examples
from tests.datasets.pictures import write
from tests.datasets.shapes_of_folders import FOLDERS, STRAY_FILES, STRAYS
from tests.datasets.shapes_of_tables import TABLES
from tests.datasets.shaping import BIRDS, FLAT, IN_FOLDERS, THREE, Shape
from train.host.commands import UserError

SHAPES = FOLDERS | STRAY_FILES | TABLES


def reading(root, **settings):
    return {entry.path: (entry.split, entry.label) for entry in find_examples(root, Auto(**settings)).entries}


@pytest.mark.parametrize("name", SHAPES)
def test_the_right_reading_is_found_and_every_other_file_is_accounted_for(tmp_path, name):
    expected = SHAPES[name].write(tmp_path)
    assert reading(tmp_path) == expected
    listing = find_examples(tmp_path, Auto())
    pictures = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.[jJp][pPn]*[gG]")}
    assert pictures - expected.keys() <= listing.left_out.keys()
    assert not expected.keys() & listing.left_out.keys()


@pytest.mark.parametrize("name", SHAPES)
def test_renaming_reordering_and_a_stray_file_change_nothing(tmp_path, name):
    shape, chance = SHAPES[name], random.Random(name)
    for attempt in range(3):
        words = chance.sample(["oak", "pine", "ginkgo", "larch", "teak", "yew", "mélèze", "fir"], 4)
        rows = list(shape.rows(words if shape.names == BIRDS else None))
        if not any("\n  " in line or line == "{name}" for line in shape.lines.values()):
            chance.shuffle(rows)
        stray = chance.choice(sorted(STRAYS.keys() - shape.lines.keys() - {"metadata.csv"}))
        root = tmp_path / chance.choice(["train", "my photos", "labels", "test 2"]) / str(attempt)
        expected = replace(shape, lines=shape.lines | {stray: STRAYS[stray]}).write(root, rows)
        write(root, {"README.md": "# Birds", ".DS_Store": "x", "notes.txt": "Taken in May.\nAsk for more."})
        assert reading(root) == expected, stray


def test_a_list_labels_the_validation_folder_and_folders_the_rest(tmp_path):
    lines = {"val/val_annotations.txt": "v{n}.jpg\t{name}\t0\t{k}\t9\t{n}"}
    shape = Shape("train/{name}/images/{n}.jpg", lines, strays=("val/images/v{n}.jpg",))
    expected = shape.write(tmp_path)
    expected |= {f"val/images/v{row['n']}.jpg": ("valid", row["name"]) for row in shape.rows()}
    assert reading(tmp_path) == expected


@pytest.mark.parametrize(
    "shape",
    [
        Shape(IN_FOLDERS, {"metadata.csv": "file,category\n{path},kind {odd}"}),
        Shape(IN_FOLDERS, {"weather.csv": "file,sky\n{path},kind {odd}"}),
        Shape(FLAT, {"kind_{split}.txt": "{stem} {name}", "family_{split}.txt": "{stem} kind {odd}"}, THREE),
        Shape(FLAT, {"survey.csv": "file,bird,sky\n{path},{name},kind {odd}"}),
    ],
)
def test_two_readings_are_shown_and_each_option_picks_its_own(tmp_path, shape):
    shape.write(tmp_path)
    with pytest.raises(UserError, match="more than one way") as error:
        reading(tmp_path)
    picked = set()
    for options in re.findall("-o DATASET.*|-o 'DATASET.*", str(error.value)):
        settings = dict(word.removeprefix("DATASET.").split("=") for word in shlex.split(options)[1::2])
        picked.add(tuple(find_examples(tmp_path, Auto(**settings)).classes))
    assert picked == {BIRDS, ("kind 0", "kind 1")}


def test_a_list_that_corrects_the_folders_is_not_chosen_in_silence(tmp_path):
    Shape(IN_FOLDERS, {"labels.csv": "file,label\n{path},{name}"}).write(tmp_path)
    labels = tmp_path / "labels.csv"
    labels.write_text(labels.read_text().replace("heron/0.jpg,heron", "heron/0.jpg,owl"))
    with pytest.raises(UserError, match=r"(?s)labels=folders.*labels=labels.csv"):
        reading(tmp_path)
    assert reading(tmp_path, labels="labels.csv")["heron/0.jpg"] == ("train", "owl")


def test_a_models_answers_are_labels_only_on_request(tmp_path):
    expected = Shape(FLAT, {"predictions.csv": "path,label,confidence\n{path},{name},0.9"}).write(tmp_path)
    with pytest.raises(UserError, match=r"-o DATASET.labels=predictions.csv"):
        reading(tmp_path)
    assert reading(tmp_path, labels="predictions.csv") == expected


def test_two_ways_of_splitting_need_a_choice(tmp_path):
    shape = Shape(IN_FOLDERS, {"{split}1.txt": "{path}"}, THREE)
    expected = shape.write(tmp_path)
    for new, old in [("train2", "test1"), ("test2", "train1")]:
        write(tmp_path, {f"{new}.txt": (tmp_path / f"{old}.txt").read_text()})
    with pytest.raises(UserError, match=r"-o 'DATASET.splits=\*1.txt'"):
        reading(tmp_path)
    assert reading(tmp_path, splits="*1.txt") == expected
