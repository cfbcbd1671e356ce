"""An ONNX graph in the form that other frameworks are built from."""

import math
from typing import Any, NamedTuple

import onnx

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import PROBE_ROWS


class OnnxNode(NamedTuple):
    kind: str  # an ONNX operator, or PickColumns for the nodes of `GraphBuilder.pick_columns`
    inputs: list[str]
    output: str
    stored: dict[int, Array]  # the inputs that are arrays of the model
    shapes: list[tuple[int, ...]]  # of the inputs, for a batch of PROBE_ROWS
    attributes: dict[str, Any]  # with ONNX's defaults
    shape: tuple[int, ...]  # of the output

    def get(self, key: str, default: Any = None) -> Any:
        return self.attributes.get(key, default)

    def padding(self, axes: int) -> tuple[int, ...]:
        pads = self.get("pads", [0] * 2 * axes)
        if pads[:axes] != pads[axes:] or self.get("auto_pad") != b"NOTSET":
            raise InputError(f"The node {self.output!r} is not padded alike on both sides.")
        return tuple(pads[:axes])

    def axes(self) -> tuple[int, ...]:
        """Of a reduction."""
        return tuple(self.stored[1].tolist() if 1 in self.stored else self.get("axes"))

    def bounds(self) -> tuple[int, int, int]:
        """Of a slice: its axis, start and end."""
        (begin,), (end,), (axis,) = (self.stored[i].tolist() for i in range(1, 4))
        return axis, *slice(begin, end).indices(self.shapes[0][axis])[:2]


def _attributes(node: onnx.NodeProto, opset: int) -> dict[str, Any]:
    known = onnx.defs.get_schema(node.op_type, opset).attributes if onnx.defs.has(node.op_type) else {}
    defaults = [entry.default_value for entry in known.values() if entry.default_value.name]
    return {entry.name: onnx.helper.get_attribute_value(entry) for entry in (*defaults, *node.attribute)}


def _shapes(model: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    graph = onnx.shape_inference.infer_shapes(models.with_batch_size(model, PROBE_ROWS), data_prop=True).graph
    ports = (*graph.input, *graph.value_info, *graph.output)
    found = {port.name: tuple(axis.dim_value for axis in port.type.tensor_type.shape.dim) for port in ports}
    return found | {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}


def picked_columns(node: onnx.NodeProto, makers: dict[str, onnx.NodeProto]) -> str | None:
    """The name of the row of places, if a node is the last of `GraphBuilder.pick_columns`."""
    places = makers.get(node.input[-1]) if node.op_type == "GatherElements" else None
    return places.input[0] if places is not None and places.op_type == "Expand" else None


def nodes_of(model: onnx.ModelProto) -> list[OnnxNode]:
    """The nodes that the outputs depend on, each after its inputs."""
    arrays, shapes = models.arrays(model), _shapes(model)
    makers = {node.output[0]: node for node in model.graph.node}
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    needed, found = {port.name for port in model.graph.output}, list[OnnxNode]()
    for node in reversed(model.graph.node):
        if node.output[0] in needed:
            kind, inputs = node.op_type, list(node.input)
            if (places := picked_columns(node, makers)) in arrays:
                kind, inputs[1], arrays[places] = "PickColumns", places, arrays[places].ravel()
            stored = {i: arrays[name] for i, name in enumerate(inputs) if name in arrays}
            sizes = [shapes.get(name, ()) for name in inputs]
            found.append(
                OnnxNode(
                    kind,
                    inputs,
                    node.output[0],
                    stored,
                    sizes,
                    _attributes(node, opset),
                    shapes.get(node.output[0], ()),
                )
            )
            needed.update(inputs)
    return found[::-1]


def flops_per_position(model: onnx.ModelProto) -> int:
    """Of a forward pass: two for each product in its convolutions and matrix multiplications."""
    products = (
        math.prod(n.shape) * (math.prod(n.shapes[1][1:]) if n.kind == "Conv" else n.shapes[0][-1])
        for n in nodes_of(model)
        if n.kind in ("Conv", "Gemm", "MatMul")
    )
    return 2 * sum(products) // PROBE_ROWS
