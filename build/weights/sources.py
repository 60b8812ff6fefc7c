"""Decides what a `--pretrained` value means."""

import re
from pathlib import Path

from msgspec.structs import astuple

from build.weights import hub
from build.weights.formats import check_suffix
from build.weights.pretrained import Pretrained
from build.weights.translation import translate
from graphs.weight_sets import Scaling, weight_sets
from train.contract.inference import stored_values
from train.contract.runs import STATE_FILE, read_run
from train.host.commands import UserError, load_tensorflow

# An optimizer's slots lie deeper.
MODEL_VARIABLE = re.compile("[^/]+/[^/]+")


def load_pretrained(source: str, backbone: object = None) -> Pretrained:
    """Open a weights file, an earlier run's folder, or `hf://OWNER/REPO/FILE[#sha256=HEX]`."""
    if source.startswith(hub.SCHEME):
        address = source.partition("#")[0]
        check_suffix(address)
        return translate(hub.fetch(source, _ways_out(source, backbone)), address, backbone)
    path = Path(source).expanduser()
    if path.is_dir():
        return _load_run(path)
    if not path.is_file():
        raise UserError(
            f"the pretrained weights {source} do not exist; give a file, a run folder, "
            "hf://OWNER/REPO/FILE or none"
        )
    return translate(path, source, backbone)


def _ways_out(source: str, backbone: object) -> str:
    name = source.partition("#")[0].rpartition("/")[2]
    others = [each.instead for each in weight_sets(backbone) if each.source == source and each.instead]
    offer = "".join(f"; or use the network {other}, which has weights of its own" for other in others)
    network = f"name the network {type(backbone).__name__.lower()} and " if backbone else ""
    return f"{network}add --pretrained path/to/{name}{offer}; or train from scratch with --pretrained none"


def _load_run(folder: Path) -> Pretrained:
    if (folder / STATE_FILE).is_file():
        load_tensorflow()
    run = read_run(folder)
    names = (node.name for node in run.artifact.training_graph.graph_def.node if node.op == "VarHandleOp")
    tensors = dict(stored_values(run.checkpoint, sorted(filter(MODEL_VARIABLE.fullmatch, names))))
    return Pretrained(tensors, Scaling(*astuple(run.artifact.manifest.scaling)), str(run.checkpoint))
