"""Arrays that have their cache lines to themselves.

A record or a set of lanes then never straddles two lines, and two threads never fight over one by accident.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from crazyengine.jit import Array

_CACHE_LINE_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 2 * _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + size].view(dtype).reshape(shape)


def cache_aligned(values: Array) -> Array:
    copy = aligned_zeros(values.shape, values.dtype)
    copy[...] = values
    return copy
