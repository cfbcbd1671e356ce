"""Each MXNet operator in terms of ONNX's."""

import ast
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor


@dataclass
class Layer:
    """One MXNet node on its way into the graph `g`. A method raises ValueError for what it cannot express."""

    g: GraphBuilder
    name: str
    inputs: list[Tensor]
    attributes: Mapping[str, str]
    output: int  # which of its outputs is wanted

    def get(self, key: str, default: Any = None) -> Any:
        text = self.attributes.get(key, "None")
        try:
            value = ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
        except (ValueError, SyntaxError):
            return text
        return default if value is None else value

    def op(self, kind: str, *inputs: Tensor, part: str = "", **attributes: Any) -> Tensor:
        first, *others = inputs or self.inputs
        return self.g.op(kind, self.name + part, first, *(x.name for x in others), **attributes)

    def constant(self, part: str, values: Any) -> Tensor:
        return Tensor(self.g.array(f"{self.name}.{part}", np.asarray(values)), 0)

    def stored(self, i: int) -> Array:
        return self.g.stored(self.inputs[i].name)

    def shape(self) -> tuple[int, ...]:
        return self.g.shape(self.inputs[0])

    def choose(self, key: str, choices: Mapping[Any, Any], default: Any = None) -> Any:
        if (value := self.get(key, default)) not in choices:
            raise ValueError(f"{key}={value}")
        return choices[value]


def _window(n: Layer) -> dict[str, Any]:
    kernel = list(n.get("kernel"))
    strides, pads = n.get("stride") or [1] * len(kernel), n.get("pad") or [0] * len(kernel)
    n.choose("layout", dict.fromkeys([None, "NCHW", "NCW"]))
    return {"kernel_shape": kernel, "strides": list(strides), "pads": 2 * list(pads)}


def _convolution(n: Layer) -> Tensor:
    dilations = list(n.get("dilate") or [1] * len(n.get("kernel")))
    return n.op("Conv", **_window(n), dilations=dilations, group=n.get("num_group", 1))


def _fully_connected(n: Layer) -> Tensor:
    x, *weights = n.inputs
    if len(n.shape()) > 2:
        n.choose("flatten", {True: None}, True)
        x = n.op("Flatten", x, part=".flat")
    return n.op("Gemm", x, *weights, transB=1)


def _batch_norm(n: Layer) -> Tensor:
    n.choose("axis", {1: None}, 1)
    x, scale, *others = n.inputs
    if n.get("fix_gamma", True):  # the stored scale is then ignored
        scale = n.constant("scale", np.ones_like(n.stored(1)))
    settings: dict[str, Any] = {"epsilon": float(n.get("eps", 1e-3)), "momentum": float(n.get("momentum", 0.9))}
    return n.op("BatchNormalization", x, scale, *others, **settings)


def _pooling(n: Layer) -> Tensor:
    kind = n.choose("pool_type", {"avg": "AveragePool", "max": "MaxPool"}, "max")
    if n.get("global_pool") or (tuple(n.get("kernel")) == n.shape()[2:] and not any(n.get("pad", ()))):
        return n.op(f"Global{kind}")
    padding: dict[str, Any] = (
        {"count_include_pad": int(n.get("count_include_pad", True))} if kind == "AveragePool" else {}
    )
    return n.op(
        kind, **_window(n), **padding, ceil_mode=n.choose("pooling_convention", {"valid": 0, "full": 1}, "valid")
    )


def _reshape(n: Layer) -> Tensor:
    shape = np.atleast_1d(n.get("shape"))
    if shape.min() < -1 or n.get("reverse"):
        raise ValueError(f"shape={n.get('shape')}")
    return n.op("Reshape", n.inputs[0], n.constant("shape", shape))


def _slice(n: Layer, axis: int, begin: int, end: int, part: str = "") -> Tensor:
    bounds = (n.constant(key, [value]) for key, value in (("begin", begin), ("end", end), ("axis", axis)))
    return n.op("Slice", n.inputs[0], *bounds, part=part)


def _split(n: Layer) -> Tensor:
    axis, shape = n.get("axis", 1), list(n.shape())
    width = shape.pop(axis) // n.get("num_outputs")
    piece = _slice(n, axis, n.output * width, (n.output + 1) * width, ".slice" * bool(n.get("squeeze_axis")))
    return _shaped(n, piece, shape) if n.get("squeeze_axis") else piece


def _shaped(n: Layer, x: Tensor, shape: list[int] | tuple[int, ...]) -> Tensor:
    return n.g.reshape(n.name, x, *shape[1:])


def _reduction(kind: str, n: Layer) -> Tensor:
    n.choose("exclude", {False: None}, False)
    axes, keep = np.atleast_1d(n.get("axis")).tolist(), int(n.get("keepdims", False))
    if kind == "ReduceSum":
        return n.op(kind, n.inputs[0], n.constant("axes", axes), keepdims=keep)
    return n.op(kind, axes=axes, keepdims=keep)


def _swap_axes(n: Layer) -> Tensor:
    order, a, b = list(range(len(n.shape()))), n.get("dim1", 0), n.get("dim2", 0)
    order[a], order[b] = order[b], order[a]
    return n.op("Transpose", perm=order)


