"""GoogLeNet (Szegedy et al., 2014) as BVLC trained it, with LRN."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from graphs.network import Layer
from graphs.registry import BACKBONES
from graphs.weight_sets import OWN_NAMES, Scaling, WeightSet, channels_last, layer_renames


class InceptionWidths(NamedTuple):
    direct: int
    reduce3: int
    out3: int
    reduce5: int
    out5: int
    pooled: int


BLOCKS = {
    "3a": InceptionWidths(64, 96, 128, 16, 32, 32),
    "3b": InceptionWidths(128, 128, 192, 32, 96, 64),
    "4a": InceptionWidths(192, 96, 208, 16, 48, 64),
    "4b": InceptionWidths(160, 112, 224, 24, 64, 64),
    "4c": InceptionWidths(128, 128, 256, 24, 64, 64),
    "4d": InceptionWidths(112, 144, 288, 32, 64, 64),
    "4e": InceptionWidths(256, 160, 320, 32, 128, 128),
    "5a": InceptionWidths(256, 160, 320, 32, 128, 128),
    "5b": InceptionWidths(384, 192, 384, 48, 128, 128),
}
POOL_AFTER = {"3b": "pool3_3x3_s2", "4e": "pool4_3x3_s2"}
_AUXILIARY_AFTER = {"4a": "auxiliary1", "4d": "auxiliary2"}
_AUXILIARY_LOSS_WEIGHT = 0.3

BVLC_PIXELS = Scaling("BGR", (104.0, 117.0, 123.0), (1.0, 1.0, 1.0))
ONNX_ZOO = WeightSet(
    network="BVLC's GoogLeNet",
    source="hf://onnxmodelzoo/googlenet-12/googlenet-12.onnx"
    "#sha256=c99c507058eaf41de8723408fdda7db8325cb57f0a89f2ee07a716d6e963e14e",
    licence="BVLC's, for unrestricted use",
    marker=r".+/.+_w_0",
    renames=[
        *layer_renames(r"(loss\d/fc)", r"\1", ("_w_0", "_b_0"), channels_last(128, 4)),
        *layer_renames(r"(loss\d/classifier)", r"\1", ("_w_0", "_b_0"), channels_last()),
        *layer_renames("(.+)", r"\1", ("_w_0", "_b_0")),
    ],
    scaling=BVLC_PIXELS,
    recipes={"default": {"MODEL": {"frozen_before": "inception_3a"}}},
    instead="resnet18",
)
CAFFE_TENSORFLOW = WeightSet(
    network=ONNX_ZOO.network, marker="conv1_7x7_s2/weights", renames=OWN_NAMES, scaling=BVLC_PIXELS
)


@BACKBONES.register
@dataclass(frozen=True)
class GoogLeNet:
    """BVLC's GoogLeNet."""

    auxiliary_heads: bool = False

    weight_sets: ClassVar = (ONNX_ZOO, CAFFE_TENSORFLOW)
    default_weights: ClassVar = ONNX_ZOO.source

    def __call__(self, images: Layer) -> Layer:
        layer = (
            images.conv(7, 64, "conv1_7x7_s2", stride=2)
            .max_pool(3, 2, "pool1_3x3_s2")
            .lrn("pool1_norm1")
            .conv(1, 64, "conv2_3x3_reduce")
            .conv(3, 192, "conv2_3x3")
            .lrn("conv2_norm2")
            .max_pool(3, 2, "pool2_3x3_s2")
        )
        for block, widths in BLOCKS.items():
            layer = _inception(layer, f"inception_{block}", widths)
            if block in _AUXILIARY_AFTER and self.auxiliary_heads and layer.net.training:
                _add_auxiliary_head(layer, _AUXILIARY_AFTER[block])
            if block in POOL_AFTER:
                layer = layer.max_pool(3, 2, POOL_AFTER[block])
        return layer


def _inception(source: Layer, name: str, widths: InceptionWidths) -> Layer:
    pointwise = {
        f"{name}_1x1": widths.direct,
        f"{name}_3x3_reduce": widths.reduce3,
        f"{name}_5x5_reduce": widths.reduce5,
    }
    direct, narrow3, narrow5 = source.pointwise_convs(pointwise, scope=f"{name}_pointwise")
    return source.net.concat(
        direct,
        narrow3.conv(3, widths.out3, f"{name}_3x3"),
        narrow5.conv(5, widths.out5, f"{name}_5x5"),
        source.max_pool(3, 1, f"{name}_pool", padding=1).conv(1, widths.pooled, f"{name}_pool_proj"),
        name=f"{name}_output",
    )


def _add_auxiliary_head(source: Layer, name: str) -> None:
    # New layers, since most published weights leave these heads out.
    logits = (
        source.avg_pool(5, 3, f"{name}_pool")
        .conv(1, 128, f"{name}_conv", start="random")
        .fc(1024, f"{name}_fc", start="random")
        .layer_norm(f"{name}_norm")
        .dropout(0.7, f"{name}_dropout")
        .fc(source.net.classes, f"{name}_logits", relu=False, start="zero")
    )
    source.net.auxiliary_logits.append((logits, _AUXILIARY_LOSS_WEIGHT))
