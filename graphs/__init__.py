"""Emits `tf.compat.v1` ops. Nothing here opens a file or a session."""
