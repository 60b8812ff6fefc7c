"""Photos with any number of labels, as people list them."""

import json
import random

import pytest

from build.datasets import Auto, find_examples
from build.datasets.summary import summary, summary_record
from tests.datasets.pictures import picture, write
from train.host.commands import UserError

NAMES = ["desert", "sea", "sunset", "trees"]


def drawn(seed=0, count=40):
    chance = random.Random(seed)
    return {f"{number}.jpg": chance.sample(NAMES, number % 4) for number in range(count)}


def read(folder, truth, files, **settings):
    write(folder, dict.fromkeys(truth, picture(0)) | files)
    listing = find_examples(folder, Auto(**settings))
    return listing, {path: each["labels"] for path, each in summary_record(listing)["files"].items()}


def in_cells(truth, join):
    return {
        "labels.csv": "file,labels\n" + "".join(f'{path},"{join(names)}"\n' for path, names in truth.items())
    }


def one_hot(truth, names=NAMES):
    rows = [[path, *(str(int(name in own)) for name in NAMES)] for path, own in truth.items()]
    return {"train.csv": "\n".join(map(",".join, [["file", *names], *rows]))}


def repeated(truth):
    rows = (f"{path},{name}\n" for path, names in truth.items() for name in names or [""])
    return {"labels.csv": "file,label\n" + "".join(rows)}


SHAPES = {
    "columns": one_hot,
    "rows": repeated,
    "semicolons": lambda truth: in_cells(truth, ";".join),
    "bars": lambda truth: in_cells(truth, " | ".join),
    "commas": lambda truth: in_cells(truth, ", ".join),
    "printed lists": lambda truth: in_cells(truth, str),
    "a mapping": lambda truth: {"labels.json": json.dumps(truth)},
    "records": lambda truth: {
        "labels.json": json.dumps([{"file": k, "labels": v} for k, v in truth.items()])
    },
    "numbers": lambda truth: (
        in_cells(truth, lambda names: ";".join(str(NAMES.index(name)) for name in names))
        | {"classes.txt": "\n".join(NAMES)}
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_every_photo_its_labels_or_none(tmp_path, shape, seed):
    listing, found = read(tmp_path, truth := drawn(seed), SHAPES[shape](truth))
    assert found == {path: sorted(names) for path, names in truth.items()}
    assert (listing.several_labels, listing.classes, listing.left_out) == (True, NAMES, {})
    assert "20 have two or more, 10 one, and 10 none" in summary(listing)


def test_a_heading_keeps_its_own_semicolon(tmp_path):
    names = ["desert; dry", *NAMES[1:]]
    assert read(tmp_path, drawn(), one_hot(drawn(), names))[0].classes == names


@pytest.mark.parametrize(
    "cells",
    [
        ["salt; coarse", "pepper", "sugar"],
        ["Ford; 2012", "Audi; 2012", "Audi; 2011", "Ford; 2011"],
        ["Rosa", "Rosa;canina", "Rosa;gallica", "Tulipa"],
        ["red", "orange", "yellow", "red orange", "yellow orange"],
    ],
)
def test_where_one_name_could_be_meant_it_asks_and_both_answers_work(tmp_path, cells):
    truth = {f"{number}.jpg": [cell] for number, cell in enumerate(cells * 4)}
    with pytest.raises(UserError, match=r"labels.csv line \d: .* could be several labels, or one name"):
        read(tmp_path, truth, files := in_cells(truth, "".join))
    assert read(tmp_path, truth, files, several_labels=False)[1] == truth
    listing, found = read(tmp_path, truth, files, several_labels=True)
    assert listing.several_labels and max(map(len, found.values())) == 2


def test_one_slip_among_columns_does_not_change_the_task_in_silence(tmp_path):
    truth = {f"{number}.jpg": [NAMES[number % 4]] for number in range(100)} | {"3.jpg": NAMES[:2]}
    with pytest.raises(
        UserError, match=r"train.csv line 5: 'desert; sea' could be several labels, or a slip"
    ):
        read(tmp_path, truth, one_hot(truth))
    with pytest.raises(UserError, match=r"line 5: 3.jpg has 2 classes"):
        read(tmp_path, truth, one_hot(truth), several_labels=False)


def test_with_one_class_a_photo_an_empty_cell_is_still_a_fault(tmp_path):
    truth = {f"{number}.jpg": [NAMES[number % 4]] for number in range(20)} | {"3.jpg": []}
    with pytest.raises(UserError, match="line 5: expected a file name and a label"):
        read(tmp_path, truth, repeated(truth))


def test_a_separator_can_be_stated(tmp_path):
    _, found = read(tmp_path, truth := drawn(), in_cells(truth, "/".join), label_separator="/")
    assert found == {path: sorted(names) for path, names in truth.items()}
