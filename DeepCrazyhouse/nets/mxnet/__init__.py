"""MXNet's model files and Gluon blocks.

MXNet stores a model as a pair of files, which `pair` reads and writes. `to_onnx` converts such a pair to an ONNX model,
with one entry of `operators` for each node, and `from_onnx` converts the other way. None of these needs MXNet.
`library` loads MXNet itself, and `gluon_blocks` runs a pair in it.
"""
