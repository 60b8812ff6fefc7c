"""Photos with no labels, and the list of guesses that comes of them."""

import csv
import shutil

import pytest

import towerline
from build.datasets import Auto, DataOptions, Unsorted, find_examples, prepare_dataset
from tests.commands import run
from tests.datasets.pictures import write
from tests.readme import PRODUCTS
from towerline.tasks import evaluate
from train.host.commands import UserError


@pytest.mark.parametrize("names", ['cat, "dog, small",möwe', "names.txt"])
def test_the_names_come_from_a_file_or_stand_between_commas(tmp_path, monkeypatch, names):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"names.txt": "cat\r\ndog, small\r\n\r\nmöwe\r\n".encode("utf-16")})
    write(tmp_path / "photos", ["a.jpg", "trip/b.jpg"])
    listing = find_examples(tmp_path / "photos", Unsorted(classes=names))
    assert (listing.classes, len(listing.entries), listing.has_labels) == (
        ["cat", "dog, small", "möwe"],
        2,
        False,
    )
    with pytest.raises(UserError, match="needs two classes"):
        find_examples(tmp_path / "photos", Unsorted(classes="cat,cat"))


def test_a_models_label_is_never_held_out(tiny_graph, tmp_path):
    photos = sorted(tiny_graph.with_suffix(".sample").glob("train/*/0*.png"))
    rows = [
        f"{path},{path.parent.name},{'' if number % 3 else 'model'}" for number, path in enumerate(photos)
    ]
    write(tmp_path, {"labels.csv": "\n".join(["path,label,labelled_by", *rows])})
    splits = prepare_dataset(
        find_examples(tmp_path, Auto()), DataOptions(0.3, 0.3), tmp_path / "copies"
    ).splits
    assert sum(each.by_model for each in splits["train"]) == len(photos) // 3
    assert splits["valid"] and splits["test"]
    write(tmp_path, {"labels.csv": "\n".join(["path,label,labelled_by", *rows[::3]])})
    with pytest.raises(UserError, match="no label that a person has checked"):
        list(evaluate([tmp_path / "model"], tmp_path, None, [], None))


@pytest.mark.slow
def test_from_names_to_guesses_to_a_corrected_model(real_data, tmp_path, store):
    (tmp_path / "photos").mkdir()
    truth = {}
    for product in PRODUCTS:
        for photo in sorted((real_data / "grocery/train" / product).iterdir())[:3]:
            truth[str(shutil.copy(photo, tmp_path / f"photos/{len(truth)}.jpg"))] = product
    output = run(
        "towerline", "fit", "photos", "--classes", ",".join(PRODUCTS), "--no-accelerate", cwd=tmp_path
    )
    assert "accuracy is not measured" in output
    guesses = tmp_path / "out/runs/siglip2/guesses"
    rows = list(csv.DictReader((guesses / "labels.csv").read_text().splitlines()))
    assert {row["path"]: row["label"] for row in rows} == truth
    assert float(rows[0]["score"]) < float(rows[-1]["score"])
    with towerline.fit(guesses, out=tmp_path / "out", accelerate=False) as model:
        assert (model.result["top1"], model.result["calibration_images"]) == (None, 0)
        assert [answer.label for answer in model.predict(list(truth))] == list(truth.values())
