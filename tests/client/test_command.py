"""The command against `serve.run`, with tiny SavedModels that rank colours."""

import json
import os

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

from graphs.images import decode_picture, image_format
from tests.client.harness import predict
from tests.commands import run
from tests.serve.harness import running_server
from train.contract import inference

COLOURS = ["red", "green", "blue", "a", "b", "c", "d"]


def write_model(folder, describe):
    """`describe` turns the files and their pictures into each signature's inputs and outputs."""
    with tf.Graph().as_default(), tf.Session() as session:
        files = tf.placeholder(tf.string, [None])
        pictures = tf.map_fn(
            lambda file: decode_picture(file, image_format(file), 16), files, fn_output_signature=tf.uint8
        )
        means = tf.pad(tf.reduce_mean(tf.cast(pictures, tf.float32), [1, 2]) / 255, [[0, 0], [0, 4]])
        signatures = {
            name: tf.saved_model.predict_signature_def(*ends)
            for name, ends in describe(files, pictures, means).items()
        }
        builder = tf.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()


def like_an_export(files, pictures, means):
    def best(count):
        scores, indices = tf.nn.top_k(means, count)
        return {"classes": tf.gather(COLOURS, indices), "scores": scores}

    top_right = tf.ones_like(means[:, :1, None]) * [[0.0, 0.0, 1.0], [0.0, 0.0, 0.0]]
    outputs = {
        inference.DEFAULT: best(5) | {"probabilities": means},
        inference.RANKING: best(len(COLOURS)),
        inference.EXPLAIN: best(5) | {"picture": pictures, "activation_map": top_right},
    }
    return {name: ({"image_bytes": files}, tensors) for name, tensors in outputs.items()}


MODELS = {
    "default": like_an_export,
    "unnamed": lambda files, _, means: {inference.DEFAULT: ({"jpegs": files}, {"dense": means})},
    "numeric": lambda _, pictures, means: {inference.DEFAULT: ({"input_1": pictures}, {"dense": means})},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    entries = []
    for name, describe in MODELS.items():
        write_model(root / name / "1", describe)
        entries.append(f'config {{ name: "{name}" base_path: "{root / name}" model_platform: "tensorflow" }}')
    (root / "models.config").write_text(f"model_config_list {{ {' '.join(entries)} }}")
    with running_server(f"--model_config_file={root / 'models.config'}") as running:
        yield ["--server", running.address]


@pytest.fixture
def photos(tmp_path):
    Image.new("RGB", (40, 30), (255, 51, 0)).save(tmp_path / "red.png")
    Image.new("RGB", (40, 30), (0, 0, 255)).save(tmp_path / "blue.png")
    return tmp_path


def classes(process):
    return [[each["class"] for each in row["predictions"]] for row in json.loads(process.stdout)]


def test_table_as_script_and_as_module(server, photos):
    table = "file      score  class\nred.png  1.0000  red\n         0.2000  green\n"
    assert predict("red.png", "--top-k", 2, *server, cwd=photos).stdout == table
    assert run("client.predict", "red.png", "--top-k", 2, *server, cwd=photos) == table


def test_one_image_needs_no_heavy_import(server, photos):
    process = predict(photos / "red.png", *server, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "grpc" in imported
    assert not imported & {"tensorflow", "numpy", "PIL", "tqdm", "graphs", "build", "train", "serve"}


def test_top_k_beyond_the_default_signature(server, photos):
    assert classes(predict(photos / "red.png", "--top-k", 100, "--json", *server)) == [COLOURS]


def test_bad_files_are_named_and_the_rest_are_classified(server, photos):
    (photos / "cut.png").write_bytes((photos / "red.png").read_bytes()[:60])
    (photos / "page.jpg").write_text("<html>")
    process = predict(".", "gone.jpg", "--top-k", 1, "--json", *server, cwd=photos, status=1)
    assert json.loads(process.stdout) == [
        {"path": "blue.png", "predictions": [{"class": "blue", "score": 1}], "unknown": False},
        {"path": "cut.png", "error": "truncated or corrupt PNG"},
        {"path": "page.jpg", "error": "not a JPEG, PNG, BMP, GIF or WebP image"},
        {"path": "red.png", "predictions": [{"class": "red", "score": 1}], "unknown": False},
        {"path": "gone.jpg", "error": "No such file or directory"},
    ]
    assert "error: cut.png: truncated or corrupt PNG\n" in process.stderr


def test_overlays_light_the_evidence_and_keep_namesakes_apart(server, photos):
    Image.new("RGB", (9, 9), "white").save(photos / "blue.bmp")
    predict("blue.png", "blue.bmp", "--explain", "why", *server, cwd=photos)
    blue, white = (np.asarray(Image.open(photos / "why" / f"blue.explained{n}.png")) for n in ("", 2))
    assert blue[0, -1].tolist() == pytest.approx([127, 127, 127], abs=2)
    assert blue[-1, 0].tolist() == pytest.approx([0, 0, 127], abs=2)
    assert white[-1, 0].tolist() == pytest.approx([127, 127, 127], abs=2)


def test_a_model_without_class_names_gets_numbers(server, photos):
    assert classes(predict(photos, "--model", "unnamed", "--top-k", 1, "--json", *server)) == [["2"], ["0"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "cars"], "--model must match the server's --model_name"),
        (["--version", 7], "--version must be loaded"),
        (["--label", "canary"], "canary"),
        (["--model", "numeric"], "takes input_1 (numbers), but this client sends image files"),
        (["--model", "unnamed", "--explain", "why"], "no signature 'explain'"),
        (["--explain", "red.png"], "red.png: File exists"),
        (["--ca-cert", "gone.pem"], "gone.pem: No such file"),
    ],
)
def test_mistakes_get_one_clear_line(server, photos, options, message):
    process = predict(".", *options, *server, cwd=photos, status=1)
    (line,) = process.stderr.splitlines()
    assert message in line
    assert not process.stdout
