"""Rewrites an exported graph in the few operators that our back ends can train, and for any batch size.

Exporters leave much arithmetic on shapes in a graph, and often fix its batch size. The rewrite starts from one run of
the model in which every tensor was recorded. A tensor that does not depend on the values of the planes becomes a stored
array. Any change of shape becomes a Reshape to the recorded shape with a free batch axis. Clip, Expand, Gelu,
HardSwish, LayerNormalization, Split and squares are expressed by simpler operators, and all other nodes are copied.

The optimizer of onnxscript cannot replace this module. It keeps a fixed batch size in the graph, and it leaves Shape,
Gather, Unsqueeze and most of the operators above in place, so that the back ends would refuse its result.
"""

from collections.abc import Mapping

import numpy as np
import onnx

from crazyengine.interfaces import INPUT
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import OMITTED, GraphBuilder, Tensor
from DeepCrazyhouse.nets.composites import gelu, layer_norm
from DeepCrazyhouse.nets.onnx_nodes import attributes_of, picked_columns, producers_of

_UNBOUNDED = 1e30  # This stands in for a bound that a Clip leaves out.


def simplify(model: onnx.ModelProto, tensors: Mapping[str, Array]) -> onnx.ModelProto:
    """Return the rewritten model. `tensors` holds the value of every tensor in one run of `model`.

    The rewrite is right only for the usual kinds of graph, so the caller must compare the outputs.
    """
    rewriter = _GraphRewriter(model, tensors)
    for node in model.graph.node:
        rewriter.add(node)
    output_names = [port.name for port in model.graph.output]
    outputs = {name: rewriter.new_tensor(name)._replace(width=tensors[name].shape[1]) for name in output_names}
    simplified = rewriter.builder.finish(outputs)
    models.declare_learned(simplified, rewriter.learned_names)
    return models.with_outputs(simplified, output_names)


def _tensors_that_depend_on_planes(model: onnx.ModelProto) -> set[str]:
    dependent = {INPUT}
    for node in model.graph.node:
        # The shape of a tensor does not depend on the tensor's values.
        if node.op_type != "Shape" and dependent.intersection(node.input):
            dependent.update(node.output)
    return dependent


class _GraphRewriter:
    """Builds the new graph from the nodes of the old one, which must be added in their order."""

    def __init__(self, model: onnx.ModelProto, tensors: Mapping[str, Array]) -> None:
        self.builder = GraphBuilder(tensors[INPUT].shape[1:])
        self.learned_names: list[str] = []
        self._recorded = tensors
        self._producers = producers_of(model)
        self._stored_names = models.array_names(model)
        self._dependent = _tensors_that_depend_on_planes(model)
        self._new_tensors = {INPUT: self.builder.input, OMITTED.name: OMITTED}

    def new_tensor(self, name: str) -> Tensor:
        """Return the new graph's tensor for one of the old graph. If no new node computes it, it is stored."""
        if name not in self._new_tensors:
            values = self._recorded[name]
            self._new_tensors[name] = self.builder.array(name, values)
            # Single numbers and integers are taken for constants, and the model's other arrays for weights.
            if name in self._stored_names and values.size > 1 and values.dtype.kind == "f":
                self.learned_names.append(name)
        return self._new_tensors[name]

    def add(self, node: onnx.NodeProto) -> None:
        # The further outputs of other operators, such as a dropout's mask, serve only in training.
        outputs = node.output if node.op_type == "Split" else node.output[:1]
        for output in outputs:
            if output in self._dependent:
                self._new_tensors[output] = self._rewrite(node, output)

    def _rewrite(self, node: onnx.NodeProto, output: str) -> Tensor:
        x = self.new_tensor(node.input[0])
        columns = picked_columns(node, self._producers)
        if columns:
            return self.builder.pick_columns(output, x, self._recorded[columns])
        match node.op_type:
            case "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze":
                return self.builder.reshape(output, x, self._recorded[output].shape[1:])
            case "Expand":
                return x  # The arithmetic that follows broadcasts by itself.
            case "HardSwish":
                gate = self.builder.op("HardSigmoid", f"{output}.gate", x, alpha=1 / 6)
                return self.builder.op("Mul", output, x, gate)
            case "Gelu":
                return gelu(self.builder, output, x, by_tanh=attributes_of(node).get("approximate") == b"tanh")
            case "LayerNormalization":
                return self._layer_norm(node, output, x)
            case "Pow" if np.array_equal(self._recorded[node.input[1]].ravel(), [2]):
                return self.builder.op("Mul", output, x, x)
            case "Clip":
                return self._clip(node, output, x)
            case "Split":
                return self._piece_of_split(node, output, x)
            case _:
                return self._copy(node, output, x)

    def _layer_norm(self, node: onnx.NodeProto, output: str, x: Tensor) -> Tensor:
        attributes = attributes_of(node)
        axes = range(self._recorded[output].ndim)[attributes.get("axis", -1) :]
        scale, *biases = (self.new_tensor(name) for name in node.input[1:] if name)
        bias = biases[0] if biases else None
        return layer_norm(self.builder, output, x, scale, bias, list(axes), attributes.get("epsilon", 1e-5))

    def _clip(self, node: onnx.NodeProto, output: str, x: Tensor) -> Tensor:
        low = self._optional_number(node, 1, default=-_UNBOUNDED)
        high = self._optional_number(node, 2, default=_UNBOUNDED)
        return self.builder.clip(output, x, low=low, high=high)

    def _optional_number(self, node: onnx.NodeProto, input_index: int, *, default: float) -> float:
        if input_index >= len(node.input) or node.input[input_index] == OMITTED.name:
            return default
        return float(self._recorded[node.input[input_index]])

    def _piece_of_split(self, node: onnx.NodeProto, output: str, x: Tensor) -> Tensor:
        axis = attributes_of(node).get("axis", 0)
        earlier_pieces = node.output[: list(node.output).index(output)]
        begin = sum(self._recorded[piece].shape[axis] for piece in earlier_pieces)
        end = begin + self._recorded[output].shape[axis]
        bounds = self.builder.slice_bounds(output, axis=axis, begin=begin, end=end)
        return self.builder.op("Slice", output, x, *bounds)

    def _copy(self, node: onnx.NodeProto, output: str, x: Tensor) -> Tensor:
        attributes = attributes_of(node)
        other_inputs = [self.new_tensor(name) for name in node.input[1:]]
        if node.op_type == "Gemm" and not attributes.get("transB"):
            # The back ends expect a linear layer's weight in the shape (outputs, inputs).
            other_inputs[0] = self.builder.array(f"{output}.weight", self._recorded[node.input[1]].T)
            attributes["transB"] = 1
        if node.op_type in ("ReduceMean", "ReduceMax") and other_inputs:
            # A graph with Gelu cannot be converted to our opset, in which the axes are an attribute.
            attributes = {"axes": self._recorded[node.input[1]].tolist(), "keepdims": attributes.get("keepdims", 1)}
            other_inputs = []
        return self.builder.op(node.op_type, output, x, *other_inputs, **attributes)
