"""The inference graph, which becomes the export: its names, and how to load it with trained weights."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from train.contract.artifact import Artifact
from train.host.checkpoint_paths import restorable
from train.host.commands import UserError
from train.host.sessions import quick_to_compile

DEFAULT = "serving_default"  # image_bytes -> probabilities, the best five classes and scores, and UNKNOWN
PIXELS = "pixels"  # pixels: uint8 RGB [batch, height, width, 3] -> as DEFAULT
EXAMPLES = "examples"  # a Classify signature; each tf.Example has IMAGE_FEATURE
RANKING = "ranking"  # image_bytes -> classes and scores of every class, best first
EXPLAIN = "explain"  # image_bytes -> classes, scores, the uint8 picture and its activation_map
EMBEDDING = "embedding"  # image_bytes -> embedding

# Outputs of each signature that gives classes, but EXAMPLES; the second, if an image may have several.
UNKNOWN, LABELS = "unknown", "labels"

IMAGE_FEATURE = "image/encoded"

# The network lies between these two tensors in every signature, so another runtime can stand in for it.
PICTURES_TENSOR = "pictures:0"  # uint8 RGB [batch, size, size, 3]
LOGITS_TENSOR = "logits:0"  # float32 [batch, classes], before the temperature
VECTORS_TENSOR = "model/vectors:0"  # what the classifier reads: a frozen trunk ends here. Not in version 1.

TEMPERATURE_VARIABLE, THRESHOLDS_VARIABLE = "temperature", "thresholds"
DETECTOR_SCOPE = "detector"  # of a variable for each part of a Detector. Not in version 1.
_NOT_IN_CHECKPOINTS = f"({TEMPERATURE_VARIABLE}|{THRESHOLDS_VARIABLE}|{DETECTOR_SCOPE}/[a-z_]+):"


def open_inference(artifact: Artifact, checkpoint: Path, settings: Mapping[str, Any] = {}) -> Any:
    """A CPU session on the inference graph with `checkpoint`'s weights. The caller closes it.

    `settings` are values for the variables that no checkpoint holds, by their names.
    """
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default():
        saver = tf.train.import_meta_graph(artifact.inference_graph)
        session = tf.Session(config=quick_to_compile(tf.ConfigProto(device_count={"GPU": 0})))
        with restorable(checkpoint) as path:
            saver.restore(session, str(path))
        fitted = {each.op.name: each.initializer for each in tf.global_variables(_NOT_IN_CHECKPOINTS)}
        values = {fitted[name].inputs[1]: settings[name] for name in fitted.keys() & settings.keys()}
        session.run(list(fitted.values()), values)
    return session


def stored_values(checkpoint: Path, names: Iterable[str]) -> Iterator[tuple[str, Any]]:
    """The variables `names` of `checkpoint`, read one at a time."""
    import tensorflow.compat.v1 as tf

    with restorable(checkpoint) as path:
        try:
            reader = tf.train.NewCheckpointReader(str(path))
            for name in names:
                yield name, reader.get_tensor(name)
        except tf.errors.OpError, IndexError, RuntimeError, ValueError:
            raise UserError(f"the checkpoint {checkpoint} is damaged or incomplete") from None


def example_of(file: bytes) -> bytes:
    """As the EXAMPLES signature takes it."""
    import tensorflow.compat.v1 as tf

    features = {"feature": {IMAGE_FEATURE: {"bytes_list": {"value": [file]}}}}
    return tf.train.Example(features=features).SerializeToString()
