"""Compile, train and export, and then serve the model and query it: every stage, once."""

import argparse
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serve.run import server_flags
from towerline import TowerlineError
from towerline.fitting import fit
from towerline.options import FitOptions, add_fit_flags
from towerline.processes.parent import Process
from train.contract.manifest import Dataset
from train.contract.runs import read_run
from train.host.commands import UserError, command_line, run_command

_QUERIES = 6
_POLL_SECONDS = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m build.all", description=__doc__)
    add_fit_flags(parser)
    fitted = fit(FitOptions.of(parser.parse_args()))
    print(f"{fitted.run.result}\nReport: {fitted.run.report}\nExported {fitted.version}\n", flush=True)
    base_path, examples = (
        fitted.version.parent,
        _examples(read_run(fitted.run.folder).artifact.manifest.dataset),
    )
    flags = [f"--model_base_path={base_path}", f"--model_name={base_path.name}"]
    _serve_and_query(flags, list(examples))
    print("\nTheir true classes, in order:", "; ".join(examples.values()))
    print(f"Next: {command_line('serve.run', *flags)}")


def _serve_and_query(words: list[str], paths: list[str]) -> None:
    from client import Classifier, Connection, ServerError
    from client.output import write_table

    port = _free_port()
    flags = server_flags([*words, f"--port={port}", "--rest_api_port=0"])
    with Process() as server, ThreadPoolExecutor(1) as pool, Connection(f"127.0.0.1:{port}") as connection:
        serving = pool.submit(server.call, "serve.server.stage:run_server", flags, False)
        try:
            while not connection.wait_for_server(_POLL_SECONDS):
                if serving.done():
                    raise serving.exception() or UserError("the server was stopped")
            results = list(Classifier(connection, top_k=1).classify_files(paths))
        except ServerError as error:
            raise UserError(str(error)) from None
        finally:
            server.stop()
    if failed := next((result for result in results if result.error), None):
        raise UserError(f"{failed.path}: {failed.error}")
    write_table(results, sys.stdout, paths)


def _examples(dataset: Dataset) -> dict[str, str]:
    """Images of a few classes, from the test split if there is one, with the name of each one's class."""
    by_class = {
        example.label: example for example in reversed(dataset.splits["test"] or dataset.splits["train"])
    }
    chosen = [by_class[label] for label in sorted(by_class)][:: max(1, len(by_class) // _QUERIES)][:_QUERIES]
    return {str(Path(dataset.root, each.path)): " and ".join(dataset.names_of(each)) for each in chosen}


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


if __name__ == "__main__":
    run_command(main, TowerlineError)
