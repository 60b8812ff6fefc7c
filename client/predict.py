"""`python client/predict.py IMAGE_OR_FOLDER...`: classify images with a served model."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

if not __package__:  # run as a script, which puts this folder on the path instead of its parent
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from grpc import StatusCode

from client import Classifier, Connection, Result, ServerError, Tls, find_images
from client.arguments import parse_arguments
from client.output import printable

_INTERRUPTED_STATUS = 130
_ADVICE = {
    StatusCode.NOT_FOUND: "--model must match the server's --model_name, and any --version must be loaded",
    StatusCode.UNAVAILABLE: "check that the server is running (--wait waits for one that is starting), "
    "that --server names its gRPC port, and that both sides or neither use TLS",
    StatusCode.DEADLINE_EXCEEDED: "--timeout allows longer",
}


def main() -> int:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    options = parse_arguments()
    paths = find_images(options.places)
    results: list[Result] = []
    status = 1
    try:
        with _connect(options) as connection:
            if options.wait:
                connection.wait_for_server(options.wait)
            for result in _with_progress(_classify(connection, paths, options), len(paths)):
                results.append(result)
        status = int(any(result.error for result in results))
    except ServerError as error:
        _complain(f"{error}; {_ADVICE[error.code]}" if error.code in _ADVICE else str(error))
    except OSError as error:
        _complain(f"{error.filename or options.explain}: {error.strerror}")
    except KeyboardInterrupt:
        status = _INTERRUPTED_STATUS
    if results:
        _report(results, paths[len(results) :], options)
    return status


def _connect(options: Namespace) -> Connection:
    tls = Tls(options.ca_cert, options.client_key, options.client_cert)
    return Connection(
        options.server,
        options.model,
        version=options.version,
        label=options.label,
        tls=tls if options.tls or tls != Tls() else None,
        timeout=options.timeout,
        retries=options.retries,
    )


def _classify(connection: Connection, paths: list[str], options: Namespace) -> Iterator[Result]:
    classifier = Classifier(connection, options.top_k, explain=bool(options.explain))
    results = classifier.classify_files(paths, options.batch_size, options.concurrency)
    return _saving_overlays(results, options.explain) if options.explain else results


def _saving_overlays(results: Iterable[Result], folder: Path) -> Iterator[Result]:
    from client.overlays import OverlayFolder  # Pillow is slow to import

    overlays = OverlayFolder(folder)
    for result in results:
        if result.explanation:
            overlays.save(result.path, result.explanation)
        yield replace(result, explanation=None)  # or every picture would stay in memory


def _with_progress(results: Iterable[Result], total: int) -> Iterable[Result]:
    if total == 1 or not sys.stderr.isatty():
        return results
    from tqdm import tqdm  # also slow to import

    return tqdm(results, total=total, unit=" images", leave=False)


def _report(results: list[Result], unsent: list[str], options: Namespace) -> None:
    """Print what was answered, even if the run stopped early."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    options.write(results + [Result(path, error="stopped before this file") for path in unsent], sys.stdout)
    sys.stdout.flush()
    for result in results:
        if result.error:
            _complain(f"{result.path}: {result.error}")
    if unsent:
        _complain(f"stopped after {len(results)} of {len(results) + len(unsent)} files")
    if options.explain:
        print(f"Overlays are in {printable(str(options.explain))}", file=sys.stderr)


def _complain(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED_STATUS)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os._exit(1)
