"""The `planes` format, which stores every position as input planes and a flat policy, under CrazyAra's array names."""

import math
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
from chess.pgn import TAG_ROSTER

from crazyengine.convolutional.layout import PlaneLayout
from crazyengine.convolutional.layouts import fitting_layouts
from crazyengine.encoding.value import centipawns
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.position import MAX_COUNTER
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT, Games
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.phases import phases_of
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import (
    ROUNDING_OF_A_TARGET,
    UNKNOWN_PLIES,
    Samples,
    join_samples,
    plies_left_in,
    samples_of,
)
from DeepCrazyhouse.data.store.manifest import ConversionSettings
from DeepCrazyhouse.data.store.part_reader import read_array
from DeepCrazyhouse.data.store.parts import GAMES_PER_PLANES_PART, PartWriter

_PREDICTED_POLICY = "y_policy_prediction_risev2_27"  # CrazyAra's name for an array of one network's policies
_TAG_COLUMNS = 18
_ROWS_PER_CHUNK = 128
_ROWS_PER_READ = 32 * _ROWS_PER_CHUNK


def flat_policies(samples: Samples, layout: PlaneLayout) -> Array:
    """Return the policy targets as [positions, flat labels]: int16 for played moves, float32 for distributions."""
    order = layout.policy(flat=True)
    is_one_hot = (samples.target_weights == 1).all()
    policies = np.zeros((samples.size, order.size), np.int16 if is_one_hot else np.float32)
    rows = np.repeat(np.arange(samples.size), samples.target_lengths)
    policies[rows, order.index[samples.target_labels]] = samples.target_weights
    if not is_one_hot:
        # A target that lists only its likeliest moves falls short of 1, which a reader of these arrays does not expect.
        totals = policies.sum(axis=1, keepdims=True)
        np.divide(policies, totals, out=policies, where=(totals > 0) & (totals < 1 - ROUNDING_OF_A_TARGET))
    return policies


def _tag_table(games: Games) -> Array:
    """Return CrazyAra's `metadata` array, which has a row of tag names and then a row of values for each game."""
    tags_by_game = [parse_tags(section) for section in games.tag_sections()]
    other_names = {name for tags in tags_by_game for name in tags} - set(TAG_ROSTER)
    names = [*TAG_ROSTER, *sorted(other_names)][:_TAG_COLUMNS]
    names += [""] * (_TAG_COLUMNS - len(names))
    rows = [[name.encode() for name in names]]
    for tags in tags_by_game:
        rows.append([tags.get(name, "").encode() for name in names])
    return np.array(rows, "S128")


def _description_arrays(games: Games, settings: ConversionSettings, source_name: str) -> dict[str, Array]:
    """Return the parameters and statistics that CrazyAra's loader prints."""
    numbers = {
        "parameters/limit_nb_games": 0,
        "parameters/batch_size": settings.games_per_part or GAMES_PER_PLANES_PART,
        "parameters/max_nb_files": 0,
        "parameters/min_elo_both": settings.filters.min_elo or 0,
        "statistics/number_selected_games": len(games),
        "statistics/game_idx_start": 0,
        "statistics/game_idx_end": len(games),
        "statistics/white_wins": np.count_nonzero(games.results == 1),
        "statistics/black_wins": np.count_nonzero(games.results == -1),
        "statistics/draws": np.count_nonzero(games.results == 0),
    }
    arrays: dict[str, Array] = {
        name: np.array([min(number, MAX_COUNTER)], np.int16) for name, number in numbers.items()
    }
    terminations = settings.filters.terminations or [""]
    arrays["parameters/pgn_name"] = np.array([source_name.encode(errors="replace")])
    arrays["parameters/compression"] = np.array([settings.compression.encode()])
    arrays["parameters/termination_conditions"] = np.array([text.encode() for text in terminations])
    return arrays


def add_planes(
    part: PartWriter, games: Games, layout: PlaneLayout, settings: ConversionSettings, source_name: str
) -> None:
    """Add CrazyAra's arrays to the part that holds these games."""
    samples = samples_of(games)
    codec = numcodecs.Blosc(settings.compression, settings.clevel, numcodecs.Blosc.SHUFFLE)
    chunks = list(samples.pieces(_ROWS_PER_CHUNK))
    # These two arrays are large, so each chunk is compressed before the next one is encoded.
    part.add("x", (layout.encode(chunk.positions, normalize=False) for chunk in chunks), codec)
    part.add("y_policy", (flat_policies(chunk, layout) for chunk in chunks), codec)
    has_result = samples.results != NO_RESULT
    small_arrays = {
        "start_indices": starts_of(games.lengths).astype(np.int32),
        "y_value": np.where(has_result, samples.results, 0).astype(np.int16),
        "plys_to_end": samples.plies_left,
        "phase_vector": phases_of(samples.positions),
        "has_result": has_result,
        "y_eval": samples.evals,
        "metadata": _tag_table(games),
        **_description_arrays(games, settings, source_name),
    }
    for name, values in small_arrays.items():
        part.add(name, [values], codec)


