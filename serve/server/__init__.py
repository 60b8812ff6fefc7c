"""The server behind `serve.run`."""
