"""The `planes` format: every position as input planes and a flat policy, under CrazyAra's array names."""

import math
from collections.abc import Iterator
from typing import Any

import numcodecs
import numpy as np
import zarr
from chess.pgn import TAG_ROSTER

from crazyengine.encoding.layouts import Layout
from crazyengine.encoding.value import centipawns
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.position import MAX_COUNTER
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT, Games
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.phases import phases_of
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import Samples, join_samples, plies_left_in, samples_of
from DeepCrazyhouse.data.store.manifest import ConversionSettings
from DeepCrazyhouse.data.store.part_reader import read_array
from DeepCrazyhouse.data.store.parts import PartWriter

GAMES_PER_DENSE_PART = 1000
_PREDICTIONS = "y_policy_prediction_risev2_27"
_TAG_COLUMNS = 18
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


def _descriptions(games: Games, recipe: ConversionSettings, source: str) -> Iterator[tuple[str, Array]]:
    """What CrazyAra's loader prints, and the games' tags under a row of their names."""
    tags = [parse_tags(section) for section in games.tag_sections()]
    names = [*TAG_ROSTER, *sorted({name for own in tags for name in own} - set(TAG_ROSTER))][:_TAG_COLUMNS]
    names += [""] * (_TAG_COLUMNS - len(names))
    rows = [names, *([own.get(name, "") for name in names] for own in tags)]
    yield "metadata", np.array([[value.encode() for value in row] for row in rows], "S128")
    numbers = {
        "parameters/limit_nb_games": 0,
        "parameters/batch_size": recipe.games_per_part or GAMES_PER_DENSE_PART,
        "parameters/max_nb_files": 0,
        "parameters/min_elo_both": recipe.filters.min_elo or 0,
        "statistics/number_selected_games": len(games),
        "statistics/game_idx_start": 0,
        "statistics/game_idx_end": len(games),
        "statistics/white_wins": np.count_nonzero(games.results == 1),
        "statistics/black_wins": np.count_nonzero(games.results == -1),
        "statistics/draws": np.count_nonzero(games.results == 0),
    }
    yield from ((name, np.array([min(number, MAX_COUNTER)], np.int16)) for name, number in numbers.items())
    yield "parameters/pgn_name", np.array([source.encode(errors="replace")])
    yield "parameters/compression", np.array([recipe.compression.encode()])
    yield (
        "parameters/termination_conditions",
        np.array([text.encode() for text in recipe.filters.terminations or [""]]),
    )


def add_planes(part: PartWriter, games: Games, layout: Layout, recipe: ConversionSettings, source: str) -> None:
    samples, codec = samples_of(games), numcodecs.Blosc(recipe.compression, recipe.clevel, numcodecs.Blosc.SHUFFLE)
    chunks = [samples.select(np.arange(rows.start, rows.stop)) for rows in _slices(samples.size, _CHUNK_ROWS)]
    part.add("x", (layout.encode(chunk.positions, normalize=False) for chunk in chunks), codec)
    part.add("y_policy", (flat_policies(chunk, layout) for chunk in chunks), codec)
    has_result = samples.results != NO_RESULT
    arrays = {
        "start_indices": starts_of(games.lengths).astype(np.int32),
        "y_value": (samples.results * has_result).astype(np.int16),
        "plys_to_end": samples.plies_left,
        "phase_vector": phases_of(samples.positions),
        "has_result": has_result,
        "y_eval": samples.evals,
    }
    for name, values in (*arrays.items(), *_descriptions(games, recipe, source)):
        part.add(name, [values], codec)


def samples_from_labels(positions: Array, y_value: Array, lengths: Array, labels: Array, weights: Array) -> Samples:
    """Where nothing else is known."""
    if not (np.isfinite(y_value).all() and np.isfinite(weights).all()):
        raise InputError("A value or a policy is not a number.")
    unknown = np.full(len(positions), NO_EVAL, np.int16), np.zeros(len(positions), np.int16)
    results = np.sign(y_value).astype(np.int8).ravel()
    return Samples(positions, results, *unknown, lengths.astype(np.int16), labels, weights.astype(np.float32))


def samples_from_planes(layout: Layout, x: Array, y_value: Array, y_policy: Array) -> Samples:
    """Samples from stored (integer) or normalized (float) planes, and flat or map policies.

    Planes are turned back into positions, which take a fortieth of the memory and have legal moves.
    """
    rows, columns = np.nonzero(y_policy)
    lengths = np.bincount(rows, minlength=len(x))
    if not lengths.all():
        raise InputError(f"Row {lengths.argmin()} of the policies is all zero.")
    positions, labels = layout.decode(x, x.dtype.kind == "f"), layout.policy_of_size(y_policy.shape[1]).labels
    return samples_from_labels(positions, y_value, lengths, labels[columns], y_policy[rows, columns])


def stored_policies(group: zarr.Group) -> Any:
    """CrazyAra prefers a network's predictions, where they were added to a part."""
    return read_array(group, _PREDICTIONS if _PREDICTIONS in group else "y_policy")


def game_starts(group: zarr.Group, rows: int) -> Array:
    """CrazyAra's engine adds the end of the last game, and then zeros."""
    starts = np.unique(np.r_[0, read_array(group, "start_indices")[:] if "start_indices" in group else []])
    within: Array = starts[(starts >= 0) & (starts < rows)].astype(np.int32)
    return within


def read_planes(group: zarr.Group, layout: Layout, rows: int) -> Samples:
    """The first so many rows of a part of ours or of CrazyAra's."""
    x, y_policy, y_value = read_array(group, "x"), stored_policies(group), read_array(group, "y_value")[:rows]
    layout.check_shape(x)
    layout.policy_of_size(y_policy.shape[1])
    if min(x.shape[0], y_policy.shape[0]) < rows or y_value.size != rows:
        raise InputError(f"Its arrays do not all have {rows} rows.")
    slabs = [samples_from_planes(layout, x[slab], y_value[slab], y_policy[slab]) for slab in _slices(rows, _SLAB_ROWS)]
    samples, by_engine = join_samples(slabs), "y_best_move_q" in group
    if "has_result" in group:
        samples.results[~read_array(group, "has_result")[:]] = NO_RESULT
        samples.evals[:] = read_array(group, "y_eval")[:]
    elif by_engine:
        values = read_array(group, "y_best_move_q")[:rows].tolist()
        samples.evals[:] = [centipawns(value) if math.isfinite(value) else NO_EVAL for value in values]
    if "plys_to_end" in group:  # the engine counts from 1
        samples.plies_left[:] = np.maximum(read_array(group, "plys_to_end")[:rows] - by_engine, 0)
    else:
        samples.plies_left[:] = plies_left_in(np.diff(game_starts(group, rows), append=rows))
    return samples
