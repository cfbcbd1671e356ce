"""Operators of imported graphs that are written with simpler ones, which both back ends can train."""

import math
from collections.abc import Sequence

from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor

_CUBIC_OF_GELU_BY_TANH = 0.044715


def _with_number(builder: GraphBuilder, op_type: str, name: str, x: Tensor, number: float) -> Tensor:
    return builder.op(op_type, name, x, builder.array(f"{name}.number", [number]))


def gelu(builder: GraphBuilder, name: str, x: Tensor, by_tanh: bool = False) -> Tensor:
    if by_tanh:
        square = builder.op("Mul", f"{name}.square", x, x)
        factor = _with_number(builder, "Mul", f"{name}.bend", square, _CUBIC_OF_GELU_BY_TANH)
        factor = _with_number(builder, "Add", f"{name}.factor", factor, 1.0)
        scaled = _with_number(builder, "Mul", f"{name}.scaled", x, math.sqrt(2 / math.pi))
        step = builder.op("Tanh", f"{name}.step", builder.op("Mul", f"{name}.cubic", scaled, factor))
    else:
        step = builder.op("Erf", f"{name}.step", _with_number(builder, "Mul", f"{name}.scaled", x, math.sqrt(0.5)))
    gate = _with_number(builder, "Add", f"{name}.raised", step, 1.0)
    return builder.op("Mul", name, x, _with_number(builder, "Mul", f"{name}.gate", gate, 0.5))


def layer_norm(
    builder: GraphBuilder, name: str, x: Tensor, scale: Tensor, bias: Tensor | None, axes: Sequence[int], epsilon: float
) -> Tensor:
    centred = builder.op("Sub", f"{name}.centred", x, builder.op("ReduceMean", f"{name}.mean", x, axes=axes))
    squares = builder.op("Mul", f"{name}.squares", centred, centred)
    variance = builder.op("ReduceMean", f"{name}.variance", squares, axes=axes)
    deviation = builder.op("Sqrt", f"{name}.deviation", _with_number(builder, "Add", f"{name}.safe", variance, epsilon))
    normalized = builder.op("Div", f"{name}.normalized", centred, deviation)
    if bias is None:
        return builder.op("Mul", name, normalized, scale)
    return builder.op("Add", name, builder.op("Mul", f"{name}.stretched", normalized, scale), bias)
