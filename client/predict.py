"""`python client/predict.py IMAGE_OR_FOLDER...`: classify images with a served model."""

import os
import sys
from argparse import Namespace
from pathlib import Path

if not __package__:  # run as a script, which puts this folder on the path instead of its parent
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from grpc import StatusCode

from client import Classifier, Connection, ServerError, Tls, find_images
from client.arguments import parse_arguments
from client.reporting import complain, report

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
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with _connect(options) as connection:
            if options.wait:
                connection.wait_for_server(options.wait)
            classifier = Classifier(connection, options.top_k, explain=bool(options.explain))
            return report(
                classifier.classify_files(paths, options.batch_size, options.concurrency), paths, options
            )
    except ServerError as error:
        complain(f"{error}; {_ADVICE[error.code]}" if error.code in _ADVICE else str(error))
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os._exit(1)
    except OSError as error:
        complain(f"{error.filename or options.explain}: {error.strerror}")
    return 1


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


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED_STATUS)
