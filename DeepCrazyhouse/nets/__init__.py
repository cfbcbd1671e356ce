"""Architectures, each written once as an ONNX graph that back ends train and runtimes play."""
