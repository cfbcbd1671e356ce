"""Rewriting what exporters leave in a graph, mostly arithmetic on shapes, as the few operators that we write."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx

from crazyengine.inference import INPUT
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor
from DeepCrazyhouse.nets.onnx_nodes import picked_columns


class _Rewriter:
    def __init__(self, model: onnx.ModelProto, tensors: Mapping[str, Array]) -> None:
        self._tensors, self._makers = tensors, {name: node for node in model.graph.node for name in node.output}
        self.g = GraphBuilder(tensors[INPUT].shape[1], board=tensors[INPUT].shape[2:])
        self.learned: list[str] = []
        self._weights, self._made = set(models.arrays(model)), {INPUT: self.g.input, "": Tensor("", 0)}
        varying = {INPUT}
        for node in model.graph.node:
            if node.op_type != "Shape" and varying & set(node.input):
                varying.update(node.output)
        self._varying = varying

    def made(self, name: str) -> Tensor:
        """What does not depend on the planes' values is stored."""
        if name not in self._made:
            self._made[name] = Tensor(self.g.array(name, self._tensors[name]), 0)
            if name in self._weights and self._tensors[name].size > 1 and self._tensors[name].dtype.kind == "f":
                self.learned.append(name)
        return self._made[name]

    def add(self, node: onnx.NodeProto) -> None:
        for place, name in enumerate(node.output[: None if node.op_type == "Split" else 1]):
            if name in self._varying:
                self._made[name] = self._rewritten(node, name, place)

    def _rewritten(self, node: onnx.NodeProto, name: str, place: int) -> Tensor:
        g, kind, x, shape = self.g, node.op_type, self.made(node.input[0]), self._tensors[name].shape
        attributes: dict[str, Any] = {own.name: onnx.helper.get_attribute_value(own) for own in node.attribute}

        def constant(part: str, values: Any) -> str:
            return g.array(f"{name}.{part}", np.asarray(values))

        def piece() -> Tensor:
            axis = attributes.get("axis", 0)
            begin = sum(self._tensors[earlier].shape[axis] for earlier in node.output[:place])
            bounds = {"begin": begin, "end": begin + shape[axis], "axis": axis}
            return g.op("Slice", name, x, *(constant(key, [value]) for key, value in bounds.items()))

        def clipped() -> Tensor:
            low, high = (self._tensors.get(own) for own in [*node.input[1:], "", ""][:2])
            raised = g.op("Max", f"{name}.raised", x, constant("low", [-1e30 if low is None else float(low)]))
            return g.op("Min", name, raised, constant("high", [1e30 if high is None else float(high)]))

        special: dict[str, Callable[[], Tensor]] = {
            **dict.fromkeys(["Reshape", "Flatten", "Squeeze", "Unsqueeze"], lambda: g.reshape(name, x, *shape[1:])),
            "Clip": clipped,
            "Expand": lambda: x,  # arithmetic broadcasts by itself
            "HardSwish": lambda: g.op("Mul", name, x, g.op("HardSigmoid", f"{name}.gate", x, alpha=1 / 6).name),
            "Split": piece,
        }
        if places := picked_columns(node, self._makers):
            return g.pick_columns(name, x, self._tensors[places])
        if kind in special:
            return special[kind]()
        others = [self.made(other).name for other in node.input[1:]]
        if kind == "Gemm" and not attributes.get("transB"):
            others[0], attributes["transB"] = constant("weight", self._tensors[node.input[1]].T), 1
        return g.op(kind, name, x, *others, **attributes)


def simplified(model: onnx.ModelProto, tensors: Mapping[str, Array]) -> onnx.ModelProto:
    """`tensors` has every value of one run. The caller must check the result, which suits only the usual graphs."""
    rewriter = _Rewriter(model, tensors)
    for node in model.graph.node:
        rewriter.add(node)
    names = [port.name for port in model.graph.output]
    simple = rewriter.g.finish({name: rewriter.made(name)._replace(width=tensors[name].shape[1]) for name in names})
    models.declare_learned(simple, rewriter.learned)
    return models.with_outputs(simple, names)
