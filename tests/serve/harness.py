"""A real `serve.run` process, and clients on the official stubs and on plain HTTP."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest
import tensorflow.compat.v1 as tf
from prometheus_client.parser import text_string_to_metric_families
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.commands import ROOT

PATIENCE_SECONDS = 180


class Endpoint:
    def __init__(self, address, url):
        self.address, self.url = address, url
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(address, options)
        self.predictions = PredictionServiceStub(self.channel)
        self.models = ModelServiceStub(self.channel)

    def predict(self, *arguments, **options):
        response = self.predictions.Predict(predict_request(*arguments, **options), timeout=PATIENCE_SECONDS)
        return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}

    def states(self, name):
        response = self.models.GetModelStatus(GetModelStatusRequest(model_spec={"name": name}))
        return {
            row.version: ModelVersionStatus.State.Name(row.state) for row in response.model_version_status
        }

    def fetch(self, path, body=None, context=None):
        """The status and the text of a GET or, with a body, a POST."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        try:
            response = urllib.request.build_opener(*handlers).open(self.url + path, data, PATIENCE_SECONDS)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def http(self, path, body=None, context=None):
        status, text = self.fetch(path, body, context)
        return status, json.loads(text)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.fetch("/monitoring/prometheus/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class Server(Endpoint):
    def __init__(self, process, log, port, rest_port):
        super().__init__(f"127.0.0.1:{port}", f"http://127.0.0.1:{rest_port}")
        self.process, self._log = process, log

    @property
    def output(self):
        return self._log.read_text()


@contextmanager
def running_server(*flags, ready="Ready", cwd=None, command=("serve.run",)):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    port, rest_port = free_ports(2)
    command = [sys.executable, "-m", *command, f"--port={port}", f"--rest_api_port={rest_port}", *flags]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=cwd, env=environment)
        server = Server(process, Path(log.name), port, rest_port)
        try:
            wait_until(lambda: ready in server.output or process.poll() is not None)
            assert ready in server.output, server.output
            yield server
            assert "Traceback" not in server.output, server.output
        finally:
            server.channel.close()
            process.kill()
            process.wait()


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


def wait_until(condition, pause=0.05):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(pause)


def predict_request(name, inputs, signature="", output_filter=(), **spec):
    tensors = {
        key: value if hasattr(value, "tensor_shape") else tf.make_tensor_proto(value)
        for key, value in inputs.items()
    }
    if "version" in spec:
        spec["version"] = {"value": spec["version"]}
    model_spec = {"name": name, "signature_name": signature, **spec}
    return PredictRequest(model_spec=model_spec, inputs=tensors, output_filter=output_filter)


@contextmanager
def fails_with(code, text=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code().name == code, caught.value.details()
    assert text in caught.value.details()
