"""What `--weights` means, and whether a graph would show those weights the pictures that they know."""

import shlex
from pathlib import Path

import msgspec

from train.contract.artifact import Artifact
from train.contract.expectations import EXPECTATIONS_TENSOR, Expectations
from train.contract.inference import stored_values
from train.contract.runs import GRAPH_FILE, read_run
from train.folder.checkpoints import PARTS
from train.host.commands import UserError


def named_checkpoint(weights: Path, artifact: Artifact, testing: bool) -> Path:
    """`weights` is a checkpoint, one of its files, or a run folder."""
    checkpoint = read_run(weights).checkpoint if weights.is_dir() else weights
    if checkpoint.suffix in PARTS:
        checkpoint = checkpoint.with_suffix("")
    if not Path(f"{checkpoint}.index").is_file():
        raise UserError(f"--weights {weights}: no checkpoint is there, as there is no {checkpoint}.index")
    theirs, ours = _carried_by(checkpoint), _of_graph(artifact)
    if (theirs.classes, theirs.several_labels) != (ours.classes, ours.several_labels):
        raise UserError(
            f"--weights {weights} was trained on other classes, or on another number of them a photo; "
            f"to start from it, run build.graph with --pretrained {shlex.quote(str(checkpoint.parent))}"
        )
    settings = {"MODEL.scaling": (theirs.scaling, ours.scaling)}
    # Training may go on at another size, but a test would give a figure that is not these weights'.
    views = {"PIPELINE.size": (theirs.size, ours.size), "PIPELINE.valid.transform": (theirs.view, ours.view)}
    differing = {
        key: pair[0] for key, pair in {**settings, **(views if testing else {})}.items() if pair[0] != pair[1]
    }
    if differing:
        changes = [
            word
            for key, value in differing.items()
            for word in ("-o", f"{key}={msgspec.json.encode(value).decode()}")
        ]
        raise UserError(
            f"--weights {weights} expects other preprocessing than {artifact.path} has "
            f"({', '.join(differing)}).\n"
            f"Build the graph for them: {artifact.build_command(*changes)}"
        )
    return checkpoint


def _carried_by(checkpoint: Path) -> Expectations:
    try:
        ((_, carried),) = stored_values(checkpoint, [EXPECTATIONS_TENSOR])
        return msgspec.json.decode(carried, type=Expectations)
    except UserError:
        # In format 1, only their graph knows.
        for graph in filter(Path.is_file, [Path(f"{checkpoint}.meta"), checkpoint.parent / GRAPH_FILE]):
            return _of_graph(Artifact(graph))
    raise UserError(
        f"{checkpoint} is damaged, or does not say how its pictures were scaled; "
        f"put its run's {GRAPH_FILE} beside it"
    )


def _of_graph(artifact: Artifact) -> Expectations:
    manifest = artifact.manifest
    return Expectations.of(manifest.dataset, manifest.scaling, manifest.config)
