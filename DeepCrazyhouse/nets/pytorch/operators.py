"""Expresses each ONNX operator by PyTorch's functions.

`OPERATORS` maps the name of an operator to a factory. The factory reads a node's attributes and constants once, and
returns a function of the node's inputs. That function ignores the inputs that the factory has already read, since
reading a tensor's value would make the host wait for the device.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from DeepCrazyhouse.nets.onnx_nodes import PICK_COLUMNS, OnnxNode

TorchFunction = Callable[..., Any]


def _convolution(node: OnnxNode) -> TorchFunction:
    spatial_axes = len(node.input_shapes[1]) - 2
    convolve = functional.conv2d if spatial_axes == 2 else functional.conv1d
    stride = node.attribute("strides", 1)
    padding = node.padding(spatial_axes)
    dilation = node.attribute("dilations", 1)
    groups = node.attribute("group")
    return lambda x, weight, bias=None: convolve(x, weight, bias, stride, padding, dilation, groups)


def _pooling(node: OnnxNode) -> TorchFunction:
    kernel = node.attribute("kernel_shape")
    stride = node.attribute("strides", 1)
    padding = node.padding(len(kernel))
    ceil_mode = bool(node.attribute("ceil_mode"))
    if node.op_type == "MaxPool":
        max_pool = functional.max_pool1d if len(kernel) == 1 else functional.max_pool2d
        return lambda x: max_pool(x, kernel, stride, padding, ceil_mode=ceil_mode)
    average_pool = functional.avg_pool1d if len(kernel) == 1 else functional.avg_pool2d
    count_include_pad = bool(node.attribute("count_include_pad"))
    return lambda x: average_pool(x, kernel, stride, padding, ceil_mode, count_include_pad)


def _reduction(reduce: TorchFunction, node: OnnxNode) -> TorchFunction:
    spatial_axes = tuple(range(2, len(node.input_shapes[0])))
    axes = spatial_axes if node.op_type.startswith("Global") else node.reduced_axes()
    keepdim = bool(node.attribute("keepdims", 1))
    return lambda x, *_constants: reduce(x, axes, keepdim)


def _reshape(node: OnnxNode) -> TorchFunction:
    shape = node.stored_inputs[1].tolist()  # In ONNX, a 0 keeps the size that the axis had.
    return lambda x, _shape: x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])


def _slice(node: OnnxNode) -> TorchFunction:
    axis, begin, end = node.slice_bounds()
    return lambda x, *_constants: x.narrow(axis, begin, end - begin)


def _resize(node: OnnxNode) -> TorchFunction:
    factor = node.resize_factor()
    return lambda x, *_constants: functional.interpolate(x, scale_factor=factor)


def _concat(node: OnnxNode) -> TorchFunction:
    axis = node.attribute("axis")
    return lambda *inputs: torch.cat(inputs, axis)


def _hard_sigmoid(node: OnnxNode) -> TorchFunction:
    alpha = node.attribute("alpha")
    beta = node.attribute("beta")
    return lambda x: (x * alpha + beta).clamp(0, 1)


def _call(function: TorchFunction, *attribute_names: str) -> Callable[[OnnxNode], TorchFunction]:
    """Return the factory for a function that takes the node's inputs, followed by the values of these attributes."""

    def factory(node: OnnxNode) -> TorchFunction:
        attributes = [node.attribute(name) for name in attribute_names]
        return lambda *inputs: function(*inputs, *attributes)

    return factory


OPERATORS: dict[str, Callable[[OnnxNode], TorchFunction]] = {
    "Add": _call(torch.add),
    "AveragePool": _pooling,
    "Concat": _concat,
    "Conv": _convolution,
    "Div": _call(torch.div),
    "Elu": _call(functional.elu, "alpha"),
    "Erf": _call(torch.erf),
    "Flatten": _call(lambda x: x.reshape(len(x), -1)),
    "Gemm": _call(functional.linear),
    "GlobalAveragePool": partial(_reduction, torch.mean),
    "GlobalMaxPool": partial(_reduction, torch.amax),
    "HardSigmoid": _hard_sigmoid,
    "Identity": _call(lambda x: x),
    "LeakyRelu": _call(functional.leaky_relu, "alpha"),
    "LogSoftmax": _call(torch.log_softmax, "axis"),
    "MatMul": _call(torch.matmul),
    "Max": _call(torch.maximum),
    "MaxPool": _pooling,
    "Min": _call(torch.minimum),
    "Mul": _call(torch.mul),
    "Neg": _call(torch.neg),
    PICK_COLUMNS: _call(lambda x, columns: x.index_select(1, columns)),
    "ReduceMax": partial(_reduction, torch.amax),
    "ReduceMean": partial(_reduction, torch.mean),
    "ReduceSum": partial(_reduction, torch.sum),
    "Relu": _call(torch.relu),
    "Reshape": _reshape,
    "Resize": _resize,
    "Sigmoid": _call(torch.sigmoid),
    "Slice": _slice,
    "Softmax": _call(torch.softmax, "axis"),
    "Softplus": _call(functional.softplus),
    "Softsign": _call(functional.softsign),
    "Sqrt": _call(torch.sqrt),
    "Sub": _call(torch.sub),
    "Tanh": _call(torch.tanh),
    "Transpose": _call(torch.permute, "perm"),
}
