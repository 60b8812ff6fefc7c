"""What a released version stored opens today. Each release's own code, from git, writes the files."""

import importlib.util
import json
import os
import subprocess

import numpy as np
import pytest

from tests.commands import ROOT, run, settings
from tests.in_process import variables_in
from tests.serve.harness import running_server
from tests.train.runs import result
from train.contract.runs import read_state

RELEASES = {"0.1.0": "1d82345", "version-1": "5168139"}


@pytest.fixture(params=[pytest.param("0.1.0", marks=pytest.mark.slow), "version-1"])
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    try:
        archive = subprocess.check_output(["git", "archive", RELEASES[request.param]], cwd=ROOT)
    except OSError, subprocess.CalledProcessError:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the project's git history")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder


def test_a_stored_run_resumes_and_a_stored_export_is_served(release, tmp_path):
    released = {"cwd": tmp_path, "env": {"PYTHONPATH": str(release)}}
    run("build.graph", "-c", release / "docs/examples/tiny_net.yaml", **released)
    run("train.run", "--run-dir", "run", **released)
    run("serve.export", "run", "--name", "shapes", **released)
    stored = result(tmp_path / "run")

    assert "included" in run("serve.export", "run", "--name", "again", "--no-int8", cwd=tmp_path)
    assert "new, rate" in run("build.inspect", "run/graph.meta", cwd=tmp_path)
    output = run("train.run", "run/graph.meta", "--run-dir", "run", *settings(epochs=12), cwd=tmp_path)
    assert f"at step {stored['steps']}" in output
    assert result(tmp_path / "run")["steps"] > stored["steps"]
    assert result(tmp_path / "run")["top1"] > 0.9

    photo = min(tmp_path.glob("graph.sample/test/*/*"))
    with running_server(f"--model_base_path={tmp_path}/models/shapes", "--model_name=shapes") as server:
        answer = run("client.predict", photo, "--server", server.address, "--model", "shapes", "--json")
        assert "(OpenVINO" in server.output
    local = run("towerline", "predict", tmp_path / "models/shapes", photo, "--json")
    assert json.loads(local)[0]["predictions"][0] == pytest.approx(
        json.loads(answer)[0]["predictions"][0], abs=1e-4
    )
    assert "may have seen" in run("towerline", "evaluate", "models/shapes", "graph.sample/test", cwd=tmp_path)
    if importlib.util.find_spec("tf2onnx"):
        assert "Verified" in run("towerline", "export", "models/shapes", "--format", "onnx", cwd=tmp_path)
    assert json.loads(answer)[0]["predictions"][0]["class"] == photo.parent.name


@pytest.mark.parametrize("release", ["version-1"], indirect=True)
@pytest.mark.slow
def test_a_rebuilt_graph_has_the_released_identity_and_gives_the_released_numbers(release, tmp_path):
    config = "-c", release / "docs/examples/tiny_net.yaml", *settings(epochs=1, OPTIMIZER__weight_decay=0.01)
    for name, code in [("released", release), ("today", ROOT)]:
        for command in [("build.graph", *config), ("train.run", "--run-dir", name)]:
            run(*command, cwd=tmp_path, env={"PYTHONPATH": str(code)})
    assert read_state(tmp_path / "today").identity == read_state(tmp_path / "released").identity
    np.testing.assert_equal(variables_in(tmp_path / "today"), variables_in(tmp_path / "released"))
