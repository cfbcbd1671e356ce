"""Runs ONNX graphs in PyTorch, for training and for play on a GPU.

`graph` turns a model into a PyTorch function, with one entry of `operators` for each node. `cuda_graphs` replays such a
function with a single launch, and `transfers` copies its inputs and outputs while the GPU computes. `evaluator` puts
these together for the search.

Call `devices.import_torch` before importing these modules, so that a missing PyTorch gives a plain message.
"""
