"""Converts an ONNX model to an MXNet model, both for `export` and for the Gluon back end. This needs no MXNet."""

import json
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnx

from crazyengine.errors import InputError
from crazyengine.interfaces import INPUT
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.operators import ACTIVATIONS, LEAKY_ACTIVATIONS, REDUCTIONS
from DeepCrazyhouse.nets.mxnet.pair import METADATA, VARIABLE, MXNetPair, SymbolNode
from DeepCrazyhouse.nets.onnx_nodes import PICK_COLUMNS, OnnxNode, nodes_of

_MXNET_VERSION = 10901  # 1.9.1
_FLOAT32 = 0  # MXNet's code for the data type
_ARITHMETIC = {"Add": "add", "Sub": "sub", "Mul": "mul", "Div": "div"}


class _MXNetCall:
    """An MXNet operator with the names of its inputs and with its attributes."""

    def __init__(self, op: str, inputs: Sequence[str] = (), /, **attributes: object) -> None:
        self.op = op
        self.inputs = inputs
        self.attributes = attributes


def onnx_to_pair(model: onnx.ModelProto) -> MXNetPair:
    """Return a pair with the same outputs in the same order. The outputs and the arrays keep their names.

    Raises InputError for an operator that MXNet lacks.
    """
    nodes: list[SymbolNode] = []
    node_indices: dict[str, int] = {}

    def reference(name: str) -> list[int]:
        """Refer to the first output of a node as a symbol file does."""
        return [node_indices[name], 0, 0]

    def add_node(name: str, call: _MXNetCall) -> None:
        attributes = {key: str(value) for key, value in call.attributes.items()}
        inputs = [reference(source) for source in call.inputs]
        node_indices[name] = len(nodes)
        nodes.append(SymbolNode(op=call.op, name=name, attrs=attributes, inputs=inputs))

    metadata = {METADATA: json.dumps(models.metadata(model))}
    add_node(INPUT, _MXNetCall(VARIABLE, __dtype__=_FLOAT32, **metadata))
    learned_names = set(models.learned_names(model))
    arrays = {}
    for node in nodes_of(model):
        if node.op_type not in _OPERATORS:
            raise InputError(f"The operator {node.op_type} (node {node.output!r}) has no counterpart in MXNet.")
        call = _OPERATORS[node.op_type](node)
        for i, name in enumerate(call.inputs):
            if name in node_indices:
                continue
            # An input that has no node yet is a stored array.
            values = np.atleast_1d(node.stored_inputs[i]).astype(np.float32)
            prefix = "aux" if name in node.running_statistics() else "arg"
            arrays[f"{prefix}:{name}"] = values
            lr_mult = int(name in learned_names)
            add_node(name, _MXNetCall(VARIABLE, __shape__=values.shape, __dtype__=_FLOAT32, __lr_mult__=lr_mult))
        add_node(node.output, call)

    symbol = {
        "nodes": nodes,
        "arg_nodes": [index for index, node in enumerate(nodes) if node["op"] == VARIABLE],
        "heads": [reference(port.name) for port in model.graph.output],
        "attrs": {"mxnet_version": ["int", _MXNET_VERSION]},
    }
    return MXNetPair(symbol=symbol, arrays=arrays)


def _unary(op: str, node: OnnxNode, /, **attributes: object) -> _MXNetCall:
    """Apply an operator to the node's first input. MXNet takes as attributes what ONNX gives as further inputs."""
    return _MXNetCall(op, node.inputs[:1], **attributes)


def _mxnet_name(onnx_names: Mapping[str, str], node: OnnxNode) -> str:
    """Look up a node's operator in a table that leads from MXNet's names to ONNX's."""
    return next(name for name, op_type in onnx_names.items() if op_type == node.op_type)


def _window(node: OnnxNode, kernel: Sequence[int]) -> dict[str, object]:
    """Return the attributes that convolutions and pooling share."""
    return {
        "kernel": tuple(kernel),
        "stride": tuple(node.attribute("strides", [1] * len(kernel))),
        "pad": node.padding(len(kernel)),
    }


def _convolution(node: OnnxNode) -> _MXNetCall:
    filters, _channels, *kernel = node.stored_inputs[1].shape
    return _MXNetCall(
        "Convolution",
        node.inputs,
        **_window(node, kernel),
        num_filter=filters,
        num_group=node.attribute("group", 1),
        no_bias=len(node.inputs) == 2,
        dilate=tuple(node.attribute("dilations", [1] * len(kernel))),
    )


def _fully_connected(node: OnnxNode) -> _MXNetCall:
    weight = node.stored_inputs[1]
    return _MXNetCall("FullyConnected", node.inputs, num_hidden=len(weight), no_bias=len(node.inputs) == 2)


