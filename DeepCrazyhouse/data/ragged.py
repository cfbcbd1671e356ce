"""Ragged arrays: rows of different lengths, stored end to end in one flat array."""

import numpy as np

from crazyengine.jit import Array, kernel


def starts_of(lengths: Array) -> Array:
    """Return the index at which each row starts."""
    starts: Array = np.cumsum(lengths, dtype=np.int64) - lengths
    return starts


@kernel
def _copy_rows(values: Array, starts: Array, lengths: Array, out: Array) -> None:
    filled = 0
    for row in range(len(starts)):
        source = values[starts[row] : starts[row] + lengths[row]]
        destination = out[filled : filled + lengths[row]]
        for i in range(len(source)):
            destination[i] = source[i]
        filled += lengths[row]


def take_rows(values: Array, starts: Array, lengths: Array) -> Array:
    """Copy the rows of `values` that have the given starts and lengths into a new ragged array."""
    out = np.empty(lengths.sum(), values.dtype)
    # The kernel always sees read-only bytes, so that it is compiled only once for all types.
    _copy_rows(
        values=np.frombuffer(values.data.toreadonly(), np.uint8),
        starts=starts.astype(np.int64) * values.itemsize,
        lengths=lengths.astype(np.int64) * values.itemsize,
        out=out.view(np.uint8),
    )
    return out
