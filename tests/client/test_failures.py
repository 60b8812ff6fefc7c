"""Splitting, retries, deadlines and TLS, against a scripted server."""

import csv
import io
import json
import os
import pty
import random
import shutil
import signal
import socket
import subprocess
import termios
import threading
import time

import grpc
import pytest
from grpc import StatusCode

from client import Classifier, Connection, ServerError
from tests.client.echo import Echo, serving
from tests.client.harness import SCRIPT, predict, write_files


@pytest.fixture
def echo():
    servicer = Echo()
    with serving(servicer) as servicer.address:
        yield servicer


def outcomes(echo, paths, batching=(), **options):
    with Connection(echo.address, **options) as connection:
        results = Classifier(connection).classify_files(paths, *batching)
        return [result.error or result.predictions[0].name for result in results]


def hang(context):
    ended = threading.Event()
    if context.add_callback(ended.set):
        ended.wait()


def test_requests_are_batched_and_concurrent(echo, tmp_path):
    together = threading.Barrier(3, timeout=30)
    echo.on_predict = lambda images, context: together.wait()
    contents = [str(number) for number in range(36)]
    assert outcomes(echo, write_files(tmp_path, contents), (4, 3)) == contents
    assert len(echo.requests) == 9


@pytest.mark.parametrize("seed", range(3))
def test_bad_files_fail_alone_even_if_the_server_merges_requests(echo, tmp_path, seed):
    in_flight = []

    def fail_together(images, context):
        in_flight.append(images)
        time.sleep(0.004)
        is_spoilt = any(b"bad" in other for other in in_flight.copy())
        time.sleep(0.004)
        in_flight.remove(images)
        if is_spoilt:
            context.abort(StatusCode.INVALID_ARGUMENT, "bad\n\t [[{{node decode}}]]")

    echo.on_predict = fail_together
    generator = random.Random(seed)
    contents = ["bad" if generator.random() < 0.2 else str(number) for number in range(40)]
    assert outcomes(echo, write_files(tmp_path, contents), (seed + 1, 4)) == contents


@pytest.mark.parametrize("code", [StatusCode.INVALID_ARGUMENT, StatusCode.RESOURCE_EXHAUSTED])
def test_requests_over_the_servers_limit_are_split(echo, tmp_path, code):
    echo.on_predict = lambda images, context: len(images) > 32 and context.abort(code, "too many")
    contents = [str(number) for number in range(33)]
    assert outcomes(echo, write_files(tmp_path, contents), (64,)) == contents


def test_messages_over_four_mebibytes_pass_both_ways(echo):
    with Connection(echo.address) as connection:
        assert len(Classifier(connection).classify(b"x" * 5 * 2**20)[0].name) == 5 * 2**20


def test_a_busy_server_is_retried_a_bounded_number_of_times(echo, tmp_path):
    echo.on_predict = lambda _, context: (
        len(echo.requests) % 3 and context.abort(StatusCode.UNAVAILABLE, "full")
    )
    paths = write_files(tmp_path, ["a"])
    assert outcomes(echo, paths, retries=2) == ["a"]
    with pytest.raises(ServerError, match="unavailable: full"):
        outcomes(echo, paths, retries=1)
    assert len(echo.requests) == 5


def test_a_missed_deadline_fails_one_request_unless_the_server_is_stuck(echo, tmp_path):
    echo.on_predict = lambda images, context: b"slow" in images and hang(context)
    paths = write_files(tmp_path, ["slow", "quick"])
    assert outcomes(echo, paths, (1,), timeout=1) == [f"{echo.address} gave no answer within 1 s", "quick"]
    echo.requests.clear()
    echo.on_metadata = lambda context: echo.requests and hang(context)
    with pytest.raises(ServerError, match="no answer"):
        outcomes(echo, paths, (1,), timeout=1)


def test_version_zero_and_labels_reach_the_server(echo, tmp_path):
    paths = write_files(tmp_path, ["a"])
    for choice in [{}, {"version": 0}, {"label": "canary"}]:
        outcomes(echo, paths, **choice)
    choices = [request.model_spec.WhichOneof("version_choice") for request in echo.requests]
    assert choices == [None, "version", "version_label"]


def test_answers_survive_a_server_that_fails_midway(echo, tmp_path):
    echo.on_predict = lambda images, context: b"b" in images and context.abort(StatusCode.INTERNAL, "broken")
    write_files(tmp_path, "abc")
    process = predict(tmp_path, "--server", echo.address, "--batch-size", 1, "--json", status=1)
    assert ["error" in row for row in json.loads(process.stdout)] == [False, True, True]
    assert process.stderr == "error: stopped after 1 of 3 files\nerror: broken\n"


def test_ctrl_c_stops_a_waiting_client(echo, tmp_path):
    write_files(tmp_path, "a")
    echo.on_predict = lambda _, context: (process.send_signal(signal.SIGINT), hang(context))
    command = [*SCRIPT, tmp_path, "--server", echo.address, "--timeout", "600"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        assert process.communicate(timeout=60) == (None, b"")
    assert process.returncode == 130


def test_progress_shows_only_on_a_terminal(echo, tmp_path):
    arguments = [*write_files(tmp_path, "ab"), "--server", echo.address]
    assert not predict(*arguments).stderr
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([*SCRIPT, *arguments], stderr=terminal, check=True)
    os.close(terminal)
    with os.fdopen(screen, "rb") as shown:
        assert b"0/2" in shown.read1()


def test_an_absent_server_gets_one_line_of_advice(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        (line,) = predict(tmp_path, "--server", address, "--retries", 0, status=1).stderr.splitlines()
    assert line.startswith(f"error: {address} is unavailable")
    assert "check that the server is running" in line


def test_a_proxy_is_not_used_for_this_machine(echo, tmp_path):
    write_files(tmp_path, "a")
    environment = os.environ | {"grpc_proxy": f"http://{echo.address}", "no_proxy": "", "no_grpc_proxy": ""}
    assert "1.0000  a" in predict(tmp_path, "--server", echo.address, env=environment).stdout


def test_names_stay_text_in_every_format(echo, tmp_path):
    name, path = '=cmd|"x",\x1b[2J\r\n車', os.fsdecode(b"@a\x1b\xff.jpg")
    (tmp_path / path).write_text(name, newline="")

    def output(*options):
        return predict(path, "--server", echo.address, *options, cwd=tmp_path).stdout

    shown_name, shown_path = r'=cmd|"x",\x1b[2J\r\n車', r"@a\x1b\udcff.jpg"
    assert output().splitlines()[1:] == [f"{shown_path}  1.0000  {shown_name}"]
    assert list(csv.reader(io.StringIO(output("--csv"))))[1:] == [
        [f"'{shown_path}", "1", f"'{shown_name}", "1.0", "", "0", ""]
    ]
    assert json.loads(output("--json")) == [
        {"path": path, "predictions": [{"class": name, "score": 1}], "unknown": False}
    ]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_mutual_tls(echo, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    pair = (key.read_bytes(), certificate.read_bytes())
    with serving(echo, grpc.ssl_server_credentials([pair], pair[1], require_client_auth=True)) as address:
        common = [*write_files(tmp_path, "a"), "--server", address, "--retries", 0]
        identity = ["--client-key", key, "--client-cert", certificate]
        assert "1.0000  a" in predict(*common, "--ca-cert", certificate, *identity).stdout
        for incomplete in [[], identity, ["--ca-cert", certificate], ["--ca-cert", key]]:
            assert "TLS" in predict(*common, *incomplete, status=1).stderr
