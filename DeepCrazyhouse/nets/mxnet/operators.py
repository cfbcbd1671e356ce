"""Expresses each MXNet operator by ONNX's operators.

`OPERATORS` maps the name of an MXNet operator to a function that adds the equivalent nodes to an ONNX graph and returns
their output. Such a function raises ValueError for an attribute that it cannot express.
"""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from DeepCrazyhouse.nets.builder import OMITTED, GraphBuilder, Tensor
from DeepCrazyhouse.nets.composites import gelu, layer_norm

T = TypeVar("T")

_END_OF_AXIS = 2**31 - 1  # ONNX cuts a slice's end down to the size of the axis.


@dataclass
class MXNetLayer:
    """One MXNet node that is being converted, with the graph to which its ONNX nodes are added."""

    builder: GraphBuilder
    name: str
    inputs: list[Tensor]  # already converted
    attributes: Mapping[str, str]
    output_index: int  # the output that is wanted, for a node that has several

    def attribute(self, name: str, default: Any = None) -> Any:
        """Return an attribute as a Python value. MXNet stores them all as text, such as "(3, 3)", "true" or "relu"."""
        text = self.attributes.get(name, "None")
        if text in ("true", "false"):
            return text == "true"
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            return text
        return default if value is None else value

    def require(self, name: str, *supported: Any, default: Any = None) -> None:
        """Raise ValueError unless an attribute has one of the supported values."""
        value = self.attribute(name, default)
        if value not in supported:
            raise ValueError(f"{name}={value}")

    def translate(self, name: str, translations: Mapping[str, T], default: str | None = None) -> T:
        """Look up an attribute's value in a table. Raises ValueError if the table lacks it."""
        self.require(name, *translations, default=default)
        return translations[self.attribute(name, default)]

    def input_shape(self) -> tuple[int, ...]:
        """Return the shape of the first input, with the batch axis."""
        return self.builder.shape_of(self.inputs[0])

    def op(self, op_type: str, *inputs: Tensor, suffix: str = "", **attributes: Any) -> Tensor:
        """Add an ONNX node, by default on the layer's own inputs. Every node but the last needs a `suffix`."""
        return self.builder.op(op_type, self.name + suffix, *(inputs or self.inputs), **attributes)

    def constant(self, role: str, values: Any) -> Tensor:
        return self.builder.array(f"{self.name}.{role}", values)


# Layers with weights, and pooling


def _window(layer: MXNetLayer) -> dict[str, Any]:
    """Return the attributes that convolutions and pooling share."""
    kernel = list(layer.attribute("kernel"))
    strides = list(layer.attribute("stride") or [1] * len(kernel))
    pads = list(layer.attribute("pad") or [0] * len(kernel))
    layer.require("layout", None, "NCHW", "NCW")
    return {"kernel_shape": kernel, "strides": strides, "pads": pads + pads}  # ONNX lists both ends of each axis.


def _convolution(layer: MXNetLayer) -> Tensor:
    dilations = list(layer.attribute("dilate") or [1] * len(layer.attribute("kernel")))
    return layer.op("Conv", **_window(layer), dilations=dilations, group=layer.attribute("num_group", 1))


def _fully_connected(layer: MXNetLayer) -> Tensor:
    x, *parameters = layer.inputs
    if len(layer.input_shape()) > 2:
        layer.require("flatten", True, default=True)
        x = layer.op("Flatten", x, suffix=".flat")
    return layer.op("Gemm", x, *parameters, transB=1)


def _batch_norm(layer: MXNetLayer) -> Tensor:
    layer.require("axis", 1, default=1)
    x, scale, *bias_and_statistics = layer.inputs
    if layer.attribute("fix_gamma", True):  # MXNet then ignores the stored scale.
        scale = layer.constant("scale", np.ones_like(layer.builder.values_of(scale)))
    epsilon = float(layer.attribute("eps", 1e-3))
    momentum = float(layer.attribute("momentum", 0.9))
    return layer.op("BatchNormalization", x, scale, *bias_and_statistics, epsilon=epsilon, momentum=momentum)


def _layer_norm(layer: MXNetLayer) -> Tensor:
    x, scale, bias = layer.inputs
    axis_count = len(layer.input_shape())
    layer.require("axis", -1, axis_count - 1, default=-1)
    epsilon = float(layer.attribute("eps", 1e-5))
    return layer_norm(layer.builder, layer.name, x, scale, bias, axes=[axis_count - 1], epsilon=epsilon)


def _pooling(layer: MXNetLayer) -> Tensor:
    op_type = layer.translate("pool_type", {"avg": "AveragePool", "max": "MaxPool"}, default="max")
    if layer.attribute("global_pool") or _covers_whole_board(layer):
        return layer.op(f"Global{op_type}")
    attributes = _window(layer)
    if op_type == "AveragePool":
        attributes["count_include_pad"] = int(layer.attribute("count_include_pad", True))
    attributes["ceil_mode"] = layer.translate("pooling_convention", {"valid": 0, "full": 1}, default="valid")
    return layer.op(op_type, **attributes)


