"""Queries a TensorFlow Serving endpoint, without importing TensorFlow."""

from client.classifier import Classifier
from client.connection import Connection, ServerError, Tls
from client.files import find_images
from client.results import Explanation, Prediction, Result

__all__ = [
    "Classifier",
    "Connection",
    "Explanation",
    "Prediction",
    "Result",
    "ServerError",
    "Tls",
    "find_images",
]
