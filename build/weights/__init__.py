"""Pretrained weights from a file, an earlier run or the model hub, under this project's layer names."""

from build.weights.pretrained import Pretrained
from build.weights.sources import load_pretrained

__all__ = ["Pretrained", "load_pretrained"]