def _product(rank: int, n: Layer) -> Tensor:
    order = [*range(rank - 2), rank - 1, rank - 2]
    factors = (
        n.op("Transpose", x, part=f".{side}", perm=order) if n.get(f"transpose_{side}") else x
        for side, x in zip("ab", n.inputs, strict=True)
    )
    return n.op("MatMul", *factors)


def _take(n: Layer) -> Tensor:
    n.choose("axis", {1: None}, 0)
    return n.g.pick_columns(n.name, n.inputs[0], n.stored(1))


def _upsampling(n: Layer) -> Tensor:
    n.choose("sample_type", {"nearest": None})
    scales = n.constant("scales", [1.0, 1.0, n.get("scale"), n.get("scale")])
    return n.op(
        "Resize", *n.inputs, Tensor("", 0), scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )


def _with_scalar(kind: str, order: int, n: Layer) -> Tensor:
    return n.op(kind, *(n.inputs[0], n.constant("scalar", [float(n.get("scalar"))]))[::order])


def _clip(n: Layer) -> Tensor:
    raised = n.op("Max", n.inputs[0], n.constant("low", [float(n.get("a_min"))]), part=".raised")
    return n.op("Min", raised, n.constant("high", [float(n.get("a_max"))]))


def _plain(kind: str, n: Layer) -> Tensor:
    return n.op(kind)


def _softmax(kind: str, n: Layer) -> Tensor:
    n.choose("temperature", {1: None}, 1)
    return n.op(kind, axis=n.get("axis", -1))


ACTIVATIONS = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "softrelu": "Softplus", "softsign": "Softsign"}
LEAKY_ACTIVATIONS = {"leaky": "LeakyRelu", "elu": "Elu"}
REDUCTIONS = {"mean": "ReduceMean", "max": "ReduceMax", "sum": "ReduceSum"}
PASSING_ON = ("LinearRegressionOutput", "BlockGrad", "MakeLoss", "_copy", "identity")
_PLAIN = {
    **{name: ACTIVATIONS[name] for name in ("relu", "sigmoid", "tanh", "softsign")},
    **dict.fromkeys(["Flatten", "flatten"], "Flatten"),
    **{f"{way}_{kind.lower()}": kind for way in ("elemwise", "broadcast") for kind in ("Add", "Sub", "Mul", "Div")},
    **{"_plus": "Add", "_Plus": "Add", "_mul": "Mul", "negative": "Neg"},
    **{f"{way}_{kind.lower()}imum": kind for way in ("", "broadcast") for kind in ("Max", "Min")},
}
_SCALAR = {"plus": "Add", "minus": "Sub", "mul": "Mul", "div": "Div", "maximum": "Max", "minimum": "Min"}

OPERATORS: dict[str, Callable[[Layer], Tensor]] = {
    **{name: functools.partial(_plain, kind) for name, kind in _PLAIN.items()},
    **{name: functools.partial(_reduction, kind) for name, kind in REDUCTIONS.items()},
    **{f"_{name}_scalar": functools.partial(_with_scalar, kind, 1) for name, kind in _SCALAR.items()},
    **{f"_r{name}_scalar": functools.partial(_with_scalar, _SCALAR[name], -1) for name in ("minus", "div")},
    **dict.fromkeys(PASSING_ON, lambda n: n.inputs[0]),
    **dict.fromkeys(["SoftmaxOutput", "SoftmaxActivation"], lambda n: n.op("Softmax", axis=1)),
    "Activation": lambda n: n.op(n.choose("act_type", ACTIVATIONS)),
    "BatchNorm": _batch_norm,
    "Concat": lambda n: n.op("Concat", axis=n.get("dim", 1)),
    "Convolution": _convolution,
    "Dropout": lambda n: n.op("Dropout", n.inputs[0], n.constant("rate", float(n.get("p", 0.5)))),
    "FullyConnected": _fully_connected,
    "LeakyReLU": lambda n: n.op(n.choose("act_type", LEAKY_ACTIVATIONS, "leaky"), alpha=float(n.get("slope", 0.25))),
    "Pooling": _pooling,
    "Reshape": _reshape,
    "SliceChannel": _split,
    "SwapAxis": _swap_axes,
    "UpSampling": _upsampling,
    "batch_dot": functools.partial(_product, 3),
    "clip": _clip,
    "dot": functools.partial(_product, 2),
    "expand_dims": lambda n: _shaped(n, n.inputs[0], np.expand_dims(np.empty(n.shape()), n.get("axis")).shape),
    "hard_sigmoid": lambda n: n.op("HardSigmoid", alpha=float(n.get("alpha", 0.2)), beta=float(n.get("beta", 0.5))),
    "log_softmax": functools.partial(_softmax, "LogSoftmax"),
    "slice_axis": lambda n: _slice(n, n.get("axis"), n.get("begin"), n.get("end", 2**31 - 1)),
    "softmax": functools.partial(_softmax, "Softmax"),
    "squeeze": lambda n: _shaped(n, n.inputs[0], np.empty(n.shape()).squeeze(n.get("axis")).shape),
    "take": _take,
    "transpose": lambda n: n.op("Transpose", perm=list(n.get("axes") or range(len(n.shape()))[::-1])),
}
