import json

from tests.commands import run
from tests.datasets.pictures import write
from tests.datasets.shaping import FLAT, IN_FOLDERS, VAL, Shape


def test_json_gives_each_files_stated_split_and_label_without_tensorflow(tmp_path):
    expected = Shape(FLAT, {"{split}.txt": "{path} {name}"}, VAL, strays=("extra.jpg",)).write(tmp_path)
    output = run("towerline", "check", tmp_path, "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert " build.datasets.opening" in output and "tensorflow" not in output
    record = json.loads("\n".join(line for line in output.splitlines() if not line.startswith("import time")))
    assert record["classes"] == ["heron", "kite", "owl", "wren"]
    assert record["files"] == {path: {"split": s, "labels": [label]} for path, (s, label) in expected.items()}
    assert list(record["left_out"]) == ["extra.jpg"]


def test_the_summary_shows_the_layout_counts_examples_and_what_is_left_out(tmp_path):
    Shape("{split}/" + IN_FOLDERS, {"predictions.csv": "{path},owl"}, VAL).write(tmp_path)
    write(tmp_path, {"train/owl/\x1b[2Jnotes.doc": "x"})
    output = run("towerline", "check", tmp_path)
    assert "class folders in train/, val/" in output and "why: it labels 40 of 40 images" in output
    assert ["8", "2", "heron"] in map(str.split, output.splitlines())
    assert "train/heron/0.jpg is 'heron'" in output
    assert "left out predictions.csv: it holds a model's answers" in output
    assert "\\x1b[2Jnotes.doc: it is not an image" in output


def test_files_that_cannot_be_used_fail_the_check_unless_they_are_skipped(tmp_path):
    Shape(IN_FOLDERS).write(tmp_path)
    write(tmp_path, {"owl/page.jpg": "<html>", "owl/new.jxl": b"\xff\x0a...."})
    output = run("towerline", "check", tmp_path, status=1)
    assert "owl/page.jpg: not an image" in output and "owl/new.jxl: JPEG XL is not supported" in output
    record = json.loads(run("towerline", "check", tmp_path, "--json", "-o", "DATASET.skip_unusable=true"))
    assert (len(record["files"]), len(record["left_out"])) == (40, 2)
