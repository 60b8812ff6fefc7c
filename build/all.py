"""Compile, train, export, serve and query: every stage, through its own command line."""

import argparse
import os
import shlex
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from build.config.options import NETWORK_HELP, add_build_options, build_options, config_from
from train.contract.artifact import Artifact
from train.host.commands import UserError, command_line, run_command

_NEXT = "Next: python -m "
_QUERIES = 6


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m build.all", description=__doc__)
    parser.add_argument("photos", nargs="?", metavar="DATA", help="the same as --data")
    parser.add_argument("--model", dest="network", metavar="NAME", help=NETWORK_HELP)
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="default: %(default)s")
    add_build_options(parser)
    arguments = parser.parse_args()
    arguments.data = arguments.photos or arguments.data
    config_from(arguments)
    if arguments.workers > 1:
        raise UserError("build.all runs on one host; for --workers, run train.run on each")

    out, graph = arguments.out, arguments.out / "graph.meta"
    _finish(["build.graph", *build_options(arguments), "--out", str(graph)])
    print(f"\n$ cd {shlex.quote(str(out))}", end="")
    export = _finish(["train.run", graph.name], out)
    serve = _finish(export, out)
    with _started([*serve, f"--port={_free_port()}", "--rest_api_port=0"], out) as server:
        if not (query := _next_command(server)):
            raise SystemExit(server.wait() or 1)
        client, _placeholder, *address = query
        examples = _examples(graph)
        _finish([client, *examples, *address, "--top-k", "1"], out)
    print("\nTheir true classes, in order:", "; ".join(examples.values()))
    print(f"Next: cd {shlex.quote(str(out))} && {command_line(*serve)}")


@contextmanager
def _started(command: list[str], folder: Path | None) -> Iterator["subprocess.Popen[str]"]:
    print(f"\n$ {command_line(*command)}", flush=True)
    # Stages that run in another folder must find these very packages, installed or not.
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    with subprocess.Popen(
        [sys.executable, "-u", "-m", *command],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


def _finish(command: list[str], folder: Path | None = None) -> list[str]:
    """Run a stage to its end, and return the command that it names as the next."""
    with _started(command, folder) as process:
        following = _next_command(process)
        if status := process.wait():
            raise SystemExit(status)
    return following


def _next_command(process: "subprocess.Popen[str]") -> list[str]:
    for line in process.stdout or ():
        if line.startswith(_NEXT):
            return shlex.split(line.removeprefix(_NEXT))
        print(line, end="", flush=True)
    return []


def _examples(graph: Path) -> dict[str, str]:
    """Images of a few classes, from the test split if there is one, with the name of each one's class."""
    dataset = Artifact(graph).manifest.dataset
    by_class = {
        example.label: example for example in reversed(dataset.splits["test"] or dataset.splits["train"])
    }
    chosen = sorted(by_class)[:: max(1, len(by_class) // _QUERIES)][:_QUERIES]
    return {str(Path(dataset.root, by_class[label].path)): dataset.classes[label] for label in chosen}


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


if __name__ == "__main__":
    run_command(main)
