"""The inference graph: one float32 network behind three forms of input."""

from dataclasses import dataclass
from typing import NamedTuple

from graphs.architecture import Architecture, Forward, flattened, viewed
from graphs.detector import unknown
from graphs.images import decode_picture, image_format, resize_pictures
from graphs.lazy import Tensor, Variable, tf
from graphs.parameters import Parameters
from graphs.transforms import Batch

_BEST_FEW = 5
_DECODED_AT_ONCE = 4  # bounds the memory that a request of huge images takes


class Ranking(NamedTuple):
    classes: Tensor
    scores: Tensor


@dataclass(frozen=True)
class InferenceGraph:
    # Each input defaults to what the one above it gives, so feeding any of them is enough.
    examples: Tensor
    image_bytes: Tensor
    pixels: Tensor

    probabilities: Tensor
    best: Ranking
    ranking: Ranking
    verdicts: dict[str, Tensor]  # what an answer says beside its scores
    embedding: Tensor
    picture: Tensor
    activation_map: Tensor
    weights: list[Variable]


def inference_graph(architecture: Architecture) -> InferenceGraph:
    """The names of the variables, "pictures", "model/vectors" and "logits" are part of the stored format."""
    examples = tf.placeholder(tf.string, [None], "examples")
    encoded = tf.parse_example(examples, {"image/encoded": tf.FixedLenFeature([], tf.string)})
    image_bytes = tf.placeholder_with_default(encoded["image/encoded"], [None], "image_bytes")
    decoded = tf.map_fn(
        lambda contents: decode_picture(contents, image_format(contents), architecture.size),
        image_bytes,
        fn_output_signature=tf.TensorSpec([architecture.size, architecture.size, 3], tf.uint8),
        parallel_iterations=_DECODED_AT_ONCE,
        name="decode",
    )
    pixels = tf.placeholder_with_default(decoded, [None, None, None, 3], "pixels")
    pictures = tf.identity(viewed(resize_pictures(pixels, architecture.size), architecture.view), "pictures")

    parameters, task = Parameters(), architecture.task
    with tf.name_scope("model"):
        forward = architecture.forward(Batch(pictures), parameters, tf.float32)
    logits = tf.identity(forward.logits, "logits")
    temperature = tf.Variable(1.0, trainable=False, name="temperature", use_resource=True)
    probabilities = tf.identity(task.scores(logits / temperature), "probabilities")
    names = tf.constant([name.encode() for name in task.classes], name="class_names")
    is_unknown = unknown(flattened(forward.vectors), task.margin(logits), len(task.classes))

    def best(count: int) -> Ranking:
        scores, indices = tf.nn.top_k(probabilities, min(count, len(task.classes)))
        return Ranking(tf.gather(names, indices), scores)

    return InferenceGraph(
        examples,
        image_bytes,
        pixels,
        probabilities,
        best=best(_BEST_FEW),
        ranking=best(len(task.classes)),
        verdicts={"unknown": is_unknown, **task.decisions(probabilities, names)},
        embedding=flattened(forward.embedding),
        picture=pictures,
        activation_map=_activation_map(forward),
        weights=parameters.variables(),
    )


def _activation_map(forward: Forward) -> Tensor:
    """Each place's features times their gradient, for the best class, from 0 to 1.

    Under a mean this is Grad-CAM (Selvaraju et al., 2016). Unlike that, it also follows attention.
    """
    with tf.name_scope("activation_map"):
        # What all classes gain alike, as they do from an anchor's "a photo of", is no evidence.
        lead = tf.reduce_max(forward.logits, 1) - tf.reduce_mean(forward.logits, 1)
        (slopes,) = tf.gradients(lead, forward.evidence)
        evidence = tf.nn.relu(tf.reduce_sum(forward.evidence * slopes, 3))
        return tf.div_no_nan(evidence, tf.reduce_max(evidence, [1, 2], keepdims=True))
