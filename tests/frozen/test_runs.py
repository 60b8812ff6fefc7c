"""Whole runs with a frozen trunk: the documented tiny network, as its own run left it."""

import json
import re
import shutil
import signal
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from serve.exporting.options import ExportOptions
from serve.exporting.publishing import export
from serve.exporting.trial import FormTrial
from tests.commands import TINY_NET, finish, run, settings, start
from tests.in_process import compiled, finished, variables_in
from tests.train.runs import read_until, result
from tests.train.test_cluster import Job
from train.acceleration import runtime
from train.frozen import choice
from train.host import cpu
from train.host.commands import UserError

FROZEN = settings(plugins=f"[{TINY_NET.with_suffix('.py')}]", MODEL__trunk="frozen", PIPELINE__size=64)


@pytest.fixture
def photos(tiny_graph, tmp_path):
    return shutil.copytree(tiny_graph.with_suffix(".sample"), tmp_path / "photos")


@pytest.fixture
def build(tiny_run, photos, tmp_path, store):
    def build(*options, name="graph", pretrained=tiny_run):
        source = "--data", photos, "--pretrained", pretrained
        return compiled(tmp_path / f"{name}.meta", "tinynet", *source, *FROZEN, *options).path

    return build


def embedded(output):
    return sum(int(count.replace(",", "")) for count in re.findall(r"([\d,]+) to embed", output))


def test_only_new_photos_cost_anything_even_in_int8(build, photos, tmp_path, capsys):
    first = finished(build("-o", "int8=true"), tmp_path / "first")
    output = capsys.readouterr().out
    assert "Calibrating" in output and embedded(output) > 500
    assert (first.result.fit.trunk, first.result.calibration_images) == ("OpenVINO int8", 384 + 72)
    assert first.result.top1 > 0.95

    (photos / "train/star/00.png").rename(photos / "train/heart/relabelled.png")
    for split in photos.iterdir():
        (split / "circle").rename(split / "disc")
    for number in range(3):
        Image.open(photos / f"train/star/0{number + 1}.png").rotate(9).save(
            photos / f"train/star/new{number}.png"
        )
    finished(build("--towers", 2, *settings(int8=True, DATASET__batch_size=10)), tmp_path / "second")
    output = capsys.readouterr().out
    assert "Calibrating" not in output and 0 < embedded(output) <= 3

    output = run("serve.export", tmp_path / "second", cwd=tmp_path)
    assert "Calibrating" not in output and re.search("OpenVINO int8: .*: included", output)


