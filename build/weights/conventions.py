"""How each publisher names and orders tensors, and what pixels their weights expect."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from build.weights.pretrained import Array, LazyTensors, Pretrained, Readers
from train.contract.commands import UserError
from train.contract.manifest import PixelScaling

CAFFE_GOOGLENET = PixelScaling("BGR", (104.0, 117.0, 123.0), (1.0, 1.0, 1.0))
CAFFE_VGG = PixelScaling("BGR", (103.939, 116.779, 123.68), (1.0, 1.0, 1.0))
RGB_VGG = PixelScaling("RGB", (123.68, 116.779, 103.939), (1.0, 1.0, 1.0))
TORCH = PixelScaling("RGB", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))

VGG16_CONVOLUTIONS = [
    f"conv{block}_{index + 1}" for block, depth in enumerate((2, 2, 3, 3, 3), 1) for index in range(depth)
]
VGG16_DENSE = ["fc6", "fc7", "fc8"]
TORCH_FEATURES = [f"features.{index}" for index in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)]
TORCH_VGG16 = {
    **dict(zip(TORCH_FEATURES, VGG16_CONVOLUTIONS, strict=True)),
    **dict(zip(("classifier.0", "classifier.3", "classifier.6"), VGG16_DENSE, strict=True)),  # torchvision
    **dict(zip(("pre_logits.fc1", "pre_logits.fc2", "head.fc"), VGG16_DENSE, strict=True)),  # timm
}
GLUON_VGG16 = {
    **{f"vgg0_conv{index}": layer for index, layer in enumerate(VGG16_CONVOLUTIONS)},
    **{f"vgg0_dense{index}": layer for index, layer in enumerate(VGG16_DENSE)},
}

# The channels, height and width that each fully connected layer reads, where that is a feature map.
FLATTENED_INPUTS = {"fc6": (512, 7, 7), "loss1_fc": (128, 4, 4), "loss2_fc": (128, 4, 4)}
FULLY_CONNECTED = re.compile(r"fc\d|loss\d_(fc|classifier)")


@dataclass(frozen=True)
class Convention:
    weights: str  # the ends of the tensors' names
    biases: str
    outputs_first: bool  # OIHW and [out, in], flattened channel by channel
    scaling: PixelScaling | None = None  # None: Caffe's for the network
    layers: dict[str, str] | None = None  # None: Caffe's names

    def layer_and_part(self, name: str) -> tuple[str, str] | None:
        for ending, part in ((self.weights, "weights"), (self.biases, "biases")):
            if name.endswith(ending):
                return name.removesuffix(ending), part
        return None


CONVENTIONS = (
    Convention("/weights", "/biases", outputs_first=False),  # this project and caffe-tensorflow
    Convention("_W", "_b", outputs_first=False, scaling=RGB_VGG),  # Davi Frossard's vgg16_weights.npz
    Convention("_w_0", "_b_0", outputs_first=True),  # the ONNX zoo's Caffe models
    Convention(".weight", ".bias", outputs_first=True, scaling=TORCH, layers=TORCH_VGG16),
    Convention("_weight", "_bias", outputs_first=True, scaling=TORCH, layers=GLUON_VGG16),
)


def translate(stored: Readers, origin: str) -> Pretrained:
    """The tensors of a file under this project's names and in its axis order."""
    convention = max(CONVENTIONS, key=lambda c: sum(name.endswith(c.weights) for name in stored))
    readers: Readers = {}
    for name, read in stored.items():
        if not (parsed := convention.layer_and_part(name)):
            continue
        foreign, part = parsed
        layer = convention.layers.get(foreign) if convention.layers else foreign.replace("/", "_")
        if layer is None:
            raise _unknown_network(origin, f"it has {name}")
        reorder = convention.outputs_first and part == "weights"
        readers[f"{layer}/{part}"] = partial(_inputs_first, layer, read) if reorder else read
    if not any(name.endswith("/weights") for name in readers):
        raise _unknown_network(origin, f"it has {', '.join(list(stored)[:3]) or 'no tensors'}")
    scaling = convention.scaling or (CAFFE_VGG if "conv1_1/weights" in readers else CAFFE_GOOGLENET)
    return Pretrained(LazyTensors(readers, origin), scaling, origin)


def _unknown_network(origin: str, evidence: str) -> UserError:
    return UserError(
        f"{origin} is not BVLC's GoogLeNet or a VGG16 without batch normalisation: {evidence}; "
        "for other weights, name the tensors <layer>/weights and <layer>/biases"
    )


def _inputs_first(layer: str, read: Callable[[], Array]) -> Array:
    weights = read()
    if not FULLY_CONNECTED.fullmatch(layer):
        return weights.transpose(2, 3, 1, 0) if weights.ndim == 4 else weights.T
    # Old Caffe stores a matrix as [1, 1, out, in], and timm as a convolution.
    outputs = weights.shape[2] if weights.shape[:2] == (1, 1) else weights.shape[0]
    feature_map = FLATTENED_INPUTS.get(layer, (-1, 1, 1))
    return weights.reshape(outputs, *feature_map).transpose(2, 3, 1, 0).reshape(-1, outputs)
