"""Serve SavedModels over TensorFlow Serving's gRPC and REST protocols."""

import argparse
from collections.abc import Sequence

from serve.server.flags import add_server_flags, completed
from serve.server.stage import run_server
from train.host.commands import run_command


def server_flags(words: Sequence[str] | None = None) -> argparse.Namespace:
    usage = "%(prog)s --model_base_path=DIR [--model_name=NAME] [flags]"
    parser = argparse.ArgumentParser("python -m serve.run", usage, __doc__, allow_abbrev=False)
    add_server_flags(parser)
    return completed(parser.parse_args(words), parser)


def main(words: Sequence[str] | None = None) -> None:
    run_server(server_flags(words))


if __name__ == "__main__":
    run_command(main)
