"""Pictures as `data:` addresses, so that the page carries them itself."""

import base64
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from train.report.exhibits import Pixels

_THUMBNAIL_SIZE = (256, 256)
_OVERLAY_SIZE = (48, 48)  # the browser smooths the rest of the way
# RGBA at even steps of activation: what counted for nothing is dimmed, and what counted most glows.
_HEAT = np.array(
    [(8, 8, 48, 150), (70, 20, 120, 105), (225, 60, 70, 95), (255, 150, 20, 115), (255, 240, 80, 135)]
)


def thumbnail(pixels: Pixels) -> str:
    image = Image.fromarray(pixels)
    image.thumbnail(_THUMBNAIL_SIZE)
    return _data_address(image, "jpeg")


def heat_overlay(activation_map: NDArray[np.float32]) -> str:
    """A translucent layer to stretch over the picture."""
    coarse = Image.fromarray(np.nan_to_num(activation_map).astype(np.float32))
    smooth = np.asarray(coarse.resize(_OVERLAY_SIZE, Image.Resampling.BICUBIC))
    channels = [np.interp(smooth, np.linspace(0, 1, len(_HEAT)), channel) for channel in _HEAT.T]
    return _data_address(Image.fromarray(np.dstack(channels).astype(np.uint8)), "png")


def _data_address(image: Image.Image, kind: str) -> str:
    encoded = io.BytesIO()
    image.save(encoded, kind)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
