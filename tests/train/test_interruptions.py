"""However a run is cut short, the same command ends with the weights of one that was not."""

import random
import resource
import shutil
import signal
import time

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from tests.commands import TINY_NET, finish, run, settings, start
from tests.in_process import compiled, variables_in
from tests.train.runs import assert_same_run, read_until
from train.folder.history import read_history

EVERY_STEP = ["--validate", *settings(epochs=3, log_interval=1, save_seconds=0)]


@pytest.fixture(scope="module")
def uninterrupted(tiny_graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("uninterrupted")
    run("train.run", tiny_graph, "--run-dir", folder, *EVERY_STEP)
    return folder


def wait_for_half_a_checkpoint(process, folder):
    while process.poll() is None and not any(folder.glob("*tempstate*")):
        time.sleep(0.0001)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))])
def test_sigkill(tiny_graph, uninterrupted, tmp_path, seed):
    moments, command = random.Random(seed), ["train.run", tiny_graph, "--run-dir", tmp_path, *EVERY_STEP]
    for _ in range(10):
        process = start(*command)
        read_until(process, f"step {moments.randint(1, 30)}/")
        if seed % 2:
            time.sleep(moments.uniform(0, 0.1))
        else:
            wait_for_half_a_checkpoint(process, tmp_path)
        process.kill()
        if process.wait() != 0:
            break
        shutil.rmtree(tmp_path)  # the run ended before its moment came
    finish(process, -signal.SIGKILL)

    run(*command)
    assert_same_run(tmp_path, uninterrupted)
    np.testing.assert_equal(
        variables_in(tmp_path / "tinynet_best"), variables_in(uninterrupted / "tinynet_best")
    )
    records = [
        [(row.step, row.loss, row.valid_top1) for row in read_history(each)]
        for each in (tmp_path, uninterrupted)
    ]
    assert records[0] == records[1]
    assert not list(tmp_path.glob("*tempstate*"))


@pytest.mark.slow
def test_signals_save_mid_epoch_and_the_folder_has_one_owner(tiny_graph, tiny_run, tmp_path):
    command = ["train.run", tiny_graph, "--run-dir", tmp_path, *settings(log_interval=1)]
    for number in (signal.SIGINT, signal.SIGTERM):
        process = start(*command)
        read_until(process, "images/s")
        process.send_signal(signal.SIGSTOP)
        if number == signal.SIGINT:
            assert "is in use by another train.run" in run(*command, status=1)
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        output = finish(process, 128 + number)
        assert f"Stopped at step {variables_in(tmp_path)['global_step']}." in output
    assert "Resuming from" in run(*command)
    assert_same_run(tmp_path, tiny_run)


@pytest.mark.slow
def test_a_broken_file_ends_the_run_with_its_path_and_a_checkpoint(tiny_run, tmp_path):
    dataset = compiled(tmp_path / "graph.meta", "-c", TINY_NET).manifest.dataset
    victim = tmp_path / "graph.sample" / dataset.splits["train"][0].path
    contents = victim.read_bytes()
    process = start("train.run", *settings(log_interval=1), cwd=tmp_path)
    read_until(process, "step 1/")
    victim.write_bytes(contents[:100])
    assert f"error: {victim} differs from the file" in finish(process, 1)
    assert variables_in(tmp_path / "runs/tinynet")["global_step"] > 0
    victim.write_bytes(contents)
    run("train.run", cwd=tmp_path)
    assert_same_run(tmp_path / "runs/tinynet", tiny_run)


@pytest.mark.slow
def test_a_full_disk_or_divergence_leaves_the_last_good_checkpoint(tiny_graph, tmp_path):
    command = ["train.run", tiny_graph, "--run-dir", tmp_path, *settings(epochs=50, log_interval=1)]
    process = start(*command, *settings(save_seconds=0))
    read_until(process, "step 14/")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
    output = finish(process, 1)
    last_good = tf.train.latest_checkpoint(str(tmp_path))
    assert "File too large" in output
    kept = variables_in(last_good)

    output = run(*command, *settings(OPTIMIZER__new_learning_rate=1e30), status=1)
    assert "training diverged" in output
    assert f"{last_good} is the last good checkpoint" in output
    np.testing.assert_equal(variables_in(tmp_path), kept)
    assert all(np.isfinite(value).all() for value in kept.values())
