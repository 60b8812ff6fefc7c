"""Decides what a `--pretrained` value means."""

import re
from pathlib import Path

from build.weights import hub
from build.weights.conventions import translate
from build.weights.formats import read_file
from build.weights.pretrained import Pretrained
from graphs.lazy import tf
from train.contract.checkpoint_paths import restorable
from train.contract.commands import UserError, load_tensorflow
from train.contract.runs import STATE_FILE, read_run

MODEL_VARIABLE = re.compile("[^/]+/(weights|biases)")


def load_pretrained(source: str) -> Pretrained:
    """Open a weights file, an earlier run's folder, or `hf://OWNER/REPO/FILE[#sha256=HEX]`."""
    if source.startswith(hub.SCHEME):
        return translate(read_file(hub.fetch(source)), source.partition("#")[0])
    path = Path(source).expanduser()
    if path.is_dir():
        return _load_run(path)
    if not path.is_file():
        raise UserError(
            f"the pretrained weights {source} do not exist; give a file, a run folder, "
            "hf://OWNER/REPO/FILE or none"
        )
    return translate(read_file(path), source)


def _load_run(folder: Path) -> Pretrained:
    if (folder / STATE_FILE).is_file():
        load_tensorflow()
    run = read_run(folder)
    with restorable(run.checkpoint) as path:
        try:
            checkpoint = tf.train.load_checkpoint(str(path))
            names = sorted(filter(MODEL_VARIABLE.fullmatch, checkpoint.get_variable_to_shape_map()))
            tensors = {name: checkpoint.get_tensor(name) for name in names}
        except (tf.errors.OpError, IndexError, RuntimeError, ValueError):
            raise UserError(f"the checkpoint {run.checkpoint} is damaged or incomplete") from None
    return Pretrained(tensors, run.artifact.manifest.scaling, str(run.checkpoint))
