"""The server: from its flags to its last answer. It tunes the whole process, so give it one of its own."""

import gc
import logging
import os
import sys
from argparse import Namespace
from pathlib import Path

from serve.server.flags import WITHOUT_EFFECT
from serve.versions import GRAPH_FILE, version_folders
from train.host.allocator import return_freed_memory
from train.host.commands import UserError, load_tensorflow

_SWITCH_SECONDS = 0.001  # the event loop waits this long for a busy thread, after each system call


def run_server(flags: Namespace, announces: bool = True) -> None:
    """Returns after SIGTERM or SIGINT, once the requests in progress have their answers."""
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

    # Each session gets the threads that it asks for.
    os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")
    return_freed_memory()
    sys.setswitchinterval(_SWITCH_SECONDS)
    load_tensorflow()
    import asyncio

    from serve.server.lifecycle import serve

    gc.freeze()  # requests wait for every full collection, and most objects are TensorFlow's modules
    asyncio.run(serve(flags, announces))


def _check_base_path(path: Path) -> None:
    if not path.is_dir():
        raise UserError(f"--model_base_path: {path} is not a folder; serve.export makes one")
    if version_folders(path):
        return
    if (path / GRAPH_FILE).exists():
        raise UserError(f"--model_base_path: {path} is one version; give the folder of numbered versions")
    if nested := min(path.glob(f"*/[0-9]*/{GRAPH_FILE}"), default=None):
        raise UserError(f"--model_base_path: {path} holds no version; did you mean {nested.parents[1]}?")
