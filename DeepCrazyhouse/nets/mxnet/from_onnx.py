"""An ONNX model as an MXNet one. The Gluon back end trains this same graph."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from crazyengine.errors import InputError
from crazyengine.inference import INPUT
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.operators import ACTIVATIONS, LEAKY_ACTIVATIONS, REDUCTIONS
from DeepCrazyhouse.nets.mxnet.pair import METADATA, MXNetPair
from DeepCrazyhouse.nets.onnx_nodes import OnnxNode, nodes_of

Operator = tuple[str, int | None, dict[str, Any]]
"""Its name, how many of the node's inputs it takes if not all, and its attributes."""

_MXNET_VERSION = 10901
_ARITHMETIC = {"Add": "add", "Sub": "sub", "Mul": "mul", "Div": "div"}


def _window(n: OnnxNode, kernel: list[int]) -> dict[str, Any]:
    return {
        "kernel": tuple(kernel),
        "stride": tuple(n.get("strides", [1] * len(kernel))),
        "pad": n.padding(len(kernel)),
    }


def _convolution(n: OnnxNode) -> Operator:
    filters, _, *kernel = n.stored[1].shape
    sizes = {"num_filter": filters, "num_group": n.get("group", 1), "no_bias": len(n.inputs) == 2}
    return "Convolution", None, _window(n, kernel) | sizes | {"dilate": tuple(n.get("dilations", [1] * len(kernel)))}


def _pooling(n: OnnxNode) -> Operator:
    kind = {"pool_type": "max" if "Max" in n.kind else "avg"}
    if n.kind.startswith("Global"):
        return "Pooling", 1, kind | {"kernel": (1,) * (len(n.shapes[0]) - 2), "global_pool": True}
    edges = {"count_include_pad": bool(n.get("count_include_pad", 0))}
    rounding = {"pooling_convention": "full" if n.get("ceil_mode", 0) else "valid"}
    return "Pooling", 1, kind | _window(n, n.get("kernel_shape")) | edges | rounding


def _arithmetic(n: OnnxNode) -> Operator:
    # The operators for equal shapes are faster, and keep the convolutions' memory order.
    return f"{'elemwise' if n.shapes[0] == n.shapes[1] else 'broadcast'}_{_ARITHMETIC[n.kind]}", None, {}


def _slice(n: OnnxNode) -> Operator:
    return "slice_axis", 1, dict(zip(("axis", "begin", "end"), n.bounds(), strict=True))


def _reduction(n: OnnxNode) -> Operator:
    return _key_of(REDUCTIONS, n), 1, {"axis": n.axes(), "keepdims": bool(n.get("keepdims", 1))}


def _key_of(table: dict[str, str], n: OnnxNode) -> str:
    return next(key for key, kind in table.items() if kind == n.kind)


_OPERATORS: dict[str, Callable[[OnnxNode], Operator]] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(REDUCTIONS.values(), _reduction),
    **dict.fromkeys(["AveragePool", "MaxPool", "GlobalAveragePool", "GlobalMaxPool"], _pooling),
    **dict.fromkeys(ACTIVATIONS.values(), lambda n: ("Activation", 1, {"act_type": _key_of(ACTIVATIONS, n)})),
    **dict.fromkeys(
        LEAKY_ACTIVATIONS.values(),
        lambda n: ("LeakyReLU", 1, {"act_type": _key_of(LEAKY_ACTIVATIONS, n), "slope": n.get("alpha")}),
    ),
    "BatchNormalization": lambda n: (
        "BatchNorm",
        None,
        {"eps": n.get("epsilon"), "momentum": n.get("momentum"), "fix_gamma": False},
    ),
    "Concat": lambda n: ("Concat", None, {"dim": n.get("axis"), "num_args": len(n.inputs)}),
    "Conv": _convolution,
    "Dropout": lambda n: ("Dropout", 1, {"p": float(n.stored[1])}),
    "Flatten": lambda n: ("Reshape", 1, {"shape": (0, -1)}),
    "Gemm": lambda n: ("FullyConnected", None, {"num_hidden": len(n.stored[1]), "no_bias": len(n.inputs) == 2}),
    "HardSigmoid": lambda n: ("hard_sigmoid", 1, {"alpha": n.get("alpha"), "beta": n.get("beta")}),
    "Identity": lambda n: ("Reshape", 1, {"shape": (0,) * len(n.shapes[0])}),
    "LogSoftmax": lambda n: ("log_softmax", 1, {"axis": n.get("axis")}),
    "MatMul": lambda n: ("dot" if len(n.shapes[1]) == 2 else "batch_dot", None, {}),
    "Max": lambda n: ("broadcast_maximum", None, {}),
    "Min": lambda n: ("broadcast_minimum", None, {}),
    "Neg": lambda n: ("negative", 1, {}),
    "PickColumns": lambda n: ("take", None, {"axis": 1}),
    "Reshape": lambda n: ("Reshape", 1, {"shape": tuple(n.stored[1].tolist())}),
    "Resize": lambda n: ("UpSampling", 1, {"scale": int(n.stored[2][-1]), "sample_type": "nearest", "num_args": 1}),
    "Slice": _slice,
    "Softmax": lambda n: ("softmax", 1, {"axis": n.get("axis")}),
    "Transpose": lambda n: ("transpose", 1, {"axes": tuple(n.get("perm", ()))}),
}


def onnx_to_pair(model: onnx.ModelProto) -> MXNetPair:
    """The same outputs in the same order, with the same names for outputs and arrays."""
    nodes: list[dict[str, Any]] = []
    numbers: dict[str, int] = {}
    arrays, learned = {}, set(models.learned_names(model))

    def add(name: str, op: str, inputs: list[str], attributes: dict[str, Any]) -> None:
        numbers[name], entries = len(nodes), [[numbers[source], 0, 0] for source in inputs]
        nodes.append({"op": op, "name": name, "attrs": {k: str(v) for k, v in attributes.items()}, "inputs": entries})

    add(INPUT, "null", [], {"__dtype__": 0, METADATA: json.dumps(models.metadata(model))})
    for node in nodes_of(model):
        if node.kind not in _OPERATORS:
            raise InputError(f"The operator {node.kind} (node {node.output!r}) has no counterpart in MXNet.")
        op, count, attributes = _OPERATORS[node.kind](node)
        for i, name in enumerate(node.inputs[:count]):
            if name not in numbers:
                values = np.atleast_1d(node.stored[i]).astype(np.float32)
                arrays[f"{'aux' if op == 'BatchNorm' and i > 2 else 'arg'}:{name}"] = values
                add(name, "null", [], {"__shape__": values.shape, "__dtype__": 0, "__lr_mult__": int(name in learned)})
        add(node.output, op, node.inputs[:count], attributes)
    symbol = {
        "nodes": nodes,
        "arg_nodes": [number for number, node in enumerate(nodes) if node["op"] == "null"],
        "heads": [[numbers[port.name], 0, 0] for port in model.graph.output],
        "attrs": {"mxnet_version": ["int", _MXNET_VERSION]},
    }
    return MXNetPair(symbol, arrays)
