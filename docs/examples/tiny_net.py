"""A network of one's own: three convolutions, learnt from scratch."""

from dataclasses import dataclass

from graphs.network import Layer
from graphs.registry import BACKBONES


@BACKBONES.register
@dataclass(frozen=True)
class TinyNet:
    """Each stage halves the picture and doubles the channels."""

    width: int = 16  # fields become settings: -o MODEL.backbone.width=32
    stages: int = 3

    def __call__(self, images: Layer) -> Layer:
        layer = images
        for stage in range(1, self.stages + 1):
            layer = layer.conv(3, self.width * 2 ** (stage - 1), f"conv{stage}")
            layer = layer.max_pool(2, 2, f"pool{stage}")
        return layer