def crazyara_layout(path: Path, shape: tuple[int, ...], policy_size: int | None) -> PlaneLayout:
    """Return the layout of CrazyAra's that a file's planes and policy fit. Raises InputError if there is none."""
    for layout in fitting_layouts(shape, policy_size):
        if layout.version:  # Only CrazyAra's layouts have a version number.
            return layout
    raise InputError(f"{path} holds planes of {shape}, and a policy, that fit none of CrazyAra's layouts.")


def samples_from_labels(positions: Array, y_value: Array, *, lengths: Array, labels: Array, weights: Array) -> Samples:
    """Return samples that have a result and a policy target, but no evaluation and no distance to the game's end."""
    if not (np.isfinite(y_value).all() and np.isfinite(weights).all()):
        raise InputError("A value or a policy is not a number.")
    return Samples(
        positions=positions,
        results=np.sign(y_value).astype(np.int8).ravel(),
        evals=np.full(len(positions), NO_EVAL, np.int16),
        plies_left=np.zeros(len(positions), np.int16),
        target_lengths=lengths.astype(np.int16),
        target_labels=labels,
        target_weights=weights.astype(np.float32),
    )


def samples_from_planes(layout: PlaneLayout, x: Array, y_value: Array, y_policy: Array) -> Samples:
    """Return the samples of stored (integer) or normalized (float) planes, with flat policies or policy maps.

    The planes are turned back into positions, which take a fortieth of the memory and have legal moves.
    """
    rows, columns = np.nonzero(y_policy)
    lengths = np.bincount(rows, minlength=len(x))
    if not lengths.all():
        raise InputError(f"Row {lengths.argmin()} of the policies is all zero.")
    is_normalized = x.dtype.kind == "f"
    positions = layout.decode(x, is_normalized)
    labels = layout.policy_of_size(y_policy.shape[1]).labels
    return samples_from_labels(
        positions, y_value, lengths=lengths, labels=labels[columns], weights=y_policy[rows, columns]
    )


def stored_policies(group: zarr.Group) -> Any:
    """Return a part's policy array. Like CrazyAra, this prefers a network's predictions if the part has them."""
    return read_array(group, _PREDICTED_POLICY if _PREDICTED_POLICY in group else "y_policy")


def is_from_crazyaras_engine(group: zarr.Group) -> bool:
    """Return whether a part comes from the self-play of CrazyAra's engine, rather than from a converter."""
    return "y_best_move_q" in group


def game_starts(group: zarr.Group, rows: int) -> Array:
    """Return the first row of each game.

    CrazyAra's engine appends the end of the last game and then zeros to `start_indices`. Those are left out.
    """
    stored = read_array(group, "start_indices")[:] if "start_indices" in group else []
    starts = np.unique(np.r_[0, stored])
    valid_starts: Array = starts[(starts >= 0) & (starts < rows)].astype(np.int32)
    return valid_starts


def _plies_left(group: zarr.Group, rows: int) -> Array:
    if "plys_to_end" not in group:
        game_lengths = np.diff(game_starts(group, rows), append=rows)
        return plies_left_in(game_lengths)
    # CrazyAra's engine counts from 1, and the converters count from 0.
    count_at_last_move = 1 if is_from_crazyaras_engine(group) else 0
    lowest = UNKNOWN_PLIES if "has_result" in group else 0  # Only our parts have that array.
    plies_left: Array = np.maximum(read_array(group, "plys_to_end")[:rows] - count_at_last_move, lowest)
    return plies_left


def read_planes(group: zarr.Group, layout: PlaneLayout, rows: int) -> Samples:
    """Return the first `rows` positions of a part with planes, which may be ours or CrazyAra's."""
    x = read_array(group, "x")
    y_policy = stored_policies(group)
    y_value = read_array(group, "y_value")[:rows]
    # Both calls raise InputError if the arrays do not fit the layout.
    layout.check_shape(x)
    layout.policy_of_size(y_policy.shape[1])
    if min(x.shape[0], y_policy.shape[0]) < rows or y_value.size != rows:
        raise InputError(f"Its arrays do not all have {rows} rows.")
    pieces = []
    for start in range(0, rows, _ROWS_PER_READ):
        piece = slice(start, min(start + _ROWS_PER_READ, rows))
        pieces.append(samples_from_planes(layout, x=x[piece], y_value=y_value[piece], y_policy=y_policy[piece]))
    samples = join_samples(pieces)
    if "has_result" in group:  # Only our parts have this array.
        samples.results[~read_array(group, "has_result")[:]] = NO_RESULT
        samples.evals[:] = read_array(group, "y_eval")[:]
    elif is_from_crazyaras_engine(group):
        q_values = read_array(group, "y_best_move_q")[:rows].tolist()
        samples.evals[:] = [centipawns(q) if math.isfinite(q) else NO_EVAL for q in q_values]
    samples.plies_left[:] = _plies_left(group, rows)
    return samples
