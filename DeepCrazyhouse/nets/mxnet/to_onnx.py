"""An MXNet model as an ONNX one, without its losses."""

import contextlib
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from crazyengine.encoding.layouts import LAYOUTS, find_layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.inference import AUXILIARY, PLIES, POLICY, VALUE, WDL
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor
from DeepCrazyhouse.nets.importing.detect_layout import name_outputs
from DeepCrazyhouse.nets.mxnet.operators import OPERATORS, PASSING_ON, Layer
from DeepCrazyhouse.nets.mxnet.pair import METADATA, MXNetPair

Entry = tuple[int, int]
"""A node's number, and which of its outputs."""

_SOFTMAXES = ("SoftmaxActivation", "softmax")


class ConvertedPair(NamedTuple):
    model: onnx.ModelProto
    entries: dict[str, Entry]  # where each of its outputs is in the MXNet graph
    input_name: str


def _attributes(node: dict[str, Any]) -> dict[str, str]:
    return {key: value for field in ("param", "attr", "attrs") for key, value in node.get(field, {}).items()}


def _is_learned(variable: dict[str, Any]) -> bool:
    attributes = _attributes(variable)
    return float(attributes.get("__lr_mult__", 1)) > 0 and not attributes.get("__init__", "").startswith("Constant_")


class _Graph:
    def __init__(self, pair: MXNetPair, output_names: Sequence[str]) -> None:
        self._nodes: list[dict[str, Any]] = pair.symbol["nodes"]
        self._arrays = {key.removeprefix("arg:").removeprefix("aux:"): values for key, values in pair.arrays.items()}
        heads = [self._named(name) for name in output_names] or [(head[0], head[1]) for head in pair.symbol["heads"]]
        self._heads = [self._logits(head) for head in heads]
        needed = set(self._heads)
        for number in reversed(range(len(self._nodes))):  # a node comes after its inputs
            if any(entry[0] == number for entry in needed):
                needed.update(self._inputs(number))
        self._entries = sorted(needed)
        nodes = [self._nodes[number] for number, _ in self._entries]
        if unknown := {node["op"]: node["name"] for node in nodes if node["op"] not in ("null", *OPERATORS)}:
            listing = ", ".join(f"{op} (node {name!r})" for op, name in unknown.items())
            raise InputError(f"The MXNet model has operators that cannot be converted: {listing}.")
        free = [node for node in nodes if node["op"] == "null" and node["name"] not in self._arrays]
        if len(free) != 1:
            names = ", ".join(node["name"] for node in free[:4]) or "none"
            raise InputError(f"The weights do not fit the MXNet graph. It must have one input, but has: {names}.")
        self.input = free[0]

    def _named(self, name: str) -> Entry:
        numbers = {node["name"]: number for number, node in enumerate(self._nodes)}
        if (bare := name.removesuffix("_output")) not in numbers:
            raise unknown_name("output", name, (f"{node['name']}_output" for node in self._nodes if node["inputs"]))
        return numbers[bare], 0

    def _is_loss(self, number: int) -> bool:
        """Then its other inputs are labels."""
        node = self._nodes[number]
        has_label = node["op"] == "Custom" and self._nodes[node["inputs"][-1][0]]["name"].endswith("label")
        return has_label or node["op"] in (*PASSING_ON, "SoftmaxOutput")

    def _inputs(self, number: int) -> list[Entry]:
        return [(entry[0], entry[1]) for entry in self._nodes[number]["inputs"][: 1 if self._is_loss(number) else None]]

    def _logits(self, head: Entry) -> Entry:
        while (self._is_loss(head[0]) or self._nodes[head[0]]["op"] in _SOFTMAXES) and self._inputs(head[0])[0] < head:
            head = self._inputs(head[0])[0]
        return head

    def shapes(self) -> list[tuple[int, int, int]]:
        """Those that the input may have."""
        channels = self._channels()
        known = dict.fromkeys(layout.shape for layout in LAYOUTS.values() if channels in (None, layout.channels))
        return list(known) or [(channels or 0, 8, 8)]

    def _channels(self) -> int | None:
        """Those of the input, if a convolution or a normalization takes it."""
        for number, _ in self._entries:
            node = self._nodes[number]
            if node["op"] in ("Convolution", "BatchNorm") and self._nodes[node["inputs"][0][0]] is self.input:
                weights = self._arrays[self._nodes[node["inputs"][1][0]]["name"]]
                return (
                    len(weights) if weights.ndim == 1 else weights.shape[1] * int(_attributes(node).get("num_group", 1))
                )
        return None

    def build(self, shape: Sequence[int]) -> ConvertedPair:
        g, taken = GraphBuilder(shape[0], board=shape[1:]), {VALUE, POLICY, PLIES, WDL, AUXILIARY, "data"}
        tensors: dict[Entry, Tensor] = {}
        learned = []
        for entry in self._entries:
            node = self._nodes[entry[0]]
            name = node["name"]
            while name in taken:
                name += "_"
            taken.add(name)
            if node["op"] == "null":
                tensors[entry] = g.input if node is self.input else Tensor(g.array(name, self._arrays[node["name"]]), 0)
                if node is not self.input and _is_learned(node):
                    learned.append(name)
                continue
            layer = Layer(g, name, [tensors[source] for source in self._inputs(entry[0])], _attributes(node), entry[1])
            try:
                tensors[entry] = OPERATORS[node["op"]](layer)
                g.shape(tensors[entry])
            except ValueError as error:
                raise InputError(f"{node['op']} (node {node['name']!r}) cannot be converted: {error}") from error
        widths = {head: math.prod(g.shape(tensors[head])[1:]) for head in self._heads}
        entries = name_outputs(widths)
        outputs = {}
        for name, head in entries.items():
            x = tensors[head]._replace(width=widths[head])
            outputs[name] = x if len(g.shape(x)) == 2 else g.flatten(f"{name}.flat", x, x.width)
        model = g.finish(outputs)
        models.declare_learned(model, learned)
        return ConvertedPair(model, entries, self.input["name"])


def pair_to_onnx(
    pair: MXNetPair, output_names: Sequence[str] = (), input_shape: Sequence[int] | None = None
) -> ConvertedPair:
    """The graph up to `output_names`, or up to its heads' logits, with the metadata that the pair has."""
    try:
        graph = _Graph(pair, output_names)
        entries = json.loads(_attributes(graph.input).get(METADATA, "{}"))
        layout = find_layout(entries["layout"], entries.get("variant")) if "layout" in entries else None
        converted = _build_first(graph, [input_shape] if input_shape else [layout.shape] if layout else graph.shapes())
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The MXNet graph is damaged ({error!r}).") from error
    if not all(np.isfinite(values).all() for values in pair.arrays.values()):
        raise InputError("The MXNet model has weights that are not numbers.")
    models.set_metadata(converted.model, **entries | models.metadata(converted.model))
    if layout:
        models.label(converted.model, layout)
    return converted


def _build_first(graph: _Graph, shapes: Sequence[Sequence[int]]) -> ConvertedPair:
    """A symbol file does not store its input's shape, so the first that works is taken."""
    for shape in shapes[:-1]:
        with contextlib.suppress(InputError):
            return graph.build(shape)
    return graph.build(shapes[-1])
