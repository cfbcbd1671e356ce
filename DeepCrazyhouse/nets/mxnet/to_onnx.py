"""Converts an MXNet model to an ONNX model. This needs no MXNet.

A graph that was saved in training ends in loss layers, which take labels as further inputs. The conversion walks back
from each head past its losses and softmaxes to the logits, and keeps only the nodes that those logits depend on.
"""

import contextlib
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from crazyengine.convolutional.layout import as_plane_layout
from crazyengine.convolutional.layouts import PLANE_LAYOUTS
from crazyengine.errors import InputError, unknown_name
from crazyengine.interfaces import INPUT
from crazyengine.kinds import find_layout
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor
from DeepCrazyhouse.nets.importing.detect_layout import OUTPUT_NAMES, name_outputs
from DeepCrazyhouse.nets.mxnet.operators import IDENTITY_OPERATORS, OPERATORS, MXNetLayer
from DeepCrazyhouse.nets.mxnet.pair import METADATA, VARIABLE, MXNetPair, SymbolNode

_SOFTMAX_OPERATORS = ("SoftmaxActivation", "softmax")
_MAX_NAMES_IN_MESSAGE = 4


class NodeOutput(NamedTuple):
    """Identifies a tensor in an MXNet graph."""

    node_index: int
    output_index: int


class ConvertedPair(NamedTuple):
    """The ONNX model, and where its input and outputs are in the MXNet graph."""

    model: onnx.ModelProto
    outputs: dict[str, NodeOutput]  # by the name of the ONNX model's output
    input_name: str


def pair_to_onnx(
    pair: MXNetPair, output_names: Sequence[str] = (), input_shape: Sequence[int] | None = None
) -> ConvertedPair:
    """Convert the graph up to MXNet's `output_names`, or by default up to the logits of its heads.

    The model gets the metadata that the pair has. Raises InputError if the pair is damaged or cannot be converted.
    """
    try:
        converter = _SymbolConverter(pair, output_names)
        metadata = json.loads(_attributes(converter.input_node).get(METADATA, "{}"))
        layout = find_layout(metadata["layout"], metadata.get("variant")) if "layout" in metadata else None
        if input_shape:
            converted = converter.convert(input_shape)
        elif layout:
            converted = converter.convert(as_plane_layout(layout).shape)
        else:
            converted = converter.convert_with_unknown_shape()
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The MXNet graph is damaged ({error!r}).") from error
    if not all(np.isfinite(values).all() for values in pair.arrays.values()):
        raise InputError("The MXNet model has weights that are not numbers.")

    # What the conversion has just found out takes precedence over what the pair states.
    metadata |= models.metadata(converted.model)
    models.set_metadata(converted.model, **metadata)
    if layout:
        models.set_required_metadata(converted.model, layout)
    return converted


