"""VGG16 (Simonyan and Zisserman, 2014), up to `conv5_3`."""

from dataclasses import dataclass
from typing import ClassVar

from graphs.network import Layer
from graphs.registry import BACKBONES
from graphs.weight_sets import (
    IMAGENET,
    OWN_NAMES,
    Rename,
    Scaling,
    WeightSet,
    channels_last,
    inputs_first,
    layer_renames,
    unchanged,
)

STAGES = [(2, 64), (2, 128), (3, 256), (3, 512), (3, 512)]  # convolutions, channels

_NETWORK = "a VGG16 without batch normalisation"
_CONVOLUTIONS = [f"conv{stage}_{i + 1}" for stage, (depth, _) in enumerate(STAGES, 1) for i in range(depth)]
_DENSE = {"fc6": channels_last(512, 7), "fc7": channels_last(), "fc8": channels_last()}
_LAYERS = {**dict.fromkeys(_CONVOLUTIONS, inputs_first), **_DENSE}


def _renames(patterns: list[str], endings: tuple[str, str]) -> list[Rename]:
    """From a publisher's names for the sixteen layers, in order."""
    pairs = zip(patterns, _LAYERS.items(), strict=True)
    return [rule for theirs, (ours, order) in pairs for rule in layer_renames(theirs, ours, endings, order)]


TORCH = WeightSet(
    network=_NETWORK,
    source="hf://timm/vgg16.tv_in1k/model.safetensors"
    "#sha256=57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    licence="BSD-3-Clause",
    marker=r"(features|classifier|pre_logits)\..+",
    renames=_renames(
        [
            *(f"features.{index}" for index in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)),
            *(
                "(?:classifier.0|pre_logits.fc1)",
                "(?:classifier.3|pre_logits.fc2)",
                "(?:classifier.6|head.fc)",
            ),
        ],
        (".weight", ".bias"),
    ),
    scaling=IMAGENET,
    recipes={
        "default": {"MODEL": {"frozen_before": "conv3_1"}},
        "fast": {"MODEL": {"frozen_before": "conv4_1"}},
        "classic": {"MODEL": {"head": {"name": "FullyConnectedHead"}}},
    },
)
GLUON = WeightSet(
    network=_NETWORK,
    marker="vgg0_.+",
    renames=_renames(
        [*(f"vgg0_conv{i}" for i in range(13)), *(f"vgg0_dense{i}" for i in range(3))], ("_weight", "_bias")
    ),
    scaling=IMAGENET,
)
_CAFFE_PIXELS = Scaling("BGR", (103.939, 116.779, 123.68), (1.0, 1.0, 1.0))
CAFFE_TENSORFLOW = WeightSet(
    network=_NETWORK, marker="conv1_1/weights", renames=OWN_NAMES, scaling=_CAFFE_PIXELS
)
CAFFE_ONNX = WeightSet(
    network=_NETWORK,
    marker="conv1_1_w_0",
    renames=_renames(list(_LAYERS), ("_w_0", "_b_0")),
    scaling=_CAFFE_PIXELS,
)
FROSSARD = WeightSet(
    network=_NETWORK,
    marker="conv1_1_W",
    renames=layer_renames("(.+)", r"\1", ("_W", "_b"), unchanged),
    scaling=Scaling("RGB", (123.68, 116.779, 103.939), (1.0, 1.0, 1.0)),
)


@BACKBONES.register
@dataclass(frozen=True)
class VGG16:
    """VGG16's thirteen convolutions."""

    weight_sets: ClassVar = (TORCH, GLUON, CAFFE_TENSORFLOW, CAFFE_ONNX, FROSSARD)
    default_weights: ClassVar = TORCH.source

    def __call__(self, images: Layer) -> Layer:
        layer = images
        for stage, (convolutions, channels) in enumerate(STAGES, start=1):
            if stage > 1:
                layer = layer.max_pool(2, 2, f"pool{stage - 1}")
            for index in range(1, convolutions + 1):
                layer = layer.conv(3, channels, f"conv{stage}_{index}")
        return layer
