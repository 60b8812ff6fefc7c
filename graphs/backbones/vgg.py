"""VGG16 (Simonyan and Zisserman, 2014), up to `conv5_3`."""

from dataclasses import dataclass
from typing import ClassVar

from graphs.network import Layer
from graphs.registry import BACKBONES

STAGES = [(2, 64), (2, 128), (3, 256), (3, 512), (3, 512)]  # convolutions, channels


@BACKBONES.register
@dataclass(frozen=True)
class VGG16:
    """VGG16's thirteen convolutions."""

    default_weights: ClassVar[str] = (
        "hf://timm/vgg16.tv_in1k/model.safetensors"
        "#sha256=57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8"
    )

    def __call__(self, images: Layer) -> Layer:
        layer = images
        for stage, (convolutions, channels) in enumerate(STAGES, start=1):
            if stage > 1:
                layer = layer.max_pool(2, 2, f"pool{stage - 1}")
            for index in range(1, convolutions + 1):
                layer = layer.conv(3, channels, f"conv{stage}_{index}")
        return layer
