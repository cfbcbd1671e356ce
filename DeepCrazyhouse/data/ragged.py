"""Rows of different lengths, stored end to end in one array."""

import numpy as np

from crazyengine.jit import Array, kernel


def starts_of(lengths: Array) -> Array:
    starts: Array = np.cumsum(lengths, dtype=np.int64) - lengths
    return starts


@kernel
def _copy_rows(values: Array, starts: Array, lengths: Array, out: Array) -> None:
    end = 0
    for row in range(len(starts)):
        source, target = values[starts[row] : starts[row] + lengths[row]], out[end : end + lengths[row]]
        for i in range(len(source)):
            target[i] = source[i]
        end += lengths[row]


def take_rows(values: Array, starts: Array, lengths: Array) -> Array:
    """The given stretches of `values`, end to end."""
    out = np.empty(lengths.sum(), values.dtype)
    # Copied as read-only bytes, so that one compiled kernel serves every type.
    raw, size = np.frombuffer(values.data.toreadonly(), np.uint8), values.itemsize
    _copy_rows(raw, starts.astype(np.int64) * size, lengths.astype(np.int64) * size, out.view(np.uint8))
    return out
