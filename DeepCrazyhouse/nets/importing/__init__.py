"""Making our own kind of model of another tool's ONNX file."""
