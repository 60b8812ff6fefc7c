"""What keeps a score honest and an export free of local paths, from the build to the client."""

import base64
import json
import os
import shlex
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import build.graph
from tests.commands import TINY_NET, run, settings
from tests.datasets.pictures import write
from tests.images.drawing import encode
from tests.in_process import compiled, finished
from tests.serve.harness import running_server
from train.host.commands import UserError

SECRET = "acme-private"
INKS = {"black": 0, "white": 255}
FORMATS = {"png": "PNG", "tiff": "TIFF", "heic": "HEIF", "avif": "AVIF", "jp2": "JPEG2000"}


def icon(ink, seed):
    """Only its alpha tells its class: the hidden colours make up for the ink."""
    chance = np.random.default_rng(seed)
    mask = Image.new("L", (64, 64))
    for left, top in chance.integers(0, 52, (14, 2)).tolist():
        ImageDraw.Draw(mask).ellipse((left, top, left + 12, top + 12), 255)
    shown = np.asarray(mask)
    colours = np.where(shown > 0, ink, 255 - ink).astype(np.uint8)
    return Image.fromarray(np.dstack([colours] * 3 + [shown]))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Icons in several formats, as a zip. Two test images are shrunk training images; one JPEG is untidy."""
    folder = tmp_path_factory.mktemp(SECRET)
    for name, ink in INKS.items():
        for n in range(25):
            suffix = list(FORMATS)[n % len(FORMATS)]
            path = f"{'train' if n < 20 else 'test'}/{name}/{n}.{suffix}"
            write(folder / "source", {path: encode(icon(ink, ink + n), FORMATS[suffix], quality=95)})
        write(folder / "source", {f"test/{name}/copy.png": encode(icon(ink, ink).resize((48, 48)), "PNG")})
    jpeg = encode(Image.new("L", (64, 64)), "JPEG")
    write(folder / "source", {"train/black/untidy.jpg": jpeg[:-2] + b"\1" * 99 + jpeg[-2:]})
    archive = shutil.make_archive(folder / "icons", "zip", folder / "source")
    for file in TINY_NET.parent.glob("tiny_net.*"):
        shutil.copy(file, folder)
    built = run(
        "build.graph",
        "-c",
        folder / TINY_NET.name,
        "--data",
        archive,
        *settings(epochs=20, PIPELINE__size=64),
        cwd=folder,
    )
    trained = run("train.run", "graph.meta", cwd=folder)
    shutil.rmtree(folder / "graph.pictures")  # the run has its own
    exported = run("serve.export", folder / "runs/tinynet", "--no-int8", cwd=folder)
    return SimpleNamespace(folder=folder, built=built, later=trained + exported)


def test_the_score_is_given_without_the_test_images_that_repeat_training_images(project):
    result = json.loads((project.folder / "runs/tinynet/result.json").read_text())
    assert [result[key] for key in ("images", "repeated_images", "top1_without_repeats")] == [12, 2, 1]
    assert "across splits: train/black/0.png = test/black/copy.png" in project.built
    assert "<b>2 test images</b>" in (project.folder / "runs/tinynet/report.html").read_text()


def test_a_decoders_warning_is_given_once_with_its_file(project):
    (warning,) = [line for line in (project.built + project.later).splitlines() if "extraneous" in line]
    assert "train/black/untidy.jpg" in warning


def test_every_format_is_served_and_nothing_published_holds_a_local_path(project):
    for file in filter(os.path.isfile, (project.folder / "models").rglob("*")):
        contents = file.read_bytes()
        assert SECRET.encode() not in contents and str(TINY_NET.parents[2]).encode() not in contents, file
    photos = sorted((project.folder / "source/test").glob("*/2*"))
    with running_server(f"--model_base_path={project.folder}/models/tinynet", "--model_name=m") as server:
        files = [{"b64": base64.b64encode(photo.read_bytes()).decode()} for photo in photos]
        _, answer = server.http("/v1/models/m:predict", {"instances": files})
        assert [row["classes"][0] for row in answer["predictions"]] == [each.parent.name for each in photos]
        write(project.folder / "source/test", {"new.jxl": b"\xff\x0a...."})
        output = run("client.predict", project.folder / "source/test", "--server", server.address, status=1)
        assert output.count(".heic") == output.count(".jp2") == 2 and output.count("error:") == 1
        assert "new.jxl: JPEG XL is not supported" in output
        for page in ("/v1/models/m/provenance", "/v1/models/m/metadata", "/monitoring/prometheus/metrics"):
            status, text = server.fetch(page)
            assert status == 200 and SECRET not in text


def test_photos_replaced_after_the_build_stop_the_run_and_are_named(tmp_path):
    graph = compiled(tmp_path / "graph.meta", "-c", TINY_NET).path
    swapped, removed = (
        tmp_path / "graph.sample" / name for name in ("test/star/03.png", "train/heart/07.png")
    )
    status = swapped.stat()
    swapped.write_bytes(swapped.read_bytes()[::-1])
    os.utime(swapped, ns=(status.st_atime_ns, status.st_mtime_ns))
    removed.unlink()
    with pytest.raises(UserError, match=r"(?s)star/03.png differs.*heart/07.png is missing"):
        finished(graph, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_weights_are_tested_only_with_the_scaling_that_they_learnt(tiny_run, tmp_path):
    scaling = settings(MODEL__scaling="{channel_order: BGR, mean: [104, 117, 123], deviation: [1, 1, 1]}")
    compiled(tmp_path / "graph.meta", "-c", TINY_NET, *scaling)
    checkpoint = next(tiny_run.glob("*_0*.index"))
    for part in tiny_run.glob(f"{checkpoint.stem}.*"):
        shutil.copy(part, tmp_path)
    for weights in (tiny_run, tmp_path / checkpoint.name):
        with pytest.raises(UserError, match="expects other preprocessing") as refusal:
            finished(tmp_path / "graph.meta", tmp_path / "run", "--test", "--weights", weights)
    build.graph.main(shlex.split(str(refusal.value).partition("python -m build.graph ")[2]))
    assert "top-1 100.00%" in run("train.run", "graph.meta", "--test", "--weights", tiny_run, cwd=tmp_path)
