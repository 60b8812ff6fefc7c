"""Hot reload, version policies and changes to the list of models, on one running server."""

import os
import shutil

import pytest
from google.protobuf import text_format
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tensorflow_serving.apis.model_management_pb2 import ReloadConfigRequest

from tests.serve.harness import fails_with, running_server, wait_until
from tests.serve.models import config_list, model_config, write_model

VARIABLES = "variables/variables.data-00000-of-00001"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "models.config"
    config.write_text(config_list())
    flags = "--enable_reload_config_rpc=true", "--file_system_poll_wait_seconds=0.05"
    with running_server(f"--model_config_file={config}", *flags) as server:
        yield server


@pytest.fixture
def base(server, affine, tmp_path):
    """The folder of a model "m" whose version 1 is being served."""
    publish(affine[1], tmp_path / "m/1")
    reload(server, model_config("m", tmp_path / "m"))
    yield tmp_path / "m"
    reload(server)


def reload(server, *configs):
    request = ReloadConfigRequest()
    text_format.Parse(config_list(*configs), request.config)
    server.models.HandleReloadConfigRequest(request)


def publish(source, version, *, without=()):
    draft = shutil.copytree(source, version.with_name("draft"), ignore=shutil.ignore_patterns(*without))
    draft.rename(version)


def offset(server, **spec):
    return server.predict("m", {"x": [0.0]}, **spec)["y"].item()


def await_states(server, states):
    wait_until(lambda: server.states("m") == states)


def error_of(server, version):
    return server.http(f"/v1/models/m/versions/{version}")[1]["model_version_status"][0]["status"]


def test_a_new_version_takes_over_and_deleting_it_rolls_back(server, base, affine):
    publish(affine[2], base / "0002")
    await_states(server, {2: "AVAILABLE", 1: "END"})
    assert offset(server) == 2
    with fails_with("NOT_FOUND"):
        offset(server, version=1)
    shutil.rmtree(base / "0002")
    await_states(server, {2: "END", 1: "AVAILABLE"})
    assert offset(server) == 1


@pytest.mark.parametrize("missing", ["saved_model.pb", "variables.index", "variables.data*"])
def test_a_half_copied_version_is_refused_until_it_is_whole(server, base, affine, missing):
    publish(affine[2], base / "2", without=[missing])
    await_states(server, {2: "END", 1: "AVAILABLE"})
    assert error_of(server, 2)["error_code"] == "NOT_FOUND"
    assert offset(server) == 1
    shutil.copytree(affine[2], base / "2", dirs_exist_ok=True)
    await_states(server, {2: "AVAILABLE", 1: "END"})
    assert offset(server) == 2


def test_damaged_files_and_failing_warm_up_are_refused(server, base, affine, tmp_path):
    for number, name in enumerate(["saved_model.pb", VARIABLES], start=2):
        damaged = shutil.copytree(affine[2], tmp_path / f"damaged{number}")
        (damaged / name).write_bytes((damaged / name).read_bytes()[:-3])
        publish(damaged, base / str(number))
    publish(write_model(tmp_path / "cold", 4, warmup_input="misnamed"), base / "4")
    (base / "5").write_text("a file, not a folder")
    await_states(server, {5: "END", 4: "END", 3: "END", 2: "END", 1: "AVAILABLE"})
    assert "'misnamed'" in error_of(server, 4)["error_message"]
    assert offset(server) == 1


def test_a_version_deleted_during_its_warm_up_never_serves(server, base, tmp_path):
    os.mkfifo(first := tmp_path / "first")
    os.mkfifo(second := tmp_path / "second")
    publish(write_model(tmp_path / "slow", 2, warmup_pipes=[first, second]), base / "2")
    first.open("rb").close()
    shutil.rmtree(base / "2")
    second.open("rb").close()
    await_states(server, {2: "END", 1: "AVAILABLE"})
    assert "version 2 loaded" not in server.output.rpartition("version 1 loaded")[2]
    assert offset(server) == 1


def test_policies_and_labels(server, base, affine):
    publish(affine[2], base / "2")
    publish(affine[3], base / "3")
    reload(server, model_config("m", base, "model_version_policy { latest { num_versions: 2 } }"))
    assert server.states("m") == {3: "AVAILABLE", 2: "AVAILABLE", 1: "END"}
    specific = "model_version_policy { specific { versions: [1, 2] } }"
    reload(server, model_config("m", base, specific + ' version_labels { key: "stable" value: 2 }'))
    assert server.states("m") == {3: "END", 2: "AVAILABLE", 1: "AVAILABLE"}
    reload(server, model_config("m", base, specific + ' version_labels { key: "stable" value: 1 }'))
    assert (offset(server), offset(server, version_label="stable")) == (2, 1)
    (listed,) = server.http("/v1/models")[1]["models"]
    assert (listed["name"], listed["labels"]) == ("m", {"stable": "1"})
    assert [row["version"] for row in listed["versions"]] == ["2", "1"]


def test_a_refused_reload_changes_nothing(server, base, tmp_path):
    good = model_config("m", base)
    for configs, code in [
        ([good, good], "INVALID_ARGUMENT"),
        ([model_config("m", "relative")], "INVALID_ARGUMENT"),
        ([good.replace('model_platform: "tensorflow"', "")], "INVALID_ARGUMENT"),
        ([model_config("m", base, 'version_labels { key: "canary" value: 7 }')], "FAILED_PRECONDITION"),
        ([model_config("other", tmp_path / "absent")], "UNKNOWN"),
    ]:
        with fails_with(code):
            reload(server, *configs)
        assert offset(server) == 1
    with fails_with("INVALID_ARGUMENT"):
        server.models.HandleReloadConfigRequest(ReloadConfigRequest())


def test_a_vanished_base_path_unloads_nothing(server, base):
    base.rename(base.with_name("elsewhere"))
    reload(server, model_config("m", base))  # it looks at the folder before it returns
    assert offset(server) == 1


def test_readiness_and_health_follow_the_models(server, base):
    def healthy(service):
        request = health_pb2.HealthCheckRequest(service=service)
        reply = next(health_pb2_grpc.HealthStub(server.channel).Watch(request))
        return reply.status == reply.SERVING

    wait_until(lambda: healthy("m") and healthy("") and healthy("PredictionService"))
    assert server.http("/readyz")[0] == 200
    shutil.rmtree(base / "1")
    wait_until(lambda: not healthy("m") and not healthy(""))
    assert (server.http("/readyz")[0], server.http("/healthz")[0]) == (503, 200)
