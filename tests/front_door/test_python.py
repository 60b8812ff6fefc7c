"""`import towerline`, as a notebook uses it."""

import io
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

import towerline
from tests.commands import TINY_NET, finish, settings, start
from tests.serve.harness import wait_until
from tests.train.runs import read_until
from train.host.commands import command_line

NOTEBOOK = """
import os, signal, sys
state = lambda: repr((os.environ, signal.getsignal(2), signal.getsignal(15), sys.path, sys.meta_path))
before = state()
import towerline

model = towerline.fit("photos", config=sys.argv[1], accelerate=False, settings=%r)
assert [answer.label for answer in model.predict("photos/*/00.png")] == ["heart", "star"]
assert model.report.is_file() and model.result["steps"] == 60 and model.classes == ["heart", "star"]
assert state() == before
assert not {"tensorflow", "numpy", "train", "build", "serve", "client"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def model(exported):
    with towerline.load(exported.version.parent) as model:
        yield model


def test_a_fit_that_is_interrupted_in_the_shell_resumes_in_python_and_leaves_the_caller_alone(few):
    chosen = {"epochs": 60, "PIPELINE.size": 32, "log_interval": 1}
    process = start("towerline", "fit", few.name, "-c", TINY_NET, *settings(**chosen), start_new_session=True)
    read_until(process, "step 2/")
    with pytest.raises(towerline.InputError, match="out is in use by another fit"):
        towerline.fit(few, config=TINY_NET)
    os.killpg(process.pid, signal.SIGINT)
    assert "Stopped at step" in finish(process, 130)

    done = subprocess.run([sys.executable, "-c", NOTEBOOK % chosen, TINY_NET], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Resuming from out/runs/tinynet/" in done.stdout
    assert (
        command_line("train.run", "out/graph.meta")
        in (few.parent / "out/runs/tinynet/report.html").read_text()
    )


def test_every_kind_of_image_gives_the_files_answer(model, sample):
    path = sample / "test/triangle/00.png"
    picture, exif = Image.open(path), Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    picture.rotate(180).save(turned := io.BytesIO(), "PNG", exif=exif)
    pixels = np.asarray(picture.convert("RGB"))
    images = [
        path,
        str(path),
        path.read_bytes(),
        picture,
        Image.open(turned),
        pixels,
        picture.convert("RGBA"),
        io.BytesIO(path.read_bytes()),
    ]
    first, *others = model.predict(images)
    assert (first.label, first.path, others[1].path) == ("triangle", str(path), None)
    for answer in [*others, *model.predict(pixels), *model.predict(np.stack([pixels] * 2))]:
        assert (answer.label, answer.score) == ("triangle", pytest.approx(first.score, abs=1e-3))
    assert len(model.predict(sample / "test", top_k=1)) == 96


def test_a_bad_image_fails_alone_and_has_no_label(model, sample):
    path = sample / "test/star/00.png"
    cut = Image.open(io.BytesIO(path.read_bytes()[:200]))
    bad = {
        "not a JPEG": b"text",
        "must be uint8": np.ones((8, 8, 3)),
        "[3, 8, 8]": np.ones((3, 8, 8), np.uint8),
        "truncated": cut,
        "No such file": "absent.jpg",
    }
    *failed, good = model.predict([*bad.values(), path])
    assert good.label == "star"
    for cause, answer in zip(bad, failed, strict=True):
        assert cause in answer.error and (answer.label, answer.score) == (None, None)


def test_answers_stream_before_the_input_ends(model, sample):
    endless = iter(lambda: sample / "test/star/00.png", None)
    assert next(model.stream(endless)).label == "star"


def test_a_model_outlives_its_process(model, sample):
    child = model._process._child
    child.kill()
    wait_until(lambda: child.poll() is not None)
    assert model.predict(sample / "test/star/00.png")[0].label == "star"
    assert model.evaluate(sample / "test").top1 == pytest.approx(model.result["top1"], abs=0.011)


def test_a_fork_gets_a_process_of_its_own(exported):
    script = """
import os, sys, towerline
model = towerline.load(sys.argv[1])
shared = model._process
if not os.fork():
    assert model.predict([]) == [] and model._call("os:getppid") == os.getpid()
    sys.exit()
assert os.wait()[1] == 0 and model._call("os:getppid") == os.getpid() and model._process is shared
"""
    subprocess.run([sys.executable, "-c", script, exported.version], check=True)


def test_errors_are_typed(model, few):
    for attempt, cause in [
        (lambda: towerline.load("nowhere"), "nowhere is not a folder"),
        (lambda: towerline.fit(few, settings={"sed": 1}), "did you mean seed"),
        (lambda: towerline.fit("nowhere"), "nowhere does not exist"),
        (lambda: model.predict([7]), "arrays, not int"),
        (lambda: model.export("model.txt"), ".onnx or .tflite"),
    ]:
        with pytest.raises(towerline.InputError, match=cause):
            attempt()
