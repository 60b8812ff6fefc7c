"""The steps of `serve.export`."""
