"""Rows of different lengths, stored end to end in one array."""

import numpy as np

from crazyengine.jit import Array


def starts_of(lengths: Array) -> Array:
    starts: Array = np.cumsum(lengths, dtype=np.int64) - lengths
    return starts


def take_rows(values: Array, starts: Array, lengths: Array) -> Array:
    """The given stretches of `values`, end to end."""
    if not len(starts):
        return values[:0]
    # Neighbouring rows are copied in one piece.
    ends = starts + lengths
    gaps = np.flatnonzero(starts[1:] != ends[:-1])
    pieces = zip(starts[np.r_[0, gaps + 1]].tolist(), ends[np.r_[gaps, -1]].tolist(), strict=True)
    view = np.ascontiguousarray(values).data
    return np.frombuffer(bytearray().join([view[start:end] for start, end in pieces]), values.dtype)
