"""Lists the nodes of an ONNX graph with all that is needed to rebuild them in MXNet or PyTorch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import onnx

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import PROBE_BATCH_SIZE

PICK_COLUMNS = "PickColumns"
"""An operator of our own, x[:, columns], which stands for all the nodes that `GraphBuilder.pick_columns` writes."""


class OnnxNode(NamedTuple):
    """One node of a graph. Its shapes are those for a batch of PROBE_BATCH_SIZE."""

    op_type: str  # an ONNX operator, or PICK_COLUMNS
    inputs: list[str]
    output: str
    stored_inputs: dict[int, Array]  # the values of the inputs that are stored arrays, by their index in `inputs`
    input_shapes: list[tuple[int, ...]]
    output_shape: tuple[int, ...]
    attributes: dict[str, Any]  # with ONNX's defaults filled in

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def padding(self, spatial_axes: int) -> tuple[int, ...]:
        """Return the padding of each axis. Raises InputError unless both sides have the same, as the back ends need."""
        pads = self.attribute("pads", [0] * 2 * spatial_axes)
        before = pads[:spatial_axes]
        after = pads[spatial_axes:]
        if before != after or self.attribute("auto_pad") != b"NOTSET":
            raise InputError(f"The node {self.output!r} is not padded alike on both sides.")
        return tuple(before)

    def reduced_axes(self) -> tuple[int, ...]:
        """Return the axes of a reduction, which some operators take as an input and others as an attribute."""
        if 1 in self.stored_inputs:
            return tuple(self.stored_inputs[1].tolist())
        return tuple(self.attribute("axes"))

    def running_statistics(self) -> list[str]:
        """Return the names of a batch normalization's running mean and variance. Other nodes have none."""
        return self.inputs[3:] if self.op_type == "BatchNormalization" else []

    def resize_factor(self) -> int:
        """Return the factor by which a Resize enlarges the board."""
        scales = self.stored_inputs[2]
        return int(scales[-1])

    def slice_bounds(self) -> tuple[int, int, int]:
        """Return the axis, begin and end of a Slice along one axis, without negative or oversized indices."""
        begin = self.stored_inputs[1].item()
        end = self.stored_inputs[2].item()
        axis = self.stored_inputs[3].item()
        taken = range(self.input_shapes[0][axis])[begin:end]
        return axis, taken.start, taken.stop


def nodes_of(model: onnx.ModelProto) -> list[OnnxNode]:
    """Return the nodes that the outputs depend on. Each node comes after those that compute its inputs."""
    arrays = models.arrays(model)
    shapes = _tensor_shapes(model)
    producers = producers_of(model)
    opset = next(entry.version for entry in model.opset_import if not entry.domain)

    needed = {port.name for port in model.graph.output}
    nodes = []
    for node in reversed(model.graph.node):
        output = node.output[0]
        if output not in needed:
            continue
        op_type = node.op_type
        inputs = list(node.input)
        columns = picked_columns(node, producers)
        if columns in arrays:
            op_type = PICK_COLUMNS
            inputs[1] = columns
            arrays[columns] = arrays[columns].ravel()
        needed.update(inputs)
        nodes.append(
            OnnxNode(
                op_type=op_type,
                inputs=inputs,
                output=output,
                stored_inputs={i: arrays[name] for i, name in enumerate(inputs) if name in arrays},
                input_shapes=[shapes.get(name, ()) for name in inputs],
                output_shape=shapes.get(output, ()),
                attributes=_default_attributes(node.op_type, opset) | attributes_of(node),
            )
        )
    return nodes[::-1]


def producers_of(model: onnx.ModelProto) -> dict[str, onnx.NodeProto]:
    """Map the name of each computed tensor to the node that computes it."""
    return {name: node for node in model.graph.node for name in node.output}


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def picked_columns(node: onnx.NodeProto, producers: Mapping[str, onnx.NodeProto]) -> str | None:
    """Return the name of the column indices if `node` is the last that `GraphBuilder.pick_columns` writes."""
    if node.op_type != "GatherElements":
        return None
    expand = producers.get(node.input[-1])
    if expand is None or expand.op_type != "Expand":
        return None
    return str(expand.input[0])


def _default_attributes(op_type: str, opset: int) -> dict[str, Any]:
    if not onnx.defs.has(op_type):
        return {}
    defaults = [attribute.default_value for attribute in onnx.defs.get_schema(op_type, opset).attributes.values()]
    return {default.name: onnx.helper.get_attribute_value(default) for default in defaults if default.name}


def _tensor_shapes(model: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    fixed = models.with_batch_size(model, PROBE_BATCH_SIZE)
    graph = onnx.shape_inference.infer_shapes(fixed, data_prop=True).graph
    computed = {
        tensor.name: tuple(axis.dim_value for axis in tensor.type.tensor_type.shape.dim)
        for tensor in (*graph.input, *graph.value_info, *graph.output)
    }
    stored = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    return computed | stored
