"""Writes an ONNX graph layer by layer, with freshly initialised weights."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from crazyengine.interfaces import INPUT
from crazyengine.jit import Array

OPSET = 17
PRODUCER = "DeepCrazyhouse"
BATCH_AXIS = "batch_size"
# Shapes are worked out for a batch of this size.
PROBE_BATCH_SIZE = 7


class Tensor(NamedTuple):
    """The graph's input, a node's output or a stored array."""

    name: str
    width: int = 0  # its channels or features, where a later layer needs to know them


OMITTED = Tensor("")
"""ONNX's placeholder for an optional input that is left out."""


class GraphBuilder:
    """Collects nodes and arrays until `finish` makes a model of them.

    The `name` of a layer is also the name of its output and the prefix of its weights. Weights are drawn as the layers
    are added, so a seed gives the same network only as long as the layers are added in the same order.
    """

    def __init__(self, input_shape: Sequence[int], seed: int = 0) -> None:
        """Begin a graph whose input has this shape without the batch axis, such as (planes, ranks, files)."""
        self.input = Tensor(INPUT, width=input_shape[0])
        self.squares = math.prod(input_shape[1:])
        self._input_shape = input_shape
        self._rng = np.random.default_rng(seed)
        self._nodes: list[onnx.NodeProto] = []
        self._arrays: dict[str, onnx.TensorProto] = {}
        self._types = {INPUT: helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [PROBE_BATCH_SIZE, *input_shape])}

    def array(self, name: str, values: Any) -> Tensor:
        """Store a weight or a constant in the model. Floating-point values become float32."""
        values = np.asarray(values)
        if values.dtype.kind == "f":
            values = values.astype(np.float32)
        stored = numpy_helper.from_array(values, name)
        self._arrays[name] = stored
        self._types[name] = helper.make_tensor_type_proto(stored.data_type, values.shape)
        return Tensor(name)

    def values_of(self, array: Tensor) -> Array:
        """Return the values of a stored array. Raises ValueError for a tensor that the graph computes."""
        if array.name not in self._arrays:
            raise ValueError(f"{array.name} is not a stored array")
        return numpy_helper.to_array(self._arrays[array.name])

    def shape_of(self, x: Tensor) -> tuple[int, ...]:
        """Return a tensor's shape for PROBE_BATCH_SIZE. Raises ValueError if any layer does not fit its inputs."""
        for node in self._nodes:
            if node.output[0] not in self._types:
                self._infer_output_type(node)
        return tuple(axis.dim_value for axis in self._types[x.name].tensor_type.shape.dim)

    def _infer_output_type(self, node: onnx.NodeProto) -> None:
        input_types = {name: self._types[name] for name in node.input if name}
        input_values = {name: self._arrays[name] for name in input_types if name in self._arrays}
        try:
            schema = onnx.defs.get_schema(node.op_type, OPSET)
            self._types |= onnx.shape_inference.infer_node_outputs(schema, node, input_types, input_values)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise ValueError(str(error)) from error

    def op(self, op_type: str, name: str, *inputs: Tensor, width: int | None = None, **attributes: Any) -> Tensor:
        """Add any ONNX operator. Its output has the width of its first input, unless `width` says otherwise."""
        input_names = [tensor.name for tensor in inputs]
        self._nodes.append(helper.make_node(op_type, input_names, [name], name=name, **attributes))
        return Tensor(name, width or inputs[0].width)

    def _new_parameters(self, name: str, shape: tuple[int, ...], *, bias: bool, gain: float) -> list[Tensor]:
        """Draw a layer's weight, with a standard deviation of gain / sqrt(fan_in). A bias starts at zero."""
        fan_in = np.prod(shape[1:])
        parameters = [self.array(f"{name}.weight", self._rng.normal(0, gain / np.sqrt(fan_in), shape))]
        if bias:
            parameters.append(self.array(f"{name}.bias", np.zeros(shape[0])))
        return parameters

    def conv(
        self, name: str, x: Tensor, channels: int, *, kernel: int, groups: int = 1, bias: bool = False, gain: float = 1
    ) -> Tensor:
        """Add a convolution with a square kernel, padded so that the board keeps its size."""
        weight_shape = (channels, x.width // groups, kernel, kernel)
        parameters = self._new_parameters(name, weight_shape, bias=bias, gain=gain)
        pads = [kernel // 2] * 4
        return self.op("Conv", name, x, *parameters, width=channels, kernel_shape=[kernel] * 2, pads=pads, group=groups)

    def linear(self, name: str, x: Tensor, features: int, *, bias: bool = True, gain: float = 1) -> Tensor:
        parameters = self._new_parameters(name, (features, x.width), bias=bias, gain=gain)
        return self.op("Gemm", name, x, *parameters, width=features, transB=1)

    def batch_norm(self, name: str, x: Tensor, *, initial_scale: float = 1) -> Tensor:
        scale = self.array(f"{name}.scale", np.full(x.width, initial_scale, float))
        bias = self.array(f"{name}.bias", np.zeros(x.width))
        mean = self.array(f"{name}.mean", np.zeros(x.width))
        variance = self.array(f"{name}.variance", np.ones(x.width))
        return self.op("BatchNormalization", name, x, scale, bias, mean, variance, epsilon=1e-5, momentum=0.9)

    def relu(self, x: Tensor) -> Tensor:
        return self.op("Relu", f"{x.name}.relu", x)

    def conv_norm_relu(self, name: str, x: Tensor, channels: int, *, kernel: int, groups: int = 1) -> Tensor:
        x = self.conv(name, x, channels, kernel=kernel, groups=groups)
        x = self.batch_norm(f"{name}.norm", x)
        return self.relu(x)

    def flatten(self, name: str, x: Tensor, features: int) -> Tensor:
        return self.op("Flatten", name, x, width=features)

    def reshape(self, name: str, x: Tensor, shape: Sequence[int]) -> Tensor:
        """Give each position's values the new `shape`, which leaves out the batch axis."""
        with_batch_axis = np.array([0, *shape], np.int64)  # In ONNX, a 0 keeps the size that the axis had.
        return self.op("Reshape", name, x, self.array(f"{name}.shape", with_batch_axis))

    def clip(self, name: str, x: Tensor, *, low: float, high: float) -> Tensor:
        """Limit the values to a range, by Max and Min, which both back ends know."""
        raised = self.op("Max", f"{name}.raised", x, self.array(f"{name}.low", [low]))
        return self.op("Min", name, raised, self.array(f"{name}.high", [high]))

    def expectation(self, wdl_logits: Tensor) -> Tensor:
        """Compute P(win) - P(loss) from the logits of a loss, a draw and a win."""
        probabilities = self.op("Softmax", "value.chances", wdl_logits, axis=1)
        results = self.array("value.worth", [[-1.0], [0.0], [1.0]])
        return self.op("MatMul", "value.expected", probabilities, results, width=1)

    def slice_bounds(self, name: str, *, axis: int, begin: int, end: int) -> list[Tensor]:
        """Store the bounds of a slice along one axis, and return them in the order of the inputs of ONNX's Slice."""
        return [
            self.array(f"{name}.begin", [begin]),
            self.array(f"{name}.end", [end]),
            self.array(f"{name}.axis", [axis]),
        ]

    def pick_columns(self, name: str, x: Tensor, columns: Array) -> Tensor:
        """Compute x[:, columns].

        The indices are repeated for every row of the batch and given to GatherElements, which ONNX Runtime runs several
        times faster than a plain Gather. `onnx_nodes.picked_columns` recognises these nodes again.
        """
        indices = self.array(f"{name}.places", columns.reshape(1, -1).astype(np.int32))
        row_count = self.op("Shape", f"{name}.rows", x, end=1)
        column_count = self.array(f"{name}.columns", [columns.size])
        shape = self.op("Concat", f"{name}.shape", row_count, column_count, axis=0)
        repeated = self.op("Expand", f"{name}.each", indices, shape)
        # Shape inference cannot follow a shape that the graph computes.
        repeated_shape = [PROBE_BATCH_SIZE, columns.size]
        self._types[repeated.name] = helper.make_tensor_type_proto(onnx.TensorProto.INT32, repeated_shape)
        return self.op("GatherElements", name, x, repeated, axis=1, width=columns.size)

    def finish(self, outputs: Mapping[str, Tensor]) -> onnx.ModelProto:
        """Return the model. Each tensor of `outputs` is renamed to its key, and unused arrays are left out."""
        rename_tensors(self._nodes, {tensor.name: name for name, tensor in outputs.items()})
        used_names = {name for node in self._nodes for name in node.input}
        graph = helper.make_graph(
            self._nodes,
            "network",
            inputs=[_batched_port(INPUT, self._input_shape)],
            outputs=[_batched_port(name, [tensor.width]) for name, tensor in outputs.items()],
            initializer=[array for name, array in self._arrays.items() if name in used_names],
        )
        opset = helper.make_opsetid("", OPSET)
        return helper.make_model_gen_version(graph, opset_imports=[opset], producer_name=PRODUCER)


def rename_tensors(nodes: Sequence[onnx.NodeProto], new_names: Mapping[str, str]) -> None:
    """Change the names by which the nodes refer to their inputs and outputs."""
    for node in nodes:
        node.input[:] = [new_names.get(name, name) for name in node.input]
        node.output[:] = [new_names.get(name, name) for name in node.output]


def _batched_port(name: str, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [BATCH_AXIS, *shape])
