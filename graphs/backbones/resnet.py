"""ResNet (He et al., 2015) as timm builds it, with the stride in each block's 3x3 convolution."""

from dataclasses import dataclass, replace
from typing import ClassVar

from graphs import kernels
from graphs.lazy import tf
from graphs.network import Layer
from graphs.registry import BACKBONES
from graphs.weight_sets import IMAGENET, Array, Rename, WeightSet, inputs_first, layer_renames, norm_renames

_BLOCK = r"(layer\d)\.(\d+)\."


def _per_deviation(tensor: Array, variance: Array) -> Array:
    """The deviation goes into the kernel. Apart, it would magnify a step 200-fold in a dead channel."""
    return inputs_first(tensor) / (variance + 1e-5) ** 0.5


def _renames(conv: str, norm: str, norm_name: str, layer: str) -> list[Rename]:
    """For the patterns of a convolution and its batch norm, whose name cites the groups of either."""
    variance = (f"{norm_name}.running_var",)
    return [
        Rename(rf"{conv}\.weight", f"{layer}/weights", _per_deviation, variance),
        Rename(rf"{norm}\.running_mean", f"{layer}/mean", _per_deviation, variance),
        Rename(rf"{norm}\.(running_var|num_batches_tracked)", None),
        *norm_renames(norm, layer),
    ]


TIMM_18 = WeightSet(
    network="a ResNet with timm's or torchvision's names",
    source="hf://timm/resnet18.a1_in1k/model.safetensors"
    "#sha256=80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    licence="Apache-2.0",
    marker=r"(bn1|layer\d)\..+",
    renames=[
        *_renames("conv1", "bn1", "bn1", "conv1"),
        *_renames(rf"{_BLOCK}conv(\d)", rf"{_BLOCK}bn(\d)", r"\1.\2.bn\3", r"\1_\2_conv\3"),
        *_renames(f"{_BLOCK}downsample.0", f"{_BLOCK}downsample.1", r"\1.\2.downsample.1", r"\1_\2_shortcut"),
        *layer_renames("fc", "fc"),
    ],
    scaling=IMAGENET,
    spare="fc",
    recipes={
        "default": {
            "MODEL": {"frozen_before": "layer2"},
            "OPTIMIZER": {"relative_gain": 4, "new_learning_rate": 0.003},
        },
        "best": {"OPTIMIZER": {"relative_gain": 2.5}},
    },
)
TIMM_50 = replace(
    TIMM_18,
    source="hf://timm/resnet50.a1_in1k/model.safetensors"
    "#sha256=773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
)


@dataclass(frozen=True)
class ResNet:
    depths: ClassVar[tuple[int, ...]]  # the blocks in each stage
    branch: ClassVar[tuple[tuple[int, int], ...]]  # each convolution's window, and its multiple of the width

    def __call__(self, images: Layer) -> Layer:
        layer = _pool(_normed_conv(images, 7, 64, "conv1", stride=2), "pool1")
        for stage, depth in enumerate(self.depths):
            for block in range(depth):
                stride = 2 if stage and not block else 1
                layer = self._block(layer, f"layer{stage + 1}_{block}", 64 * 2**stage, stride)
        return layer

    def _block(self, source: Layer, name: str, width: int, stride: int) -> Layer:
        layer, strided = source, [window for window, _ in self.branch].index(3)
        for index, (window, multiple) in enumerate(self.branch):
            last, step = index == len(self.branch) - 1, stride if index == strided else 1
            conv = f"{name}_conv{index + 1}"
            layer = _normed_conv(
                layer, window, width * multiple, conv, stride=step, relu=not last, silent=last
            )
        if stride > 1 or layer.shape != source.shape:
            source = _normed_conv(source, 1, layer.shape[-1], f"{name}_shortcut", stride=stride, relu=False)
        with tf.name_scope(name):
            return layer.net.add(name, "add", tf.nn.relu(layer.output + source.output))


@BACKBONES.register
@dataclass(frozen=True)
class ResNet18(ResNet):
    """ResNet-18: small and quick to serve."""

    depths = (2, 2, 2, 2)
    branch = ((3, 1), (3, 1))
    weight_sets: ClassVar = (TIMM_18,)
    default_weights: ClassVar = TIMM_18.source


@BACKBONES.register
@dataclass(frozen=True)
class ResNet50(ResNet):
    """ResNet-50."""

    depths = (3, 4, 6, 3)
    branch = ((1, 1), (3, 1), (1, 4))
    weight_sets: ClassVar = (TIMM_50,)
    default_weights: ClassVar = TIMM_50.source


def _normed_conv(
    source: Layer,
    window: int,
    channels: int,
    name: str,
    *,
    stride: int,
    relu: bool = True,
    silent: bool = False,
) -> Layer:
    """A convolution with its batch norm folded in.

    The statistics are fixed: live ones would see padding rows, and depend on the number of towers. A network
    from scratch then stays in range only if each branch ends in a layer that starts `silent`.
    """
    net, dtype = source.net, source.output.dtype
    weights = net.parameter(f"{name}/weights", [window, window, source.shape[-1], channels], "kernel")
    factor = net.parameter(f"{name}/scale", [channels], "scale", fill=0 if silent else 1)
    biases = net.parameter(f"{name}/biases", [channels], "bias")
    mean = net.parameter(f"{name}/mean", [channels], "statistic")
    with tf.name_scope(name):
        product = kernels.convolve(source.output, tf.cast(weights * factor, dtype), stride)
        return net.add(name, "conv", kernels.activate(product, tf.cast(biases - mean * factor, dtype), relu))


def _pool(source: Layer, name: str) -> Layer:
    """PyTorch pads both sides and rounds down. After a ReLU, zeros pad as well as the lowest value would."""
    with tf.name_scope(name):
        padded = tf.pad(source.output, [[0, 0], [1, 1], [1, 1], [0, 0]])
        return source.net.add(name, "max_pool", tf.nn.max_pool(padded, 3, 2, "VALID"))
