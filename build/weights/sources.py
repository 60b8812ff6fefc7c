"""Decides what a `--pretrained` value means."""

import re
from functools import partial
from pathlib import Path

from build.weights import hub
from build.weights.conventions import translate
from build.weights.formats import read_file
from build.weights.pretrained import LazyTensors, Pretrained, Readers
from graphs.lazy import tf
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
    try:
        checkpoint = tf.train.load_checkpoint(str(run.checkpoint))
    except (tf.errors.OpError, ValueError) as error:
        raise UserError(f"{run.checkpoint} is damaged: {error}") from None
    names = sorted(filter(MODEL_VARIABLE.fullmatch, checkpoint.get_variable_to_shape_map()))
    readers: Readers = {name: partial(checkpoint.get_tensor, name) for name in names}
    origin = str(run.checkpoint)
    return Pretrained(LazyTensors(readers, origin), run.artifact.manifest.scaling, origin)
