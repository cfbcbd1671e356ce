"""Model files for play: checked ONNX, and int8."""