def _covers_whole_board(layer: MXNetLayer) -> bool:
    is_padded = any(layer.attribute("pad", ()))
    return tuple(layer.attribute("kernel")) == layer.input_shape()[2:] and not is_padded


def _dropout(layer: MXNetLayer) -> Tensor:
    rate = layer.constant("rate", float(layer.attribute("p", 0.5)))
    return layer.op("Dropout", layer.inputs[0], rate)


# Activations and arithmetic


def _leaky_activation(layer: MXNetLayer) -> Tensor:
    if layer.attribute("act_type") == "gelu":
        return gelu(layer.builder, layer.name, layer.inputs[0])
    op_type = layer.translate("act_type", LEAKY_ACTIVATIONS, default="leaky")
    return layer.op(op_type, alpha=float(layer.attribute("slope", 0.25)))


def _hard_sigmoid(layer: MXNetLayer) -> Tensor:
    alpha = float(layer.attribute("alpha", 0.2))
    beta = float(layer.attribute("beta", 0.5))
    return layer.op("HardSigmoid", alpha=alpha, beta=beta)


def _softmax(op_type: str, layer: MXNetLayer) -> Tensor:
    layer.require("temperature", 1, default=1)
    return layer.op(op_type, axis=layer.attribute("axis", -1))


def _clip(layer: MXNetLayer) -> Tensor:
    low = float(layer.attribute("a_min"))
    high = float(layer.attribute("a_max"))
    return layer.builder.clip(layer.name, layer.inputs[0], low=low, high=high)


def _with_scalar(op_type: str, layer: MXNetLayer, *, scalar_first: bool = False) -> Tensor:
    x = layer.inputs[0]
    scalar = layer.constant("scalar", [float(layer.attribute("scalar"))])
    if scalar_first:
        return layer.op(op_type, scalar, x)
    return layer.op(op_type, x, scalar)


def _reduction(op_type: str, layer: MXNetLayer) -> Tensor:
    layer.require("exclude", False, default=False)
    axes = np.atleast_1d(layer.attribute("axis")).tolist()
    keepdims = int(layer.attribute("keepdims", False))
    if op_type == "ReduceSum":  # In our opset, only this reduction takes its axes as an input.
        return layer.op(op_type, layer.inputs[0], layer.constant("axes", axes), keepdims=keepdims)
    return layer.op(op_type, axes=axes, keepdims=keepdims)


def _matrix_product(layer: MXNetLayer, *, transposed_axes: list[int]) -> Tensor:
    left, right = layer.inputs
    if layer.attribute("transpose_a"):
        left = layer.op("Transpose", left, suffix=".a", perm=transposed_axes)
    if layer.attribute("transpose_b"):
        right = layer.op("Transpose", right, suffix=".b", perm=transposed_axes)
    return layer.op("MatMul", left, right)


# Operators that only move values


def _reshape(layer: MXNetLayer) -> Tensor:
    shape = np.atleast_1d(layer.attribute("shape"))
    # MXNet's sizes 0 and -1 mean the same in ONNX, but its codes below -1 have no counterpart.
    if shape.min() < -1 or layer.attribute("reverse"):
        raise ValueError(f"shape={layer.attribute('shape')}")
    return layer.op("Reshape", layer.inputs[0], layer.constant("shape", shape))


def _expand_dims(layer: MXNetLayer) -> Tensor:
    expanded = np.expand_dims(np.empty(layer.input_shape()), layer.attribute("axis"))
    return layer.builder.reshape(layer.name, layer.inputs[0], expanded.shape[1:])


def _squeeze(layer: MXNetLayer) -> Tensor:
    squeezed = np.squeeze(np.empty(layer.input_shape()), layer.attribute("axis"))
    return layer.builder.reshape(layer.name, layer.inputs[0], squeezed.shape[1:])


def _transpose(layer: MXNetLayer) -> Tensor:
    reversed_axes = range(len(layer.input_shape()))[::-1]
    return layer.op("Transpose", perm=list(layer.attribute("axes") or reversed_axes))


def _swap_axes(layer: MXNetLayer) -> Tensor:
    axes = list(range(len(layer.input_shape())))
    first = layer.attribute("dim1", 0)
    second = layer.attribute("dim2", 0)
    axes[first], axes[second] = axes[second], axes[first]
    return layer.op("Transpose", perm=axes)


def _slice_axis(layer: MXNetLayer) -> Tensor:
    bounds = layer.builder.slice_bounds(
        layer.name,
        axis=layer.attribute("axis"),
        begin=layer.attribute("begin"),
        end=layer.attribute("end", _END_OF_AXIS),
    )
    return layer.op("Slice", layer.inputs[0], *bounds)


