"""The command line of `client/predict.py`."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from client import classifier, connection
from client.reporting import add_output_flags


def _between(kind: type[int] | type[float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:,} and {high:,}")
        return kind(text)

    return number


def _address(text: str) -> str:
    if not text or text.startswith(("http://", "https://")):
        raise argparse.ArgumentTypeError("give the gRPC address as HOST:PORT, such as localhost:8500")
    return text


def parse_arguments(arguments: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python client/predict.py",
        usage="%(prog)s IMAGE_OR_FOLDER... [options]",
        description="Classify images with a model that serve.run or TensorFlow Serving serves.",
        epilog="The exit status is 0 if every file was classified, and 1 if any was not.",
    )
    parser.add_argument("places", nargs="+", metavar="IMAGE_OR_FOLDER", help="files, folders or globs")
    count = _between(int, 1, 1_000_000)

    def option(
        group: argparse._ArgumentGroup, usage: str, kind: Callable[[str], object], default: object, text: str
    ) -> None:
        flag, metavar = usage.split()
        described = text if default is None else f"{text} (default: {default})"
        group.add_argument(flag, metavar=metavar, type=kind, default=default, help=described)

    model = parser.add_argument_group("model")
    option(model, "--server HOST:PORT", _address, connection.DEFAULT_SERVER, "the gRPC address")
    option(
        model, "--model NAME", str, None, "the server's --model_name (default: default, or its only model)"
    )
    choice = model.add_mutually_exclusive_group()
    option(choice, "--version N", _between(int, 0, 2**63 - 1), None, "a version other than the newest")
    option(choice, "--label LABEL", str, None, "the version that has this label")

    add_output_flags(parser)

    calls = parser.add_argument_group("requests")
    option(calls, "--batch-size N", count, classifier.DEFAULT_BATCH_SIZE, "images in a request")
    option(
        calls, "--concurrency N", _between(int, 1, 256), classifier.DEFAULT_CONCURRENCY, "requests at once"
    )
    seconds = _between(float, 0.001, 86_400)
    option(calls, "--wait SECONDS", seconds, None, "for a server that is still starting")
    option(calls, "--timeout SECONDS", seconds, connection.DEFAULT_TIMEOUT, "for a request and its retries")
    option(
        calls, "--retries N", _between(int, 0, 1000), connection.DEFAULT_RETRIES, "of a busy or absent server"
    )

    tls = parser.add_argument_group("TLS (any of these turns it on)")
    tls.add_argument("--tls", action="store_true", help="trust the usual public authorities")
    option(tls, "--ca-cert FILE", Path, None, "trust this PEM certificate instead")
    option(tls, "--client-cert FILE", Path, None, "our PEM certificate, if the server asks for one")
    option(tls, "--client-key FILE", Path, None, "its PEM key")

    options = parser.parse_intermixed_args(arguments)
    if bool(options.client_cert) != bool(options.client_key):
        parser.error("--client-cert and --client-key go together")
    return options
