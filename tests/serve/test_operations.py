"""Limits, overload, shutdown, monitoring and TLS."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import grpc
import pytest
from google.protobuf.text_encoding import CEscape
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.model_management_pb2 import ReloadConfigRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub
from tensorflow_serving.apis.regression_pb2 import RegressionRequest

from tests.commands import run
from tests.serve.harness import fails_with, predict_request, running_server, wait_until
from tests.serve.models import config_list, model_config

X = {"x": [2.0]}
QUEUE = 3


@pytest.fixture(scope="module")
def server(affine):
    base = affine[1].parent
    flags = "--max_request_bytes=100000", f"--max_queued_requests={QUEUE}", "--rest_api_timeout_in_ms=2000"
    with running_server(f"--model_base_path={base.name}", *flags, cwd=base.parent) as server:
        yield server


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


@contextmanager
def full_queue(server, pipe, name="default"):
    """Holds as many requests as the server admits, and at the end expects an answer to each."""
    request = predict_request(name, {"text": [str(pipe)]}, "wait")
    calls = [server.predictions.Predict.future(request) for _ in range(QUEUE + 1)]
    wait_until(lambda: any(call.done() for call in calls))
    try:
        yield
    finally:
        with pipe.open("rb+", buffering=0):
            codes = sorted(call.code().name for call in calls)
    assert codes == ["OK"] * QUEUE + ["UNAVAILABLE"]


def refuses_connections(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) != 0


def test_defaults_are_loopback_and_no_reload_rpc(affine, server):
    assert (
        f"Ready: serving {affine[1].parent.name}; gRPC on {server.address}, REST on {server.url}"
        in server.output
    )
    assert f"Next: python -m client.predict IMAGE_OR_FOLDER --server {server.address}" in server.output
    for address in (server.address, server.url):
        assert refuses_connections("127.0.0.2", address.rpartition(":")[2])
    with fails_with("PERMISSION_DENIED", "--enable_reload_config_rpc"):
        server.models.HandleReloadConfigRequest(ReloadConfigRequest())


def test_regress_is_unimplemented(server):
    with fails_with("UNIMPLEMENTED"):
        server.predictions.Regress(RegressionRequest())
    assert server.http("/v1/models/default:regress", {})[0] == 501


def test_oversize_requests_are_refused_even_when_the_message_is_small(server):
    with fails_with("RESOURCE_EXHAUSTED"):
        server.predict("default", {"text": [b"x" * 100_001]}, "echo")
    assert server.http("/v1/models/default:predict", b" " * 100_001)[0] == 429
    vast = TensorProto(dtype="DT_FLOAT", tensor_shape={"dim": [{"size": 10**12}]}, float_val=[1])
    with fails_with("INVALID_ARGUMENT", "100000 bytes"):
        server.predict("default", {"x": vast})
    assert server.http("/v1/models/default:predict", b'{"inputs":' + b"[" * 50_000)[0] == 400


def test_a_wrong_type_is_explained(server):
    with fails_with("INVALID_ARGUMENT", "input 'x' takes float32, but was given string"):
        server.predict("default", {"x": [b"a JPEG"]})


def test_a_full_queue_sheds_load_and_recovers(server, pipe):
    with full_queue(server, pipe):
        assert server.http("/v1/models/default:predict", {"inputs": [1]})[0] == 503
    assert server.predict("default", X)["y"] == [4]


def test_a_rest_request_ends_at_its_deadline(server, pipe):
    status, _ = server.http("/v1/models/default:predict", {"signature_name": "wait", "inputs": [str(pipe)]})
    pipe.open("rb").close()
    assert status == 504


def test_metrics_count_requests_by_model_and_status(server):
    name = ":tensorflow:serving:request_count"
    before = server.metric(name, model_name="default", status="OK")
    server.predict("default", X)
    with fails_with("NOT_FOUND", "the models are: affine"):
        server.predict("invented", X)
    assert server.metric(name, model_name="default", status="OK") == before + 1
    assert server.metric(name, model_name="", status="NOT_FOUND") == 1
    assert server.metric(":tensorflow:serving:request_latency_count", API="Predict", entrypoint="GRPC") > 0


def test_reflection_describes_the_services(server):
    database = ProtoReflectionDescriptorDatabase(server.channel)
    assert "tensorflow.serving.PredictionService" in database.get_services()
    assert database.FindFileContainingSymbol("tensorflow.serving.PredictRequest").message_type


def test_a_port_in_use_is_a_clear_error(server, affine):
    port = server.address.rpartition(":")[2]
    flags = f"--model_base_path={affine[1].parent}", f"--port={port}", "--rest_api_port=0"
    assert f"error: cannot listen on {server.address}" in run("serve.run", *flags, status=1)


def test_waits_for_a_version_follows_the_config_file_and_drains_on_sigterm(affine, pipe, tmp_path):
    (tmp_path / "late").mkdir()
    config = tmp_path / "models.config"
    config.write_text(config_list(model_config("late", tmp_path / "late")))
    flags = "--model_config_file_poll_wait_seconds=1", f"--max_queued_requests={QUEUE + 1}"
    with running_server(f"--model_config_file={config}", *flags, ready="waiting for a version") as server:
        shutil.copytree(affine[1], tmp_path / "late/1")
        wait_until(lambda: "Ready" in server.output)
        config.write_text(config_list(model_config("added", affine[1].parent)))
        wait_until(lambda: [model["name"] for model in server.http("/v1/models")[1]["models"]] == ["added"])

        with ThreadPoolExecutor() as pool:
            body = {"signature_name": "wait", "inputs": [str(pipe)]}
            started = server.metric(":tensorflow:serving:batching_session:queuing_latency_count")
            over_rest = pool.submit(server.http, "/v1/models/added:predict", body)
            wait_until(
                lambda: server.metric(":tensorflow:serving:batching_session:queuing_latency_count") > started
            )
            with full_queue(server, pipe, "added"):
                server.process.send_signal(signal.SIGTERM)
                wait_until(lambda: refuses_connections("127.0.0.1", server.url.rpartition(":")[2]))
            assert over_rest.result() == (200, {"outputs": [str(pipe)]})
        assert server.process.wait() == 0


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_mutual_tls_guards_both_ports(affine, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *options.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    fields = {"server_key": key, "server_cert": certificate, "custom_ca": certificate}
    lines = [f'{name}: "{CEscape(path.read_bytes(), False)}"' for name, path in fields.items()]
    (tmp_path / "ssl.config").write_text("\n".join([*lines, "client_verify: true"]))
    flags = f"--ssl_config_file={tmp_path / 'ssl.config'}", "--enable_serialization_as_tensor_content"

    with running_server(f"--model_base_path={affine[1].parent}", *flags) as server:

        def predict(*identity):
            credentials = grpc.ssl_channel_credentials(certificate.read_bytes(), *identity)
            with grpc.secure_channel(server.address, credentials) as channel:
                return PredictionServiceStub(channel).Predict(predict_request("default", X))

        assert (
            predict(key.read_bytes(), certificate.read_bytes()).outputs["y"].tensor_content == b"\0\0\x80\x40"
        )
        for stranger in (predict, lambda: server.predict("default", X)):
            with fails_with("UNAVAILABLE"):
                stranger()
        server.url = server.url.replace("http", "https")
        context = ssl.create_default_context(cafile=certificate)
        with pytest.raises(OSError):
            server.http("/readyz", context=context)
        context.load_cert_chain(certificate, key)
        assert server.http("/v1/models/default:predict", {"inputs": [2]}, context) == (200, {"outputs": [4]})


def test_socket_cors_and_per_model_batching(affine, tmp_path):
    version = shutil.copytree(affine[1], tmp_path / "model/1")
    (version / "batching_params.pbtxt").write_text("max_batch_size { value: 2 }")
    flags = [
        "--model_base_path=model",
        "--grpc_socket_path=grpc.sock",
        "--rest_api_enable_cors_support",
        "--enable_batching=true",
        "--enable_per_model_batching_parameters=true",
        "--enable_signature_method_name_check",
        "--mixed_precision=bfloat16",
        "--grpc_max_threads=4",
        "--tensorflow_session_parallelism=1",
        "--num_request_iterations_for_warmup=2",
        "--enable_profiler=false",
    ]
    with running_server(*flags, cwd=tmp_path) as server:
        assert "--grpc_max_threads has no effect" in server.output
        with grpc.insecure_channel(f"unix:{tmp_path / 'grpc.sock'}") as channel:
            response = PredictionServiceStub(channel).Predict(predict_request("default", X))
        assert list(response.outputs["y"].float_val) == [2]
        with fails_with("INVALID_ARGUMENT", "from 1 to 2"):
            server.predict("default", {"x": [1.0, 2.0, 3.0]})
        with closing(HTTPConnection(server.url.removeprefix("http://"))) as connection:
            connection.request("OPTIONS", "/v1/models/default:predict")
            assert connection.getresponse().headers["Access-Control-Allow-Origin"] == "*"


def test_the_version_is_shown_and_a_flag_that_cannot_be_honoured_is_refused():
    assert "TensorFlow Library: 2." in run("serve.run", "--version")
    assert "use --ssl_config_file" in run("serve.run", "--use_alts_credentials=true", status=2)


def test_a_wrong_base_path_is_explained_at_once(affine, tmp_path):
    shutil.copytree(affine[1], tmp_path / "cars/1")
    for path, advice in [
        (tmp_path / "absent", "is not a folder"),
        (tmp_path / "cars/1", "is one version"),
        (tmp_path, f"did you mean {tmp_path / 'cars'}?"),
    ]:
        assert advice in run("serve.run", f"--model_base_path={path}", status=1)