def _split(layer: MXNetLayer) -> Tensor:
    """Convert one output of a split into equal pieces."""
    axis = layer.attribute("axis", 1)
    shape = list(layer.input_shape())
    piece_size = shape[axis] // layer.attribute("num_outputs")
    begin = layer.output_index * piece_size
    bounds = layer.builder.slice_bounds(layer.name, axis=axis, begin=begin, end=begin + piece_size)
    if not layer.attribute("squeeze_axis"):
        return layer.op("Slice", layer.inputs[0], *bounds)
    piece = layer.op("Slice", layer.inputs[0], *bounds, suffix=".slice")
    del shape[axis]
    return layer.builder.reshape(layer.name, piece, shape[1:])


def _take(layer: MXNetLayer) -> Tensor:
    layer.require("axis", 1, default=0)
    columns = layer.builder.values_of(layer.inputs[1])
    return layer.builder.pick_columns(layer.name, layer.inputs[0], columns)


def _upsampling(layer: MXNetLayer) -> Tensor:
    layer.require("sample_type", "nearest")
    factor = layer.attribute("scale")
    scales = layer.constant("scales", [1.0, 1.0, factor, factor])
    return layer.op(
        "Resize", *layer.inputs, OMITTED, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )


# These operators pass on their first input in a forward pass. They matter only for gradients.
IDENTITY_OPERATORS = ("LinearRegressionOutput", "BlockGrad", "MakeLoss", "_copy", "identity")

# The following tables lead from MXNet's names to ONNX's.
ACTIVATIONS = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "softrelu": "Softplus", "softsign": "Softsign"}
LEAKY_ACTIVATIONS = {"leaky": "LeakyRelu", "elu": "Elu"}
REDUCTIONS = {"mean": "ReduceMean", "max": "ReduceMax", "sum": "ReduceSum"}
_RENAMED_OPERATORS = {  # These have no attributes, and differ from ONNX's only in their names.
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "softsign": "Softsign",
    "negative": "Neg",
    "erf": "Erf",
    "sqrt": "Sqrt",
    **dict.fromkeys(["Flatten", "flatten"], "Flatten"),
    **dict.fromkeys(["elemwise_add", "broadcast_add", "_plus", "_Plus"], "Add"),
    **dict.fromkeys(["elemwise_sub", "broadcast_sub"], "Sub"),
    **dict.fromkeys(["elemwise_mul", "broadcast_mul", "_mul"], "Mul"),
    **dict.fromkeys(["elemwise_div", "broadcast_div"], "Div"),
    **dict.fromkeys(["_maximum", "broadcast_maximum"], "Max"),
    **dict.fromkeys(["_minimum", "broadcast_minimum"], "Min"),
}

OPERATORS: dict[str, Callable[[MXNetLayer], Tensor]] = {
    **{name: partial(MXNetLayer.op, op_type=op_type) for name, op_type in _RENAMED_OPERATORS.items()},
    **{name: partial(_reduction, op_type) for name, op_type in REDUCTIONS.items()},
    **dict.fromkeys(IDENTITY_OPERATORS, lambda layer: layer.inputs[0]),
    **dict.fromkeys(["SoftmaxOutput", "SoftmaxActivation"], lambda layer: layer.op("Softmax", axis=1)),
    "_plus_scalar": partial(_with_scalar, "Add"),
    "_minus_scalar": partial(_with_scalar, "Sub"),
    "_rminus_scalar": partial(_with_scalar, "Sub", scalar_first=True),
    "_mul_scalar": partial(_with_scalar, "Mul"),
    "_div_scalar": partial(_with_scalar, "Div"),
    "_rdiv_scalar": partial(_with_scalar, "Div", scalar_first=True),
    "_maximum_scalar": partial(_with_scalar, "Max"),
    "_minimum_scalar": partial(_with_scalar, "Min"),
    "Activation": lambda layer: layer.op(layer.translate("act_type", ACTIVATIONS)),
    "BatchNorm": _batch_norm,
    "Concat": lambda layer: layer.op("Concat", axis=layer.attribute("dim", 1)),
    "Convolution": _convolution,
    "Dropout": _dropout,
    "FullyConnected": _fully_connected,
    "LayerNorm": _layer_norm,
    "LeakyReLU": _leaky_activation,
    "Pooling": _pooling,
    "Reshape": _reshape,
    "SliceChannel": _split,
    "SwapAxis": _swap_axes,
    "UpSampling": _upsampling,
    "batch_dot": partial(_matrix_product, transposed_axes=[0, 2, 1]),
    "clip": _clip,
    "dot": partial(_matrix_product, transposed_axes=[1, 0]),
    "expand_dims": _expand_dims,
    "hard_sigmoid": _hard_sigmoid,
    "log_softmax": partial(_softmax, "LogSoftmax"),
    "slice_axis": _slice_axis,
    "softmax": partial(_softmax, "Softmax"),
    "squeeze": _squeeze,
    "take": _take,
    "transpose": _transpose,
}
