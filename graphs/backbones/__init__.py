"""The built-in networks, from the picture to the last map of features, each with its weight sets."""

from graphs.backbones.dinov2 import DINOv2
from graphs.backbones.googlenet import GoogLeNet
from graphs.backbones.resnet import ResNet18, ResNet50
from graphs.backbones.siglip import SigLIP2
from graphs.backbones.vgg import VGG16

__all__ = ["VGG16", "DINOv2", "GoogLeNet", "ResNet18", "ResNet50", "SigLIP2"]
