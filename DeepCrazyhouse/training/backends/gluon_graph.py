"""An ONNX graph as a Gluon block."""

from collections.abc import Callable, Mapping
from typing import Any

import onnx

from crazyengine.errors import InputError
from crazyengine.inference import INPUT
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.training.backends.mxnet_setup import import_mxnet

mx = import_mxnet()
sym = mx.sym


class _Node:
    """A node's inputs as symbols, the stored arrays among them, and its attributes."""

    def __init__(self, node: onnx.NodeProto, symbols: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        self.inputs = [symbols[name] for name in node.input]
        self.arrays = {i: arrays[name] for i, name in enumerate(node.input) if name in arrays}
        self.get = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}.get


def _convolution(n: _Node) -> Any:
    shape = n.arrays[1].shape
    return sym.Convolution(
        *n.inputs,
        num_filter=shape[0],
        kernel=shape[2:],
        pad=tuple(n.get("pads", [0, 0])[:2]),
        num_group=n.get("group", 1),
        no_bias=len(n.inputs) == 2,
    )


def _gather_columns(n: _Node) -> Any:
    # `take` is much faster along the first axis, even with two transpositions.
    return sym.transpose(sym.take(sym.transpose(n.inputs[0]), sym.reshape(n.inputs[1], (-1,))))


_OPERATORS: dict[str, Callable[[_Node], Any]] = {
    "Add": lambda n: sym.elemwise_add(*n.inputs),
    "BatchNormalization": lambda n: sym.BatchNorm(
        *n.inputs, eps=n.get("epsilon", 1e-5), momentum=n.get("momentum", 0.9), fix_gamma=False
    ),
    "Concat": lambda n: sym.concat(*n.inputs, dim=n.get("axis")),
    "Conv": _convolution,
    "Dropout": lambda n: sym.Dropout(n.inputs[0], p=float(n.arrays[1])),
    "Expand": lambda n: n.inputs[0],  # only ever one row of places for every position, which the gather repeats
    "Flatten": lambda n: sym.reshape(n.inputs[0], (0, -1)),
    "GatherElements": _gather_columns,
    "Gemm": lambda n: sym.FullyConnected(*n.inputs, num_hidden=len(n.arrays[1]), no_bias=len(n.inputs) == 2),
    "GlobalAveragePool": lambda n: sym.Pooling(n.inputs[0], kernel=(1, 1), global_pool=True, pool_type="avg"),
    "HardSigmoid": lambda n: sym.hard_sigmoid(n.inputs[0], alpha=n.get("alpha", 0.2), beta=n.get("beta", 0.5)),
    "Identity": lambda n: n.inputs[0],
    "MatMul": lambda n: sym.dot(*n.inputs) if 1 in n.arrays else sym.batch_dot(*n.inputs),
    "Mul": lambda n: sym.broadcast_mul(*n.inputs),
    "Relu": lambda n: sym.Activation(n.inputs[0], "relu"),
    "Reshape": lambda n: sym.reshape(n.inputs[0], tuple(n.arrays[1].tolist())),
    "Shape": lambda n: sym.shape_array(n.inputs[0]),
    "Sigmoid": lambda n: sym.sigmoid(n.inputs[0]),
    "Softmax": lambda n: sym.softmax(n.inputs[0], axis=n.get("axis", -1)),
    "Tanh": lambda n: sym.tanh(n.inputs[0]),
    "Transpose": lambda n: sym.transpose(n.inputs[0], tuple(n.get("perm", ()))),
}


def block_from_graph(model: onnx.ModelProto) -> Any:
    """A block with the graph's outputs, whose parameters have the names and values of the graph's arrays."""
    arrays, learned = models.arrays(model), set(models.learned_names(model))
    symbols = {INPUT: sym.var(INPUT, dtype="float32")} | {
        name: sym.var(name, shape=array.shape) for name, array in arrays.items()
    }
    for node in model.graph.node:
        if node.op_type not in _OPERATORS:
            raise InputError(f"The operator {node.op_type} (node {node.name!r}) cannot be trained with Gluon.")
        symbols[node.output[0]] = _OPERATORS[node.op_type](_Node(node, symbols, arrays))
    block = mx.gluon.SymbolBlock(sym.Group([symbols[port.name] for port in model.graph.output]), symbols[INPUT])
    for name, parameter in block.collect_params().items():
        parameter.shape, parameter.grad_req = arrays[name].shape, "write" if name in learned else "null"
        parameter.initialize(mx.init.Zero())
        parameter.set_data(mx.nd.array(arrays[name], dtype="float32"))
    return block
