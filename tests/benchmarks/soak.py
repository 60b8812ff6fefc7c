"""A bounded soak of `serve.run`: five version swaps, one broken version, and one bad image in twenty.

python -m tests.benchmarks.soak models/NAME/1 [--requests 20000]
"""

import argparse
import base64
import itertools
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from serve.exporting.publishing import publish
from serve.exporting.saved_model import sample_input
from tests.serve.harness import predict_request, running_server, wait_until
from train.contract.inference import DEFAULT

CLIENTS = 8
BAD_EVERY = 20
REST_EVERY = 3
BROKEN = 4  # of the versions 1 to 7
LAST = 7


@dataclass
class Report:
    outcomes: Counter = field(default_factory=Counter)  # by the kind of input and the status
    versions: set = field(default_factory=set)  # those that answered
    resident_mib: list = field(default_factory=list)  # after each version's share of the requests


def send(server, number, photos):
    """The kind of input, the status and, if the reply tells it, the version."""
    photo = photos[number % len(photos)]
    kind = "good" if number % BAD_EVERY else "bad"
    contents = photo if kind == "good" else photo[: number % 300]
    if number % REST_EVERY == 0:
        body = {"instances": [{"b64": base64.b64encode(contents).decode()}]}
        status, _ = server.http("/v1/models/default:predict", body)
        return kind, {200: "OK", 400: "INVALID_ARGUMENT"}.get(status, status), None
    try:
        response = server.predictions.Predict(predict_request("default", {"image_bytes": [contents]}))
    except grpc.RpcError as error:
        return kind, error.code().name, None
    return kind, "OK", response.model_spec.version.value


def soak(version, requests, pause=0):
    """Sends at least `requests`: bursts go on, `pause` seconds apart, for as long as each swap takes."""
    report, numbers, photos = Report(), itertools.count(), list(sample_input(DEFAULT, 7))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(CLIENTS) as pool:
        base = Path(scratch)
        shutil.copytree(version, base / "1")
        with running_server(f"--model_base_path={base}", "--file_system_poll_wait_seconds=0.1") as server:

            def traffic(count):
                for kind, status, answered in pool.map(
                    lambda _: send(server, next(numbers), photos), range(count)
                ):
                    report.outcomes[kind, status] += 1
                    report.versions |= {answered} - {None}

            def settled(number):
                traffic(2 * CLIENTS)
                states = server.states("default")
                swapped = states.get(number) == ("END" if number == BROKEN else "AVAILABLE")
                return swapped and sorted(states.values()) == ["AVAILABLE"] + ["END"] * (number - 1)

            for number in range(1, LAST + 1):
                if number > 1:
                    draft = shutil.copytree(version, base / "draft")
                    if number == BROKEN:
                        next(draft.glob("variables/*.data-*")).write_bytes(b"cut short")
                    publish(draft, base)
                wait_until(lambda number=number: settled(number), pause)
                traffic(max(requests * number // LAST - report.outcomes.total(), CLIENTS))
                report.resident_mib.append(round(server.metric("process_resident_memory_bytes") / 2**20))
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("version", type=Path, help="one version's folder, from serve.export")
    parser.add_argument("--requests", type=int, default=20_000)
    print(soak(**vars(parser.parse_args())))
