import csv
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.commands import TINY_NET, run, settings
from tests.in_process import compiled, variables_in
from tests.train.runs import assert_same_run, result
from train.contract.runs import read_run, read_state
from train.folder.history import read_history


@pytest.fixture
def finished(tiny_run, tmp_path):
    """A copy of a finished run, in the default place."""
    return shutil.copytree(tiny_run, tmp_path / "runs/tinynet")


def test_what_a_run_leaves(tiny_run):
    outcome = result(tiny_run)
    assert (outcome["images"], outcome["steps"]) == (96, 72)
    assert outcome["top5"] >= outcome["top1"] > 0.95
    assert outcome["train_seconds"] > 0
    assert tf.train.latest_checkpoint(str(tiny_run)) == str(tiny_run / "tinynet_epoch_00006")
    assert sorted(file.stem[-1] for file in tiny_run.glob("*.index")) == ["4", "5", "6"]
    assert yaml.safe_load((tiny_run / "config.yaml").read_text())["MODEL"]["backbone"]["width"] == 16
    with (tiny_run / "predictions.csv").open(encoding="utf-8-sig") as file:
        assert len({row["path"] for row in csv.DictReader(file)}) == 96
    assert "python -m build.graph --config" in (tiny_run / "report.html").read_text()


def test_tensorboard_reads_the_scalars_and_a_graph_with_clean_scopes(tiny_run):
    events = EventAccumulator(str(tiny_run)).Reload()
    losses = [(event.step, pytest.approx(event.value, 1e-4)) for event in events.Scalars("train/loss")]
    assert losses == [(row.step, row.loss) for row in read_history(tiny_run)]
    scopes = {node.name.split("/")[0] for node in events.Graph().node}
    assert {"input", "tower_0", "conv1", "update", "train_pretrained", "train_new", "train_step"} <= scopes
    assert all(scope.islower() for scope in scopes), "a stray op has a name such as Const"


@pytest.mark.slow
def test_resume_epoch_repeats_the_later_epochs_wherever_the_folder_is(
    tiny_graph, tiny_run, finished, tmp_path
):
    assert "its epochs are: 4, 5, 6" in run(
        "train.run", tiny_graph, "-o", "resume_epoch=2", cwd=tmp_path, status=1
    )
    moved = finished.rename(tmp_path / "lauf [ü] *")
    output = run("train.run", tiny_graph, "-o", "resume_epoch=4", "--run-dir", moved)
    assert "at step 48" in output
    moved.rename(finished)
    assert_same_run(finished, tiny_run)


def test_a_finished_run_is_not_relabelled_with_other_settings(tiny_graph, tiny_run, finished, tmp_path):
    output = run("train.run", tiny_graph, *settings(OPTIMIZER__new_learning_rate=0.5), cwd=tmp_path, status=1)
    assert "has already trained that far" in output
    assert (finished / "config.yaml").read_text() == (tiny_run / "config.yaml").read_text()


@pytest.mark.slow
def test_another_graph_never_takes_a_runs_folder(tiny_run, finished, tmp_path):
    compiled(tmp_path / "graph.meta", "-c", TINY_NET, *settings(DATASET__batch_size=50, epochs=3, seed=1))
    assert "DATASET.batch_size is 32 there and 50 now" in run(
        "train.run", "--run-dir", finished, cwd=tmp_path, status=1
    )
    output = run("train.run", "--validate", *settings(val_interval=5), cwd=tmp_path)
    assert output.endswith("Next: python -m serve.export runs/tinynet-2\n")
    assert "WARNING" not in output
    assert_same_run(finished, tiny_run)
    assert "a run's own copy" in run("build.graph", cwd=finished, status=1)
    assert read_run(finished).artifact.manifest.config["seed"] == 0

    second = tmp_path / "runs/tinynet-2"
    scores = {round(row.epoch): row.valid_top1 for row in read_history(second) if row.valid_top1 is not None}
    best = read_state(second).best_epoch
    assert list(scores) == [1, 3]
    assert scores[best] == max(scores.values())
    assert (result(second)["checkpoint"], result(second)["images"]) == ("tinynet_best", 96)
    np.testing.assert_equal(
        variables_in(second / "tinynet_best"), variables_in(second / f"tinynet_epoch_{best:05d}")
    )


def test_weights_start_a_new_run_with_a_fresh_optimizer(tiny_graph, tiny_run, tmp_path):
    still = settings(epochs=1, OPTIMIZER__new_learning_rate=0)
    run("train.run", tiny_graph, "--weights", tiny_run, "--run-dir", tmp_path, *still)
    before, after = variables_in(tiny_run), variables_in(tmp_path)
    assert after["global_step"] == 12
    np.testing.assert_array_equal(after["new_logits/weights"], before["new_logits/weights"])
    assert after["optimizer/conv1/weights/scale"] == pytest.approx(
        np.sqrt(np.mean(before["conv1/weights"] ** 2))
    )


@pytest.mark.slow
def test_test_only_evaluates_and_follows_data_that_moved(tiny_run, tmp_path):
    compiled(tmp_path / "graph.meta", "-c", TINY_NET, "--towers", 3, *settings(DATASET__batch_size=25))
    moved = (tmp_path / "graph.sample").rename(tmp_path / "moved")
    command = [
        "train.run",
        "--test",
        "--weights",
        tiny_run / "tinynet_epoch_00006.index",
        "--run-dir",
        "scores",
    ]
    assert "say where it is with --data" in run(*command, cwd=tmp_path, status=1)
    assert "is missing" in run(*command, "--data", moved / "train", cwd=tmp_path, status=1)
    output = run(*command, "--data", moved, cwd=tmp_path)
    assert "tower_0 on /cpu:0, tower_1 on /cpu:0, tower_2 on /cpu:0" in output or "/gpu:0" in output
    assert sorted(file.name for file in (tmp_path / "scores").iterdir()) == ["predictions.csv", "result.json"]
    for key in ("top1", "images", "temperature"):
        assert result(tmp_path / "scores")[key] == pytest.approx(result(tiny_run)[key], rel=1e-3)
