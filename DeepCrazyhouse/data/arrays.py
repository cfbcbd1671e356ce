"""A dataset as plain NumPy arrays, the way CrazyAra's loader gives them."""

import math
from typing import NamedTuple

import numpy as np
import zarr

from crazyengine.encoding.api import flat_to_map
from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.dataset import Dataset
from DeepCrazyhouse.data.dense import flat_policies
from DeepCrazyhouse.data.parts import read_games
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import samples_of, value_targets
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath

_MOST_POSITIONS = 200_000  # dense arrays take about 13 kB for each


class PGNDataset(NamedTuple):
    start_indices: Array
    x: Array
    y_value: Array
    y_policy: Array
    plys_to_end: Array
    pgn_dataset: zarr.Group


def load_pgn_dataset(
    dataset_type: str = "train",
    part_id: int = 0,
    verbose: bool = True,
    normalize: bool = False,
    q_value_ratio: float = 0,
    *,
    data_dir: StrPath,
    layout: str | None = None,
) -> PGNDataset:
    """One part of a split of the dataset `data_dir` as planes, values and flat policies.

    They are int16 as stored, or float32 with `normalize`. A game without a result has the value 0.
    A stored part of over 200,000 positions counts as several. Raises InputError for a `part_id` past the last.
    """
    dataset = Dataset(data_dir)
    chosen = dataset.layout(layout)
    pieces = [
        (part, rows)
        for part in dataset.parts(dataset.first_split(dataset_type))
        for rows in np.array_split(np.arange(part.games), math.ceil(part.positions / _MOST_POSITIONS))
    ]
    if not 0 <= part_id < len(pieces):
        raise InputError(f"There is no part {part_id}: the {dataset_type} split has parts 0 to {len(pieces) - 1}.")
    part, rows = pieces[part_id]
    group = dataset.open(part)
    games = read_games(group).select(rows)
    samples, starts = samples_of(games), starts_of(games.lengths)
    values = value_targets(samples.results, samples.evals, samples.plies_left, q_value_ratio=q_value_ratio)
    policies = flat_policies(samples, chosen)
    if verbose:
        log.info("Loaded %d games with %d positions from %s.", len(games), samples.size, part.file)
    return PGNDataset(
        (starts - np.r_[0, np.cumsum(games.masked)][starts if len(games.masked) else 0]).astype(np.int32),
        chosen.encode(samples.positions, normalize),
        values if normalize or q_value_ratio else values.astype(np.int16),
        policies.astype(np.float32) if normalize else policies,
        samples.plies_left,
        group,
    )


def prepare_policy(
    y_policy: Array, select_policy_from_plane: bool, sparse_policy_label: bool, is_policy_from_plane_data: bool = False
) -> Array:
    """Policies as training targets: an index each if sparse, and in map order if selecting from planes."""
    if not select_policy_from_plane or is_policy_from_plane_data:
        return y_policy.argmax(axis=1) if sparse_policy_label else y_policy
    places, size = flat_to_map(y_policy.shape[1])
    if sparse_policy_label:
        indices: Array = places[y_policy.argmax(axis=1)].astype(np.int64)
        return indices
    mapped = np.zeros((len(y_policy), size), np.float32)
    mapped[:, places] = y_policy
    return mapped
