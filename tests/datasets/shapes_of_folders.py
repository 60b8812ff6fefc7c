"""Data sets whose paths give the labels, each with one right reading."""

import json

from tests.datasets.shaping import IN_FOLDERS, THREE, TWO, VAL, Shape

FOLDERS = {
    "class folders": Shape(IN_FOLDERS),
    "in a wrapper": Shape("archive/birds 2024/{name}/{n}.jpg"),
    "splits with prefixes": Shape(
        "seg_{split}/seg_{split}/{name}/{n}.jpg", {}, TWO, strays=("seg_pred/seg_pred/{n}.jpg",)
    ),
    "splits with suffixes": Shape(
        "{split}_set/{name}/{n}.jpg", {}, ("training", None, "test"), strays=("single_prediction/{k}.jpg",)
    ),
    "splits in capitals": Shape("Data/{split}/{name}/{n}.jpg", {}, ("Training", "Validation", "Testing")),
    "splits inside classes": Shape("{name}/{split}/{n}.jpg", {}, THREE),
    "a folder of images in each class": Shape("{name}/images/{n}.jpg", strays=("{name}/masks/{n}.png",)),
    "masks beside the images": Shape("images/{name}/{n}.jpg", strays=("masks/{name}/{n}.png",)),
    "a flat unlabelled test folder": Shape("train/{name}/{n}.jpg", strays=("test/{n}.jpg",)),
    "a dummy class in the test folder": Shape(
        "{split}/{name}/{n}.jpg", {}, VAL, strays=("test/unknown/{n}.jpg",)
    ),
    "a test folder in the test folder": Shape("train/{name}/{n}.jpg", strays=("test/test_images/{n}.jpg",)),
    "classes that hold a split's word": Shape(
        "{name}/{odd}/{n}.jpg", names=("toy train", "test tube", "bus", "valid id")
    ),
    "a class of trains within splits": Shape(
        "{split}/{name}/{n}.jpg", {}, TWO, names=("bus", "train", "tram", "van")
    ),
    "valid and invalid": Shape(IN_FOLDERS, names=("valid", "invalid")),
    "test and control": Shape(IN_FOLDERS, names=("test", "control")),
    "years as classes": Shape(IN_FOLDERS, names=("1990", "2000", "2010", "2020")),
    "classes of masks": Shape(IN_FOLDERS, names=("mask", "no_mask")),
    "file names that differ from their folders": Shape("{name}/cam{odd}_{n}.jpg"),
    "numbered folders and a JSON map": Shape(
        "{split}/{k1}/{n}.jpg",
        {},
        THREE,
        documents={"cat_to_name.json": lambda rows: json.dumps({r["k1"]: r["name"] for r in rows})},
    ),
    "numbered folders and a table of names": Shape(
        "data/{k}/{n}.jpg", {"labels.csv": "ClassId,Name\n{k},{name}"}
    ),
    "the class before a number": Shape(
        "train/{name}.{n}.jpg", {"sampleSubmission.csv": "id,label\n{n},0"}, strays=("test1/{n}.jpg",)
    ),
    "the class in each split's file names": Shape("{split}/{name}_{n:03}.jpg", {}, TWO),
    "the class after a number": Shape("{n:03}_{name}.jpg"),
    "the class as Windows numbers files": Shape("photos/{name} ({n}).jpg"),
    "the class before an id": Shape("{name}_a{n:x}f3.jpg"),
    "classes under their initials": Shape("{name[0]}/{name}/{n}.jpg"),
    "a caption for each photo": Shape(IN_FOLDERS, {"{name}/{n}.txt": "a bird"}),
    "names of two words": Shape("images/{name}_{n}.jpg", names=("grey_heron", "red_kite", "Owl", "barn_owl")),
}

STRAYS = {
    "predictions.csv": "path,label,predicted,confidence\n{path},{name},owl,0.5",
    "model_v2.csv": "file,prediction\n{path},{odd}",
    "submission.csv": "id,label\n{path},{odd}",
    "credits.csv": "file,photographer\n{path},studio {odd}",
    "LICENSE.txt": "The terms:\n{path} CC-BY by studio {n} - https://example.org/{n}",
    "sizes.csv": "file,width,height\n{path},{k1}6,{odd}4",
    "md5.txt": "{n:032x}  {path}",
    "captions.txt": "image,caption\n{path},a bird seen on day {n}",
    "files.txt": "{path}",
    "metadata.csv": "file,camera,iso\n{path},model {odd},{k1}00",
    "sources.tsv": "file\tsource\n{path}\tsite {odd}",
    "info.json": '{{"version": 3}}',
    "history.csv": "epoch,loss\n{n},0.{n}",
    "requirements.txt": "numpy",
}
STRAY_FILES = {f"a stray {file}": Shape(IN_FOLDERS, {file: line}) for file, line in STRAYS.items()}
