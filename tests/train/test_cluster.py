"""Several workers, each a real process, on loopback."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.commands import TINY_NET, finish, run, settings, start
from tests.in_process import assert_same_change, compiled, variables_in
from tests.serve.harness import free_ports, wait_until
from tests.train.runs import assert_same_run, read_until, result
from tests.train.test_firewall import answers
from train.cluster.membership import Membership, read_membership
from train.host.commands import UserError

# The last batch has 9 images, so the second worker gets none of it.
RECIPE = ["-c", TINY_NET, *settings(DATASET__batch_size=25, epochs=2, precision="float32", log_interval=1)]
RECIPE += settings(OPTIMIZER__name="Momentum", save_seconds=0, peer_seconds=4)


class Job:
    """Two workers. Each has a folder of its own, as on two hosts."""

    def __init__(self, folder, graph, *options, second=()):
        self.addresses = [f"127.0.0.1:{port}" for port in free_ports(2)]
        self.homes = [folder / "chief", folder / "other"]
        self.run_dir = self.homes[0] / "runs/tinynet"
        self.workers = []
        for index, home in enumerate(self.homes):
            home.mkdir(exist_ok=True)
            own = second if index else ()
            self.workers.append(
                start("train.run", graph, *options, *own, cwd=home, env=place(self.addresses, index))
            )

    def finish(self, status=0):
        try:
            return [finish(worker, status) for worker in self.workers]
        finally:
            for worker in self.workers:
                worker.kill()


def place(addresses, index):
    return {
        "TF_CONFIG": json.dumps(
            {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
        )
    }


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return compiled(
        tmp_path_factory.mktemp("cluster") / "graph.meta", *RECIPE, "--workers", 2, "--towers", 2
    ).path


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("alone") / "graph.meta", *RECIPE)


@pytest.fixture(scope="module")
def uninterrupted(graph, tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("job"), graph, "--validate")
    job.finish()
    assert not list(job.homes[1].iterdir())
    return job.run_dir


def assert_same_weights(alone, folder, expected):
    weights = {name: value for name, value in variables_in(expected).items() if name.count("/") == 1}
    assert_same_change(variables_in(alone.initial_checkpoint), weights, variables_in(folder), tolerance=0.01)
    assert [result(folder)[key] for key in ("top1", "images")] == [result(expected)["top1"], 96]


def test_two_workers_of_two_towers_match_one_tower_which_opens_no_port(alone, uninterrupted, tmp_path):
    process = start("train.run", alone.path, "--run-dir", tmp_path, "--validate")
    read_until(process, "step 1/")
    process.send_signal(signal.SIGSTOP)
    descriptors = [os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]  # noqa: PTH115
    process.send_signal(signal.SIGCONT)
    finish(process)
    assert not any(target.startswith("socket:") for target in descriptors)
    assert_same_weights(alone, tmp_path, uninterrupted)
    assert "Exported" in run("serve.export", uninterrupted, "--no-accelerate", cwd=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("victim", [0, 1])
def test_killing_either_worker_ends_the_other_and_a_restart_resumes(graph, uninterrupted, tmp_path, victim):
    job = Job(tmp_path, graph, "--validate")
    read_until(job.workers[victim], f"step {7 + 11 * victim}/")
    job.workers[victim].kill()
    finish(job.workers[victim], -signal.SIGKILL)
    assert f"lost worker {victim} at {job.addresses[victim]}" in finish(job.workers[1 - victim], 1)
    assert "Resuming from" in Job(tmp_path, graph, "--validate").finish()[0]
    assert_same_run(job.run_dir, uninterrupted)


@pytest.mark.slow
def test_a_signal_to_one_stops_both_and_the_run_goes_on_with_another_layout(
    graph, alone, uninterrupted, tmp_path
):
    job = Job(tmp_path, graph, "--validate")
    read_until(job.workers[1], "step 2/")
    job.workers[1].terminate()
    assert all("Stopped at step" in output for output in job.finish(128 + signal.SIGTERM))
    assert "Resuming from" in run("train.run", alone.path, "--validate", cwd=job.homes[0])
    assert_same_weights(alone, job.run_dir, uninterrupted)


@pytest.mark.slow
def test_workers_train_under_xla_closed_to_strangers_until_a_frozen_peer_ends_the_other(graph, tmp_path):
    job = Job(tmp_path, graph, *settings(epochs=100, precision="auto", xla=True))
    read_until(job.workers[1], "step 2/")
    try:
        port = int(job.addresses[0].rpartition(":")[2])
        assert (answers(port, "127.0.0.1"), answers(port, "127.0.0.2")) == (True, False)
        job.workers[1].send_signal(signal.SIGSTOP)
        assert f"lost worker 1 at {job.addresses[1]}" in finish(job.workers[0], 1, timeout=120)
    finally:
        job.workers[1].kill()


@pytest.mark.slow
def test_a_signal_during_an_evaluation_stops_both(tmp_path):
    options = *RECIPE, *settings(DATASET__batch_size=1, DATASET__valid_fraction=0), "--workers", 2
    graph = compiled(tmp_path / "graph.meta", *options)
    job = Job(tmp_path, graph.path, "--test", "--weights", graph.initial_checkpoint)
    read_until(job.workers[1], "waiting for the others")
    wait_until(lambda: handles(job.workers[1], signal.SIGTERM), pause=0.005)
    job.workers[1].terminate()
    assert all("Stopped at step 0" in output for output in job.finish(128 + signal.SIGTERM))


def handles(process, number):
    caught = re.search(r"SigCgt:\s+(\w+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    return int(caught, 16) >> (number - 1) & 1


def test_workers_that_differ_refuse_to_start(graph, tmp_path):
    for output in Job(tmp_path, graph, second=settings(epochs=3)).finish(1):
        assert "differs: epochs is" in output


def test_a_missing_peer_is_named(graph, tmp_path):
    addresses = [f"127.0.0.1:{port}" for port in free_ports(2)]
    output = run(
        "train.run", graph, *settings(join_seconds=1), cwd=tmp_path, env=place(addresses, 0), status=1
    )
    assert f"no answer from worker 1 at {addresses[1]} within 1 s" in output


def test_the_chief_of_a_tfjob_comes_first(monkeypatch):
    config = {"cluster": {"worker": ["b:1"], "chief": ["a:1"]}, "task": {"type": "worker", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config | {"environment": "cloud"}))
    assert read_membership(2) == Membership(["a:1", "b:1"], 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "set TF_CONFIG on each"),
        ("{cluster}", "TF_CONFIG: JSON is malformed"),
        (place(["a:1"], 0)["TF_CONFIG"], "rebuild it with --workers 1"),
        (place(["a:1", "b:1"], 2)["TF_CONFIG"], "no worker with index 2"),
        (place(["a:1", "b"], 0)["TF_CONFIG"], "needs a HOST:PORT"),
    ],
)
def test_a_bad_tf_config(monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(UserError, match=message):
        read_membership(2)
