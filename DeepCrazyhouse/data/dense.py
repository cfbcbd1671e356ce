"""The `planes` format: every position as input planes and a flat policy, under CrazyAra's array names."""

from collections.abc import Iterator

import numcodecs
import numpy as np
import zarr

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT, Games
from DeepCrazyhouse.data.parts import PartWriter, read_array
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import Samples, join_samples, samples_of

_CHUNK_ROWS = 128
_SLAB_ROWS = 32 * _CHUNK_ROWS  # what is read at a time


def _slices(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def flat_policies(samples: Samples, layout: Layout) -> Array:
    """[positions, flat labels]: int16 for played moves, float32 for search distributions."""
    order = layout.policy(flat=True)
    policies = np.zeros((samples.size, order.size), np.int16 if (samples.target_weights == 1).all() else np.float32)
    rows = np.repeat(np.arange(samples.size), samples.target_lengths)
    policies[rows, order.index[samples.target_labels]] = samples.target_weights
    return policies


def add_planes(part: PartWriter, games: Games, layout: Layout, compression: str, level: int) -> None:
    samples, codec = samples_of(games), numcodecs.Blosc(compression, level, numcodecs.Blosc.SHUFFLE)
    chunks = [samples.select(np.arange(rows.start, rows.stop)) for rows in _slices(samples.size, _CHUNK_ROWS)]
    part.add("x", (layout.encode(chunk.positions, normalize=False) for chunk in chunks), codec)
    part.add("y_policy", (flat_policies(chunk, layout) for chunk in chunks), codec)
    has_result = samples.results != NO_RESULT
    part.add("start_indices", [starts_of(games.lengths).astype(np.int32)], codec)
    part.add("y_value", [(samples.results * has_result).astype(np.int16)], codec)
    part.add("plys_to_end", [samples.plies_left], codec)
    part.add("has_result", [has_result], codec)
    part.add("y_eval", [samples.evals], codec)


def samples_from_planes(layout: Layout, x: Array, y_value: Array, y_policy: Array) -> Samples:
    """Samples from stored (integer) or normalized (float) planes, and flat or map policies.

    Planes are turned back into positions, which take a fortieth of the memory and have legal moves.
    """
    rows, columns = np.nonzero(y_policy)
    lengths = np.bincount(rows, minlength=len(x)).astype(np.int16)
    if not lengths.all():
        raise InputError(f"Row {lengths.argmin()} of the policies is all zero.")
    return Samples(
        layout.decode(x, normalized=x.dtype.kind == "f"),
        np.sign(y_value).astype(np.int8).ravel(),
        np.full(len(x), NO_EVAL, np.int16),
        np.zeros(len(x), np.int16),
        lengths,
        layout.policy_of_size(y_policy.shape[1]).labels[columns],
        y_policy[rows, columns].astype(np.float32),
    )


def read_planes(group: zarr.Group, layout: Layout) -> Samples:
    x, y_policy, y_value = (read_array(group, name) for name in ("x", "y_policy", "y_value"))
    y_value = y_value[:]
    samples = join_samples(
        [
            samples_from_planes(layout, x[rows], y_value[rows], y_policy[rows])
            for rows in _slices(len(y_value), _SLAB_ROWS)
        ]
    )
    samples.results[~read_array(group, "has_result")[:]] = NO_RESULT
    return samples._replace(evals=read_array(group, "y_eval")[:], plies_left=read_array(group, "plys_to_end")[:])
