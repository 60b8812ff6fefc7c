"""An export as one file for another runtime: ONNX or LiteRT."""
