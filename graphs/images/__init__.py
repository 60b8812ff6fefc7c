"""The one definition of image decoding, for training, evaluation and the export, in stock TensorFlow ops."""

from graphs.images.decoding import box_touches_image, decode_picture
from graphs.images.failures import MAX_PIXELS, failure_reason
from graphs.images.formats import ImageFormat, image_format
from graphs.images.resizing import resize_pictures

__all__ = [
    "MAX_PIXELS",
    "ImageFormat",
    "box_touches_image",
    "decode_picture",
    "failure_reason",
    "image_format",
    "resize_pictures",
]
