"""Arithmetic on 32 numbers at once, which the processor keeps in vector registers.

The compiler vectorizes a plain loop over a row, but it writes a running sum back to memory after every row. With
`Lanes`, a sum over many rows stays in registers. LLVM splits the 32 lanes into whatever vectors the processor has.

Each function says in Python what it computes, and `lane_intrinsics` has its instructions. An array must be contiguous.
"""

from typing import Any

import numpy as np

from crazyengine.jit import Array, compiled_as, lane_intrinsics

LANES = lane_intrinsics.LANES

Lanes = tuple[Any, ...]
"""LANES numbers, which are all float32 or all int16."""


@compiled_as(lane_intrinsics.load)
def load(values: Array, start: int) -> Lanes:
    """Read from `start` on. int8 is widened to int16, so that many such rows can be added."""
    return tuple(values[start : start + LANES])


@compiled_as(lane_intrinsics.store)
def store(values: Array, start: int, lanes: Lanes) -> None:
    values[start : start + LANES] = lanes


@compiled_as(lane_intrinsics.broadcast)
def broadcast(number: float) -> Lanes:
    """The number as a float32 in every lane."""
    return (np.float32(number),) * LANES


@compiled_as(lane_intrinsics.to_float)
def to_float(lanes: Lanes) -> Lanes:
    return tuple(map(np.float32, lanes))


@compiled_as(lane_intrinsics.add)
def add(first: Lanes, second: Lanes) -> Lanes:
    return tuple(np.add(first, second))


@compiled_as(lane_intrinsics.multiply)
def multiply(first: Lanes, second: Lanes) -> Lanes:
    return tuple(np.multiply(first, second))


@compiled_as(lane_intrinsics.multiply_add)
def multiply_add(first: Lanes, second: Lanes, addend: Lanes) -> Lanes:
    return tuple(np.multiply(first, second) + addend)


@compiled_as(lane_intrinsics.maximum)
def maximum(first: Lanes, second: Lanes) -> Lanes:
    return tuple(np.maximum(first, second))


@compiled_as(lane_intrinsics.total)
def total(lanes: Lanes) -> float:
    """The sum of the lanes, which are added in no fixed order."""
    result: float = sum(lanes)
    return result


@compiled_as(lane_intrinsics.positive)
def positive(lanes: Lanes) -> int:
    """A mask with one bit for each lane that is above zero."""
    return sum(1 << lane for lane, number in enumerate(lanes) if number > 0)
