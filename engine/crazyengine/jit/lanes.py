"""Arithmetic on 32 numbers at once, which the processor keeps in vector registers.

The compiler vectorizes a plain loop over a row, but it writes a running sum back to memory after every row. With
`Lanes`, a sum over many rows stays in registers. LLVM splits the 32 lanes into whatever vectors the processor has.

Each function says in Python what it computes, and `lane_intrinsics` has its instructions. An array must be contiguous.
"""

import numpy as np

from crazyengine.jit import Array, compiled_as, lane_intrinsics
from crazyengine.jit.interpreted import Unwrapped

LANES = lane_intrinsics.LANES

Lanes = Array
"""LANES numbers, which are all float32 or all int16."""


@compiled_as(lane_intrinsics.load)
def load(values: Array, start: int) -> Lanes:
    """Read from `start` on. int8 is widened to int16, so that many such rows can be added."""
    lanes = np.asarray(values[start : start + LANES])
    return lanes.astype(np.int16 if lanes.dtype == np.int8 else lanes.dtype).view(Unwrapped)


@compiled_as(lane_intrinsics.store)
def store(values: Array, start: int, lanes: Lanes) -> None:
    values[start : start + LANES] = lanes


@compiled_as(lane_intrinsics.broadcast)
def broadcast(number: float) -> Lanes:
    """The number as a float32 in every lane."""
    return np.full(LANES, number, np.float32).view(Unwrapped)


@compiled_as(lane_intrinsics.to_float)
def to_float(lanes: Lanes) -> Lanes:
    return lanes.astype(np.float32)


@compiled_as(lane_intrinsics.add)
def add(first: Lanes, second: Lanes) -> Lanes:
    result: Lanes = first + second
    return result


@compiled_as(lane_intrinsics.multiply)
def multiply(first: Lanes, second: Lanes) -> Lanes:
    result: Lanes = first * second
    return result


@compiled_as(lane_intrinsics.multiply_add)
def multiply_add(first: Lanes, second: Lanes, addend: Lanes) -> Lanes:
    result: Lanes = first * second + addend
    return result


@compiled_as(lane_intrinsics.maximum)
def maximum(first: Lanes, second: Lanes) -> Lanes:
    result: Lanes = np.maximum(first, second)
    return result


@compiled_as(lane_intrinsics.where_positive)
def where_positive(test: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    result: Lanes = np.where(test > 0, chosen, otherwise).view(Unwrapped)
    return result


@compiled_as(lane_intrinsics.total)
def total(lanes: Lanes) -> float:
    """The sum of the lanes, which are added in no fixed order."""
    result: float = np.asarray(lanes).sum()
    return result


@compiled_as(lane_intrinsics.positive)
def positive(lanes: Lanes) -> int:
    """A mask with one bit for each lane that is above zero."""
    return sum(1 << lane for lane, number in enumerate(lanes) if number > 0)
