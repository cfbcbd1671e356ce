"""Each ONNX operator in terms of PyTorch's. An entry reads a node once, and gives a function of its inputs."""

import functools
from collections.abc import Callable

import torch
from torch.nn import functional

from DeepCrazyhouse.nets.onnx_nodes import OnnxNode

Layer = Callable[..., torch.Tensor]


def _convolution(n: OnnxNode) -> Layer:
    axes = len(n.shapes[1]) - 2
    convolve = functional.conv2d if axes == 2 else functional.conv1d
    window = n.get("strides", 1), n.padding(axes), n.get("dilations", 1), n.get("group")
    return lambda x, weight, bias=None: convolve(x, weight, bias, *window)


def _pooling(n: OnnxNode) -> Layer:
    kernel, ceiling = n.get("kernel_shape"), bool(n.get("ceil_mode"))
    window, flat = (kernel, n.get("strides", 1), n.padding(len(kernel))), len(kernel) == 1
    if n.kind == "MaxPool":
        largest = functional.max_pool1d if flat else functional.max_pool2d
        return lambda x: largest(x, *window, ceil_mode=ceiling)
    mean, with_edges = functional.avg_pool1d if flat else functional.avg_pool2d, bool(n.get("count_include_pad"))
    return lambda x: mean(x, *window, ceiling, with_edges)


def _reduction(reduce: Layer, n: OnnxNode) -> Layer:
    axes = tuple(range(2, len(n.shapes[0]))) if n.kind.startswith("Global") else n.axes()
    keep = bool(n.get("keepdims", 1))
    return lambda x, *_: reduce(x, axes, keep)


def _reshape(n: OnnxNode) -> Layer:
    shape = n.stored[1].tolist()
    return lambda x, _: x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])


def _slice(n: OnnxNode) -> Layer:
    axis, begin, end = n.bounds()
    return lambda x, *_: x.narrow(axis, begin, end - begin)


def _resize(n: OnnxNode) -> Layer:
    factor = int(n.stored[2][-1])
    return lambda x, *_: functional.interpolate(x, scale_factor=factor)


def _with_attributes(function: Layer, *keys: str) -> Callable[[OnnxNode], Layer]:
    def make(n: OnnxNode) -> Layer:
        values = [n.get(key) for key in keys]
        return lambda *inputs: function(*inputs, *values)

    return make


OPERATORS: dict[str, Callable[[OnnxNode], Layer]] = {
    **dict.fromkeys(["AveragePool", "MaxPool"], _pooling),
    **dict.fromkeys(["GlobalAveragePool", "ReduceMean"], functools.partial(_reduction, torch.mean)),
    **dict.fromkeys(["GlobalMaxPool", "ReduceMax"], functools.partial(_reduction, torch.amax)),
    "Add": _with_attributes(torch.add),
    "Concat": _with_attributes(lambda *given: torch.cat(given[:-1], given[-1]), "axis"),
    "Conv": _convolution,
    "Div": _with_attributes(torch.div),
    "Elu": _with_attributes(functional.elu, "alpha"),
    "Flatten": _with_attributes(lambda x: x.reshape(len(x), -1)),
    "Gemm": _with_attributes(functional.linear),
    "HardSigmoid": _with_attributes(lambda x, alpha, beta: (x * alpha + beta).clamp(0, 1), "alpha", "beta"),
    "Identity": _with_attributes(lambda x: x),
    "LeakyRelu": _with_attributes(functional.leaky_relu, "alpha"),
    "LogSoftmax": _with_attributes(torch.log_softmax, "axis"),
    "MatMul": _with_attributes(torch.matmul),
    "Max": _with_attributes(torch.maximum),
    "Min": _with_attributes(torch.minimum),
    "Mul": _with_attributes(torch.mul),
    "Neg": _with_attributes(torch.neg),
    "PickColumns": _with_attributes(lambda x, places: x.index_select(1, places)),
    "ReduceSum": functools.partial(_reduction, torch.sum),
    "Relu": _with_attributes(torch.relu),
    "Reshape": _reshape,
    "Resize": _resize,
    "Sigmoid": _with_attributes(torch.sigmoid),
    "Slice": _slice,
    "Softmax": _with_attributes(torch.softmax, "axis"),
    "Softplus": _with_attributes(functional.softplus),
    "Softsign": _with_attributes(functional.softsign),
    "Sub": _with_attributes(torch.sub),
    "Tanh": _with_attributes(torch.tanh),
    "Transpose": _with_attributes(torch.permute, "perm"),
}
