"""The built-in networks, from the picture to the last map of features."""

from graphs.backbones.googlenet import GoogLeNet
from graphs.backbones.vgg import VGG16

__all__ = ["VGG16", "GoogLeNet"]
