"""A soak of `serve.run` under a memory cap: five version swaps, one broken version, one bad image in twenty,
and beside them every costly request of tests/serve/burdens.py.

python -m tests.benchmarks.soak models/NAME/1 [--requests 20000]
"""

import argparse
import base64
import itertools
import multiprocessing
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from pprint import pprint
from types import SimpleNamespace

import grpc

from serve.exporting.publishing import publish
from serve.exporting.saved_model import sample_input
from tests.serve.burdens import BURDENS, statuses
from tests.serve.harness import predict_request, running_server, wait_until
from tests.serve.watching import mebibytes, watched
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
    burdens: dict = field(default_factory=dict)  # the statuses of each
    slowest_request: float = 0  # in seconds, of the ordinary ones
    slowest_health: float = 0
    growth_mib: int = 0  # the peak over idle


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


class Traffic:
    def __init__(self, server, report):
        self._server, self._report = server, report
        self._numbers, self._photos = itertools.count(), list(sample_input(DEFAULT, 7))

    def burst(self, count):
        with ThreadPoolExecutor(CLIENTS) as pool:
            for kind, status, answered, seconds in pool.map(self._timed, range(count)):
                self._report.outcomes[kind, status] += 1
                self._report.versions |= {answered} - {None}
                self._report.slowest_request = max(self._report.slowest_request, seconds)

    def until(self, condition, pause):
        wait_until(lambda: self.burst(2 * CLIENTS) or condition(), pause)

    def _timed(self, _):
        start = time.monotonic()
        return *send(self._server, next(self._numbers), self._photos), time.monotonic() - start


def add_version(version, base, number):
    draft = shutil.copytree(version, base / "draft")
    if number == BROKEN:
        next(draft.glob("variables/*.data-*")).write_bytes(b"cut short")
    publish(draft, base)


def has_settled(server, number):
    states = server.states("default")
    swapped = states.get(number) == ("END" if number == BROKEN else "AVAILABLE")
    return swapped and sorted(states.values()) == ["AVAILABLE"] + ["END"] * (number - 1)


def soak(version, requests, pause=0, burdens=tuple(BURDENS)):
    """Sends at least `requests`: bursts go on, `pause` seconds apart, through each swap and each burden."""
    report = Report()
    with (
        tempfile.TemporaryDirectory() as scratch,
        # In a process of their own, or making them would hold up the ordinary clients.
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as burdener,
    ):
        base = Path(scratch)
        shutil.copytree(version, base / "1")
        flags = f"--model_base_path={base}", "--file_system_poll_wait_seconds=0.1"
        with running_server(*flags) as server, watched(server) as seen:
            traffic, place = Traffic(server, report), SimpleNamespace(address=server.address, url=server.url)
            for number in range(1, LAST + 1):
                sent = {name: burdener.submit(statuses, name, place) for name in burdens[number - 1 :: LAST]}
                if number > 1:
                    add_version(version, base, number)
                traffic.until(lambda number=number: has_settled(server, number), pause)
                for name, burden in sent.items():
                    traffic.until(burden.done, pause)
                    report.burdens[name] = burden.result()
                traffic.burst(max(requests * number // LAST - report.outcomes.total(), CLIENTS))
                report.resident_mib.append(mebibytes(server.process, "VmRSS"))
    report.slowest_health, report.growth_mib = seen.slowest_health, seen.growth_mib
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("version", type=Path, help="one version's folder, from serve.export")
    parser.add_argument("--requests", type=int, default=20_000)
    pprint(soak(**vars(parser.parse_args())))
