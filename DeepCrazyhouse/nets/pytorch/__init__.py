"""Running ONNX graphs in PyTorch. Call `devices.import_torch` first, for its message."""
