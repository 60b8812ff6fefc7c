"""The real hub client, against a hub on loopback."""

import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save

from build.weights import load_pretrained
from graphs.backbones import GoogLeNet
from train.host.commands import UserError

CONTENTS = save({"a/weights": np.arange(4, dtype="f4")})
SHA256 = hashlib.sha256(CONTENTS).hexdigest()
SOURCE = "hf://owner/repo/model.safetensors"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        self.send_response(200 if self.path == "/owner/repo/resolve/main/model.safetensors" else 404)
        self.send_header("ETag", f'"{SHA256}"')
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("Content-Length", str(len(CONTENTS)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.contents)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.contents = [], CONTENTS
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": template,
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def values(source):
    return load_pretrained(source).tensors["a/weights"].tolist()


def test_a_download_asks_only_for_the_file_and_is_then_used_offline(hub):
    assert values(f"{SOURCE}#sha256={SHA256}") == [0, 1, 2, 3]
    assert all(path.endswith("model.safetensors") for path, _ in hub.requests)
    assert not any("torch/" in agent or "agent/" in agent for _, agent in hub.requests)
    hub.requests.clear()
    assert values(SOURCE) == [0, 1, 2, 3]
    assert not hub.requests


def test_a_damaged_download_is_refused_and_fetched_again(hub):
    hub.contents = CONTENTS[:-1] + b"\0"
    with pytest.raises(UserError, match=f"does not have the SHA-256 {SHA256}"):
        values(SOURCE)
    hub.contents = CONTENTS
    assert values(SOURCE) == [0, 1, 2, 3]


def test_a_pinned_checksum_overrules_the_hubs(hub):
    with pytest.raises(UserError, match="does not have the SHA-256 000"):
        values(f"{SOURCE}#sha256={'0' * 64}")


def test_a_missing_file_shows_how_to_pass_one(hub):
    with pytest.raises(UserError, match=r"(?s)404.*--pretrained path/to/other\.onnx"):
        values("hf://owner/repo/other.onnx")


def test_where_googlenets_download_fails_resnet18_is_offered(hub):
    with pytest.raises(UserError, match="or use the network resnet18"):
        load_pretrained(GoogLeNet.default_weights, GoogLeNet())


def test_the_size_is_told_before_the_download(hub, capsys):
    hub.contents = bytes(len(CONTENTS))
    with pytest.raises(UserError):
        load_pretrained(f"{SOURCE}#sha256={SHA256}")
    assert "Downloading owner/repo/model.safetensors (0 MB)" in capsys.readouterr().out


def test_an_unreachable_hub_shows_how_to_pass_a_file_in_a_fresh_process(tmp_path):
    script = (
        "from build.weights import load_pretrained; from train.host.commands import run_command\n"
        f"run_command(lambda: load_pretrained({SOURCE!r}))"
    )
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        environment = os.environ | settings | {"no_proxy": "127.0.0.1"}
        result = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, text=True
        )
    assert result.stderr.startswith("error: cannot download owner/repo/model.safetensors")
    assert "--pretrained path/to/model.safetensors" in result.stderr


@pytest.mark.parametrize("source", ["hf://owner/repo", f"{SOURCE}#sha256=abc", "hf://owner/repo/model.bin"])
def test_a_malformed_address_is_refused_without_a_request(hub, source):
    with pytest.raises(UserError, match=r"should read|not a kind of weights"):
        values(source)
    assert not hub.requests
