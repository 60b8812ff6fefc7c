"""From a version to a file that has been run and compared with it."""

import importlib.util
import json
from contextlib import closing
from pathlib import Path
from typing import Any

from serve.portable.converters import FORMATS, INPUT, OUTPUT
from serve.versions import CHECKPOINT
from train.contract.inference import PIXELS, stored_values
from train.host.commands import UserError, load_tensorflow, silenced_libraries
from train.host.storage import write_atomically

_SCOPE = "network"
_RESIZING = ("resize_batch", "view/resize_batch")  # the second is format 1's
_LAST_CLIP = "view/saturate_cast/clamp"
_CHECKED_BATCHES = (1, 3)
# Scores are compared by their logarithms, or a sure answer would hide any error.
_SMALLEST_SCORE, _TOLERANCE = 1e-6, 0.02


def check_installed(format_name: str) -> None:
    if missing := [name for name in FORMATS[format_name].packages if not importlib.util.find_spec(name)]:
        raise UserError(f"that format needs {' and '.join(missing)}; install towerline's {format_name} extra")


def export_portable(version: Path, format_name: str, out: Path) -> None:
    from serve.runtime.predictor import provenance_of_export

    provenance, kind = provenance_of_export(version), FORMATS[format_name]
    load_tensorflow()
    size = provenance.picture_size
    metadata: dict[str, object] = {
        "classes": provenance.classes,
        "size": size,
        "temperature": provenance.temperature,
    }
    metadata |= {"thresholds": provenance.thresholds} if provenance.thresholds else {}
    texts = {key: json.dumps(value) for key, value in metadata.items()}
    try:
        with silenced_libraries():
            contents = kind.convert(*_from_resized_pictures(version, size), texts)
            error = _largest_error(kind.load(contents), version, size)
    except Exception as cause:  # each converter and runtime has its own kinds
        reason = " ".join(str(cause).split())[:300]
        raise UserError(f"{version} cannot be converted to {kind.title}: {reason}") from None
    if not error <= _TOLERANCE:
        raise UserError(f"nothing was written: in {kind.title}, a score differs by {error:.1%} of itself")
    print(f"Verified: in {kind.title}, every score is within {max(error, 1e-4):.2%} of the SavedModel's")
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, contents)


def _from_resized_pictures(version: Path, size: int) -> tuple[Any, dict[str, Any]]:
    """A graph, and the values of its other placeholders. The decoder converts to neither format."""
    import tensorflow.compat.v1 as tf

    from serve.exporting.saved_model import read_saved_model
    from train.acceleration.cutting import cut

    (meta_graph,) = read_saved_model(version).meta_graphs
    nodes = {node.name: node for node in meta_graph.graph_def.node}
    resized = next(f"{name}:0" for name in _RESIZING if name in nodes)
    # The last cast clips even bytes to their own range, for which LiteRT has no kernel.
    if (clip := nodes.get(_LAST_CLIP)) and clip.attr["T"].type == tf.uint8.as_datatype_enum:
        clip.op = "Identity"
        del clip.input[1:]
    scores = meta_graph.signature_def[PIXELS].outputs[OUTPUT].name
    part, variables = cut(meta_graph.graph_def, {resized: tf.uint8}, [scores])
    with tf.Graph().as_default() as graph:
        pixels = tf.placeholder(tf.uint8, [None, size, size, 3], INPUT)
        tf.identity(*tf.import_graph_def(part, {resized: pixels}, [scores], _SCOPE), OUTPUT)
    values = {f"{_SCOPE}/{name}": value for name, value in stored_values(version / CHECKPOINT, variables)}
    return graph, values


def _largest_error(run: Any, version: Path, size: int) -> float:
    import numpy as np

    from serve.exporting.saved_model import drawn_pictures
    from serve.runtime.servable import LoadOptions, Servable

    pictures = drawn_pictures(sum(_CHECKED_BATCHES), (size, size))
    found = np.concatenate([run(batch) for batch in np.split(pictures, _CHECKED_BATCHES[:-1])])
    with closing(Servable(version, LoadOptions(accelerate=False))) as servable:
        expected = servable.ask(PIXELS, pictures)[OUTPUT]
    return float(np.abs(np.log((found + _SMALLEST_SCORE) / (expected + _SMALLEST_SCORE))).max())