class _SymbolConverter:
    """Finds the part of an MXNet graph that the outputs need, and converts it for a given shape of the input."""

    def __init__(self, pair: MXNetPair, output_names: Sequence[str]) -> None:
        self._nodes: list[SymbolNode] = pair.symbol["nodes"]
        self._arrays = pair.arrays_by_name()
        if output_names:
            heads = [self._find_output(name) for name in output_names]
        else:
            heads = [_node_output(head) for head in pair.symbol["heads"]]
        self._heads = [self._logits_of(head) for head in heads]
        self._needed = self._needed_tensors()
        needed_nodes = [self._nodes[tensor.node_index] for tensor in self._needed]
        _check_operators(needed_nodes)
        self.input_node = self._find_input(needed_nodes)

    def _find_output(self, name: str) -> NodeOutput:
        indices = {node["name"]: index for index, node in enumerate(self._nodes)}
        node_name = name.removesuffix("_output")
        if node_name not in indices:
            raise unknown_name("output", name, (f"{node['name']}_output" for node in self._nodes if node["inputs"]))
        return NodeOutput(node_index=indices[node_name], output_index=0)

    def _is_loss(self, node: SymbolNode) -> bool:
        """Tell whether only a node's first input matters in play. Any others are labels."""
        if node["op"] == "Custom":
            last_input = _node_output(node["inputs"][-1])
            return self._nodes[last_input.node_index]["name"].endswith("label")
        return node["op"] == "SoftmaxOutput" or node["op"] in IDENTITY_OPERATORS

    def _inputs_of(self, node: SymbolNode) -> list[NodeOutput]:
        """Return a node's inputs without the labels."""
        inputs = node["inputs"][:1] if self._is_loss(node) else node["inputs"]
        return [_node_output(entry) for entry in inputs]

    def _logits_of(self, head: NodeOutput) -> NodeOutput:
        """Walk back from a head past its losses and softmaxes."""
        while True:
            node = self._nodes[head.node_index]
            if not (self._is_loss(node) or node["op"] in _SOFTMAX_OPERATORS):
                return head
            source = self._inputs_of(node)[0]
            if source >= head:  # Only a damaged graph refers forward, and following that might never end.
                return head
            head = source

    def _needed_tensors(self) -> list[NodeOutput]:
        """Return the heads and all that they depend on, in the order of the nodes."""
        needed = set(self._heads)
        # A node comes after its inputs, so one pass from the end finds everything.
        for index in reversed(range(len(self._nodes))):
            if any(tensor.node_index == index for tensor in needed):
                needed.update(self._inputs_of(self._nodes[index]))
        return sorted(needed)

    def _find_input(self, nodes: Sequence[SymbolNode]) -> SymbolNode:
        """Return the one variable that has no stored array."""
        inputs = [node for node in nodes if node["op"] == VARIABLE and node["name"] not in self._arrays]
        if len(inputs) != 1:
            names = ", ".join(node["name"] for node in inputs[:_MAX_NAMES_IN_MESSAGE]) or "none"
            raise InputError(f"The weights do not fit the MXNet graph. It must have one input, but has: {names}.")
        return inputs[0]

    def _input_channels(self) -> int | None:
        """Tell the number of input planes from the weights of a convolution or a normalization that takes them."""
        for tensor in self._needed:
            node = self._nodes[tensor.node_index]
            if node["op"] not in ("Convolution", "BatchNorm"):
                continue
            sources = [self._nodes[source.node_index] for source in self._inputs_of(node)]
            if sources[0] is self.input_node:
                weight = self._arrays[sources[1]["name"]]
                if weight.ndim == 1:
                    return len(weight)
                groups = int(_attributes(node).get("num_group", 1))
                return int(weight.shape[1]) * groups
        return None

    def convert_with_unknown_shape(self) -> ConvertedPair:
        """Try the shapes of the layouts in turn, since a symbol file does not store the shape of its input."""
        channels = self._input_channels()
        fitting = [layout.shape for layout in PLANE_LAYOUTS.values() if channels is None or layout.channels == channels]
        # A network that fits no layout is converted for a chess board, so that a later message can name its shapes.
        shapes = list(dict.fromkeys(fitting)) or [(channels or 0, 8, 8)]
        for shape in shapes[:-1]:
            with contextlib.suppress(InputError):
                return self.convert(shape)
        return self.convert(shapes[-1])

    def convert(self, input_shape: Sequence[int]) -> ConvertedPair:
        """Build the ONNX model. Raises InputError if a layer does not fit that shape or cannot be expressed."""
        builder = GraphBuilder(input_shape)
        tensors: dict[NodeOutput, Tensor] = {}
        learned_names = []
        for source, name in self._unique_names().items():
            node = self._nodes[source.node_index]
            if node is self.input_node:
                tensors[source] = builder.input
            elif node["op"] == VARIABLE:
                tensors[source] = builder.array(name, self._arrays[node["name"]])
                if _is_learned(node):
                    learned_names.append(name)
            else:
                layer = MXNetLayer(
                    builder=builder,
                    name=name,
                    inputs=[tensors[entry] for entry in self._inputs_of(node)],
                    attributes=_attributes(node),
                    output_index=source.output_index,
                )
                tensors[source] = _convert_layer(node, layer)

        widths = {head: math.prod(builder.shape_of(tensors[head])[1:]) for head in self._heads}
        heads = name_outputs(widths)
        outputs = {name: _as_rows(builder, name, tensors[head], widths[head]) for name, head in heads.items()}
        model = builder.finish(outputs)
        models.declare_learned(model, learned_names)
        return ConvertedPair(model=model, outputs=heads, input_name=self.input_node["name"])

    def _unique_names(self) -> dict[NodeOutput, str]:
        """Name each needed tensor like its node. ONNX needs unique names, so a name that is taken gains underscores."""
        taken = {INPUT, *OUTPUT_NAMES}
        names = {}
        for tensor in self._needed:
            name = self._nodes[tensor.node_index]["name"]
            while name in taken:
                name += "_"
            taken.add(name)
            names[tensor] = name
        return names


def _node_output(entry: Sequence[int]) -> NodeOutput:
    """Read a reference to a tensor as a symbol file stores it."""
    return NodeOutput(node_index=entry[0], output_index=entry[1])


def _attributes(node: Mapping[str, Any]) -> dict[str, str]:
    """Return a node's attributes, which older versions of MXNet stored under other keys."""
    return {name: value for key in ("param", "attr", "attrs") for name, value in node.get(key, {}).items()}


def _is_learned(variable: SymbolNode) -> bool:
    attributes = _attributes(variable)
    is_gluon_constant = attributes.get("__init__", "").startswith("Constant_")
    return float(attributes.get("__lr_mult__", 1)) > 0 and not is_gluon_constant


def _check_operators(nodes: Sequence[SymbolNode]) -> None:
    unknown = {node["op"]: node["name"] for node in nodes if node["op"] != VARIABLE and node["op"] not in OPERATORS}
    if unknown:
        listing = ", ".join(f"{op} (node {name!r})" for op, name in unknown.items())
        raise InputError(f"The MXNet model has operators that cannot be converted: {listing}.")


def _convert_layer(node: SymbolNode, layer: MXNetLayer) -> Tensor:
    try:
        output = OPERATORS[node["op"]](layer)
        layer.builder.shape_of(output)  # This raises ValueError if the layer does not fit its inputs.
    except ValueError as error:
        raise InputError(f"{node['op']} (node {node['name']!r}) cannot be converted: {error}") from error
    return output


def _as_rows(builder: GraphBuilder, name: str, head: Tensor, width: int) -> Tensor:
    """Return a head in the shape (positions, width)."""
    if len(builder.shape_of(head)) == 2:
        return head._replace(width=width)
    return builder.flatten(f"{name}.flat", head, width)
