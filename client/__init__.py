"""Queries a TensorFlow Serving endpoint, without importing TensorFlow."""