@pytest.mark.slow
def test_without_bfloat16_a_large_job_goes_to_openvino_and_the_export_reuses_its_vectors(
    build, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(cpu, "has_bfloat16", lambda: False)
    graph = build("-o", "int8=false")
    on_towers = finished(graph, tmp_path / "towers", "-o", "store_megabytes=0").result
    monkeypatch.setattr(choice, "_CONVERSION_FLOPS", 1)
    stored = finished(graph, tmp_path / "openvino")
    assert (on_towers.fit.trunk, stored.result.fit.trunk) == ("TensorFlow float32", "OpenVINO f32")
    assert stored.result.top1 == on_towers.top1

    monkeypatch.setattr(runtime, "fastest_float_type", lambda: runtime.FLOAT32)
    with mock.patch.object(FormTrial, "pictures", autospec=True, side_effect=FormTrial.pictures) as pictures:
        export(stored, tmp_path / "model", ExportOptions(accelerate=True, int8=False, check_images=2000))
    assert re.search("OpenVINO f32: .*: included", capsys.readouterr().out)
    assert 0 < sum(len(call.args[1]) for call in pictures.call_args_list) <= 64  # of 396


@pytest.mark.slow
def test_whatever_shapes_a_vector_is_part_of_its_key(build, tiny_run, tmp_path, capsys):
    finished(build(), tmp_path / "first")
    everything = embedded(capsys.readouterr().out)
    weights = {name: value for name, value in variables_in(tiny_run).items() if name.count("/") == 1}
    np.savez(tmp_path / "other.npz", **weights | {"conv3/biases": weights["conv3/biases"] + 0.01})
    same_pixels = "{channel_order: RGB, mean: [127.5, 127.5, 127.5], deviation: [64, 64, 64]}"
    changes = [
        (settings(MODEL__scaling=same_pixels, seed=1), {}, 0),
        (settings(PIPELINE__size=48), {}, everything),
        (settings(PIPELINE__valid__transform="[CenterCrop: {target_size: 56}]"), {}, everything),
        (settings(MODEL__scaling=same_pixels.replace("RGB", "BGR")), {}, everything),
        (settings(MODEL__scaling=same_pixels), {"pretrained": tmp_path / "other.npz"}, everything),
    ]
    for number, (options, source, expected) in enumerate(changes):
        finished(build(*options, name=f"graph{number}", **source), tmp_path / f"run{number}")
        assert embedded(capsys.readouterr().out) == expected, options
    finished(tmp_path / "graph.meta", tmp_path / "started", "--weights", tmp_path / "run4")
    np.testing.assert_equal(variables_in(tmp_path / "started"), variables_in(tmp_path / "run4"))


@pytest.mark.slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_an_interrupted_run_resumes_to_the_same_head(build, store, tmp_path, number, status):
    graph = build(*settings(DATASET__batch_size=2, log_interval=1, save_seconds=0))
    process = start("train.run", graph, "--run-dir", tmp_path / "run")
    read_until(process, "embedding 40/")
    process.send_signal(number)
    finish(process, status)
    min(store.glob("*/*.npz")).write_bytes(b"damaged")
    assert 96 < embedded(run("train.run", graph, "--run-dir", tmp_path / "run")) <= 552 - 39
    whole = finished(graph, tmp_path / "whole", "-o", "store_megabytes=0")
    # A vector's last bits depend on its place in a batch.
    resumed, expected = (variables_in(each) for each in (tmp_path / "run", whole.checkpoint))
    np.testing.assert_allclose(resumed["new_logits/weights"], expected["new_logits/weights"], atol=0.01)


@pytest.mark.slow
def test_a_finished_run_is_not_fitted_again_and_its_weights_test_alike(build, tmp_path, capsys):
    graph = build()
    first = finished(graph, tmp_path / "run").result
    assert finished(graph, tmp_path / "run").result == first
    assert capsys.readouterr().out.count("Fitting the head") == 1
    assert "(chosen)" in (tmp_path / "run/report.html").read_text()
    run("train.run", graph, "--test", "--weights", tmp_path / "run", "--run-dir", tmp_path / "tested")
    assert (tmp_path / "tested/predictions.csv").read_text() == (tmp_path / "run/predictions.csv").read_text()
    assert "then the head, by L-BFGS" in run("build.inspect", graph)
    for options in (["--validate"], ["-o", "epochs=3"], ["-o", "OPTIMIZER.learning_rate=1"]):
        with pytest.raises(UserError, match="has no effect on a frozen trunk"):
            finished(graph, tmp_path / "run", *options)


@pytest.mark.slow
def test_two_workers_of_two_towers_give_one_towers_head_and_stop_together(build, tmp_path):
    options = settings(precision="float32", DATASET__batch_size=6, log_interval=1, store_megabytes=0)
    alone = finished(build(*options, name="alone"), tmp_path / "alone")
    graph = build(*options, "--workers", 2, "--towers", 2)
    job = Job(tmp_path, graph)
    read_until(job.workers[0], "embedding 6/")
    job.workers[1].terminate()
    job.finish(143)
    job = Job(tmp_path, graph)
    job.finish()
    assert result(job.run_dir)["top1"] == alone.result.top1
    together, expected = (
        variables_in(each)["new_logits/weights"] for each in (job.run_dir, alone.checkpoint)
    )
    assert np.linalg.norm(together - expected) < 0.05 * np.linalg.norm(expected)
    assert not list(job.homes[1].iterdir())


@pytest.mark.slow
def test_one_photo_a_class_goes_all_the_way_and_says_what_is_not_known(tiny_run, photos, tmp_path, store):
    for shape in (photos / "train").iterdir():
        (tmp_path / "few" / shape.name).mkdir(parents=True)
        shutil.copy(shape / "00.png", tmp_path / "few" / shape.name)
    output = run("build.all", "few", "--model", "tinynet", "--pretrained", tiny_run, *FROZEN, cwd=tmp_path)
    assert output.count("accuracy is not measured") == output.count("cores are not calibrated") == 2
    assert len(re.findall(r"/few/(\w+)/\S+ +[\d.]+ +\1", output)) == 6
    assert result(tmp_path / "out/runs/tinynet")["top1"] is None
    assert "Accuracy is not measured" in (tmp_path / "out/runs/tinynet/report.html").read_text()
    provenance = json.loads((tmp_path / "out/models/tinynet/1/assets.extra/towerline.json").read_text())
    assert not provenance["acceleration"]["int8"]


def test_the_trunk_as_stablehlo_gives_vectors(build, tmp_path):
    build("--stablehlo", tmp_path / "trunk.mlir")
    program = (tmp_path / "trunk.mlir").read_text()
    assert re.search(r"@main\(%arg0: tensor<32x64x64x3xui8>.*-> \(?tensor<32x64xf32>", program)
