"""`python -m serve.run`: serve SavedModels over TensorFlow Serving's protocols."""

import gc
import logging
import os
import sys
from pathlib import Path

from serve.server.flags import WITHOUT_EFFECT, parse_flags
from serve.versions import version_folders
from train.host.allocator import return_freed_memory
from train.host.commands import UserError, load_tensorflow, run_command

_SWITCH_SECONDS = 0.001  # the event loop waits this long for a busy thread, after each system call


def main() -> None:
    flags = parse_flags()
    if not flags.model_config_file:
        _check_base_path(flags.model_base_path)
    for name, path in vars(flags).items():
        if isinstance(path, Path) and name.endswith("_file") and not path.is_file():
            raise UserError(f"--{name}: {path} is not a file")

    log = logging.getLogger("serve")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    for name in WITHOUT_EFFECT:
        if getattr(flags, name) is not None:
            log.warning("--%s has no effect in this server", name)

    os.environ.setdefault(
        "TF_OVERRIDE_GLOBAL_THREADPOOL", "1"
    )  # each session gets the threads that it asks for
    return_freed_memory()
    sys.setswitchinterval(_SWITCH_SECONDS)
    load_tensorflow()
    import asyncio

    from serve.server.lifecycle import serve

    gc.freeze()  # requests wait for every full collection, and most objects are TensorFlow's modules
    asyncio.run(serve(flags))


def _check_base_path(path: Path) -> None:
    if not path.is_dir():
        raise UserError(f"--model_base_path: {path} is not a folder; serve.export makes one")
    if version_folders(path):
        return
    if (path / "saved_model.pb").exists():
        raise UserError(f"--model_base_path: {path} is one version; give the folder of numbered versions")
    if nested := min(path.glob("*/[0-9]*/saved_model.pb"), default=None):
        raise UserError(f"--model_base_path: {path} holds no version; did you mean {nested.parents[1]}?")


if __name__ == "__main__":
    run_command(main)
