"""No request exhausts the server. How quickly it answers meanwhile is for the soak benchmark to say."""

import base64
import gzip
import json
import socket
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc
import numpy as np
import pytest

from tests.serve import burdens
from tests.serve.burdens import BURDENS, MIB, OK, PREDICT, as_body, as_message, blank_png, call, jpeg, post
from tests.serve.harness import PATIENCE_SECONDS, fails_with, running_server, wait_until
from tests.serve.watching import watched

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PHOTO = jpeg(301, 200, grain=20)
HEAVY = (
    "many large uploads",
    "half-sent requests",
    "a message past the limit",
    "gzip over gRPC",
    "phone photos",
)


@pytest.fixture(scope="module")
def server(exported):
    with running_server(f"--model_base_path={exported.version.parent}") as server:
        yield server


@pytest.fixture(scope="module")
def strict(exported):
    flags = {
        "transfer_timeout_in_ms": 1500,
        "max_connections": 8,
        "max_request_bytes": 4 * MIB,
        "max_held_request_bytes": 8 * MIB,
        "max_decoding_bytes": 64 * MIB,
    }
    options = [f"--{name}={value}" for name, value in flags.items()]
    with running_server(f"--model_base_path={exported.version.parent}", *options) as server:
        yield server


def connect(server):
    host, port = server.url.removeprefix("http://").split(":")
    return socket.create_connection((host, int(port)), PATIENCE_SECONDS)


def head(length, *lines):
    return "\r\n".join(
        [f"POST {PREDICT} HTTP/1.1", "Host: a", f"Content-Length: {length}", *lines, "", ""]
    ).encode()


def scores(reply):
    status, text = reply
    assert status == OK, text
    return json.loads(text)["predictions"][0]["scores"]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * name.startswith(HEAVY)) for name in BURDENS]
)
def test_a_burden_gets_its_status_within_a_gibibyte(server, name):
    send, allowed = BURDENS[name]
    with watched(server) as seen:
        replies = send(server)
    assert {status for status, _ in replies} <= allowed, replies
    assert all("--max_" in text for status, text in replies if status == burdens.TOO_LARGE), replies
    assert seen.growth_mib <= 1024
    assert call(server, as_message([PHOTO]))[0] == OK


def test_an_ordinary_request_overtakes_a_long_one(server):
    name = ":tensorflow:serving:request_count"
    with ThreadPoolExecutor() as pool:
        long = pool.submit(call, server, as_message([blank_png(6000)] * 12))
        before = server.metric(name, status="OK")
        for _ in range(10):
            assert post(server, as_body([PHOTO]))[0] == OK
        assert server.metric(name, status="OK") == before + 10
        assert long.result()[0] == OK


def test_a_large_picture_gets_the_graphs_own_answer(server, exported):
    from serve.runtime.servable import LoadOptions, Servable, Task

    large = jpeg(6000, 4000, grain=400, progressive=True)
    servable = Servable(exported.version, LoadOptions())
    expected = servable.run(Task("serving_default", {"image_bytes": np.array([large], object)}, ("scores",)))
    servable.close()
    assert scores(post(server, as_body([large]))) == expected["scores"][0].tolist()


def test_base64_may_have_line_breaks_and_lack_padding(server):
    contents = PHOTO + b"\0" * (1 - len(PHOTO) % 3 + 3)
    plain = base64.b64encode(contents).decode()
    assert plain.endswith("==")
    expected = scores(post(server, as_body([contents])))
    for text in (plain.rstrip("="), "\r\n".join(textwrap.wrap(plain, 76)) + "\n"):
        body = json.dumps({"instances": [{"b64": text}]}).replace("/", "\\/")
        assert scores(post(server, body.encode())) == expected
    assert post(server, b'{"instances": [{"b64": "a*b="}]}')[0] == "INVALID_ARGUMENT"


def test_compressed_requests_are_answered(server):
    expected = scores(post(server, as_body([PHOTO])))
    assert scores(post(server, gzip.compress(as_body([PHOTO])), Content_Encoding="gzip")) == expected
    for method in (grpc.Compression.Gzip, grpc.Compression.Deflate):
        assert call(server, as_message([PHOTO] * 4), compression=method) == (OK, "")


def test_a_client_that_expects_100_continue_gets_it(server):
    with connect(server) as connection:
        connection.sendall(head(len(body := as_body([PHOTO])), "Expect: 100-continue"))
        assert connection.recv(999).startswith(b"HTTP/1.1 100")
        connection.sendall(body)
        assert connection.recv(999).startswith(b"HTTP/1.1 200")


def test_half_a_header_half_a_body_and_a_silent_call_all_end(strict):
    with connect(strict) as header, connect(strict) as body, ExitStack() as stack:
        header.sendall(b"POST / HTTP/1.1\r\nHo")
        body.sendall(head(100) + b"{")
        near, far = map(stack.enter_context, socket.socketpair())
        silence = iter(lambda: near.recv(1), b"")
        with fails_with("DEADLINE_EXCEEDED", "--transfer_timeout_in_ms"):
            strict.channel.stream_unary("/tensorflow.serving.PredictionService/Predict")(silence)
        far.close()
        assert body.recv(999).startswith(b"HTTP/1.1 504")
        with suppress(ConnectionResetError):
            assert header.recv(1) == b""


def test_idle_connections_cannot_lock_a_client_out(strict):
    with ExitStack() as stack:
        first, *_ = [stack.enter_context(connect(strict)) for _ in range(20)]
        assert post(strict, as_body([PHOTO]))[0] == OK
        first.setblocking(False)
        with suppress(ConnectionResetError):
            assert first.recv(1) == b""


def test_stalled_uploads_share_one_budget_and_give_way(strict):
    with ExitStack() as stack:
        uploads = [stack.enter_context(connect(strict)) for _ in range(3)]
        for upload in uploads:
            upload.sendall(head(4 * MIB) + bytes(3 * MIB))
        assert uploads[0].recv(999).startswith(b"HTTP/1.1 503")
        assert call(strict, as_message([PHOTO]))[0] == OK
    wait_until(lambda: call(strict, as_message([PHOTO + bytes(3 * MIB)]))[0] == OK)


def test_a_flag_sets_the_budget_for_decoding(server, strict):
    message = as_message([blank_png(5000)])
    status, text = call(strict, message)
    assert (status, call(server, message)[0]) == (burdens.TOO_LARGE, OK)
    assert "--max_decoding_bytes" in text