def _batch_norm(node: OnnxNode) -> _MXNetCall:
    epsilon = node.attribute("epsilon")
    momentum = node.attribute("momentum")
    frozen = {"use_global_stats": True} if momentum == 1 else {}
    return _MXNetCall("BatchNorm", node.inputs, eps=epsilon, momentum=momentum, fix_gamma=False, **frozen)


def _pooling(node: OnnxNode) -> _MXNetCall:
    pool_type = "max" if "Max" in node.op_type else "avg"
    if node.op_type.startswith("Global"):
        spatial_axes = len(node.input_shapes[0]) - 2
        return _unary("Pooling", node, pool_type=pool_type, kernel=(1,) * spatial_axes, global_pool=True)
    return _unary(
        "Pooling",
        node,
        pool_type=pool_type,
        **_window(node, node.attribute("kernel_shape")),
        count_include_pad=bool(node.attribute("count_include_pad", 0)),
        pooling_convention="full" if node.attribute("ceil_mode", 0) else "valid",
    )


def _activation(node: OnnxNode) -> _MXNetCall:
    return _unary("Activation", node, act_type=_mxnet_name(ACTIVATIONS, node))


def _leaky_activation(node: OnnxNode) -> _MXNetCall:
    return _unary("LeakyReLU", node, act_type=_mxnet_name(LEAKY_ACTIVATIONS, node), slope=node.attribute("alpha"))


def _hard_sigmoid(node: OnnxNode) -> _MXNetCall:
    return _unary("hard_sigmoid", node, alpha=node.attribute("alpha"), beta=node.attribute("beta"))


def _arithmetic(node: OnnxNode) -> _MXNetCall:
    # The operators for equal shapes are faster, and they keep the memory order that the convolutions use.
    prefix = "elemwise" if node.input_shapes[0] == node.input_shapes[1] else "broadcast"
    return _MXNetCall(f"{prefix}_{_ARITHMETIC[node.op_type]}", node.inputs)


def _matrix_product(node: OnnxNode) -> _MXNetCall:
    is_batched = len(node.input_shapes[1]) != 2
    return _MXNetCall("batch_dot" if is_batched else "dot", node.inputs)


def _reduction(node: OnnxNode) -> _MXNetCall:
    keepdims = bool(node.attribute("keepdims", 1))
    return _unary(_mxnet_name(REDUCTIONS, node), node, axis=node.reduced_axes(), keepdims=keepdims)


def _slice(node: OnnxNode) -> _MXNetCall:
    axis, begin, end = node.slice_bounds()
    return _unary("slice_axis", node, axis=axis, begin=begin, end=end)


def _upsampling(node: OnnxNode) -> _MXNetCall:
    return _unary("UpSampling", node, scale=node.resize_factor(), sample_type="nearest", num_args=1)


# In the shapes of MXNet's Reshape, 0 keeps the size of an axis and -1 takes all that is left.
_OPERATORS: dict[str, Callable[[OnnxNode], _MXNetCall]] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(REDUCTIONS.values(), _reduction),
    **dict.fromkeys(["AveragePool", "MaxPool", "GlobalAveragePool", "GlobalMaxPool"], _pooling),
    **dict.fromkeys(ACTIVATIONS.values(), _activation),
    **dict.fromkeys(LEAKY_ACTIVATIONS.values(), _leaky_activation),
    "BatchNormalization": _batch_norm,
    "Concat": lambda node: _MXNetCall("Concat", node.inputs, dim=node.attribute("axis"), num_args=len(node.inputs)),
    "Conv": _convolution,
    "Dropout": lambda node: _unary("Dropout", node, p=float(node.stored_inputs[1])),
    "Erf": lambda node: _unary("erf", node),
    "Flatten": lambda node: _unary("Reshape", node, shape=(0, -1)),
    "Gemm": _fully_connected,
    "HardSigmoid": _hard_sigmoid,
    "Identity": lambda node: _unary("Reshape", node, shape=(0,) * len(node.input_shapes[0])),
    "LogSoftmax": lambda node: _unary("log_softmax", node, axis=node.attribute("axis")),
    "MatMul": _matrix_product,
    "Max": lambda node: _MXNetCall("broadcast_maximum", node.inputs),
    "Min": lambda node: _MXNetCall("broadcast_minimum", node.inputs),
    "Neg": lambda node: _unary("negative", node),
    PICK_COLUMNS: lambda node: _MXNetCall("take", node.inputs, axis=1),
    "Reshape": lambda node: _unary("Reshape", node, shape=tuple(node.stored_inputs[1].tolist())),
    "Resize": _upsampling,
    "Slice": _slice,
    "Softmax": lambda node: _unary("softmax", node, axis=node.attribute("axis")),
    "Sqrt": lambda node: _unary("sqrt", node),
    "Transpose": lambda node: _unary("transpose", node, axes=tuple(node.attribute("perm", ()))),
}
