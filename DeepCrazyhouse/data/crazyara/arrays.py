"""A dataset as plain NumPy arrays, the way CrazyAra's loader gives them."""

import math
from typing import Any, NamedTuple

import numpy as np
import zarr

from crazyengine.encoding.api import flat_to_map
from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import samples_of, value_targets
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.part_reader import read_array
from DeepCrazyhouse.data.store.planes import flat_policies, game_starts, stored_policies
from DeepCrazyhouse.data.store.read_errors import report_damage
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath

_MOST_POSITIONS = 200_000  # dense arrays take about 13 kB for each


class PGNDataset(NamedTuple):
    start_indices: Array
    x: Array
    y_value: Array
    y_policy: Array
    plys_to_end: Array | None  # CrazyAra's older files lack it
    pgn_dataset: zarr.Group


def _as_stored(group: zarr.Group, rows: int, q_value_ratio: float) -> PGNDataset:
    def array(name: str) -> Any:
        return read_array(group, name)[:rows] if name in group else None

    values, searched = array("y_value"), array("y_best_move_q")
    if q_value_ratio and searched is not None:
        values = ((1 - q_value_ratio) * values + q_value_ratio * searched).astype(np.float32)
    policies = stored_policies(group)[:rows]
    return PGNDataset(game_starts(group, rows), array("x"), values, policies, array("plys_to_end"), group)


def _from_games(group: zarr.Group, games: Games, layout: Layout, q_value_ratio: float) -> PGNDataset:
    samples, starts = samples_of(games), starts_of(games.lengths)
    values = value_targets(samples.results, samples.evals, samples.plies_left, q_value_ratio=q_value_ratio)
    return PGNDataset(
        (starts - np.r_[0, np.cumsum(games.masked)][starts if len(games.masked) else 0]).astype(np.int32),
        layout.encode(samples.positions, normalize=False),
        values if q_value_ratio else values.astype(np.int16),
        flat_policies(samples, layout),
        samples.plies_left,
        group,
    )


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

    They are int16 as stored, or float32 with `normalize`. A game without a result has the value 0, or with a
    `q_value_ratio` above 0 its evaluations.
    A part of ours with over 200,000 positions counts as several, and CrazyAra's come as they are.
    Raises InputError for a `part_id` past the last.
    """
    dataset = Dataset(data_dir)
    if part_id == 0:  # once for a loop over the parts
        dataset.warn_if_half_converted()
    chosen = dataset.layout(layout)
    if dataset.positions_only and dataset.manifest.format == "rec":
        raise InputError(f"{dataset.folder} holds RecordIO files, which have no parts to load.")
    pieces = [
        (part, rows)
        for part in dataset.parts(dataset.first_split(dataset_type))
        for rows in np.array_split(
            np.arange(part.games), 1 if dataset.positions_only else math.ceil(part.positions / _MOST_POSITIONS)
        )
    ]
    if not 0 <= part_id < len(pieces):
        raise InputError(f"There is no part {part_id}: the {dataset_type} split has parts 0 to {len(pieces) - 1}.")
    part, rows = pieces[part_id]
    group = dataset.open(part)
    if dataset.positions_only:
        with report_damage(dataset.folder / part.file):
            loaded = _as_stored(group, part.positions, q_value_ratio)
    else:
        loaded = _from_games(group, dataset.games(part).select(rows), chosen, q_value_ratio)
    if verbose:
        log.info("Loaded %d games with %d positions from %s.", len(rows), len(loaded.x), part.file)
    if not normalize:
        return loaded
    values, policies = (array.astype(np.float32) for array in (loaded.y_value, loaded.y_policy))
    return loaded._replace(x=chosen.normalize(loaded.x), y_value=values, y_policy=policies)


def load_xiangqi_dataset(
    dataset_type: str = "train", part_id: int = 0, verbose: bool = True, normalize: bool = False, *, data_dir: StrPath
) -> tuple[Array, Array, Array, Array, zarr.Group]:
    """As `load_pgn_dataset`, without `plys_to_end`."""
    loaded = load_pgn_dataset(dataset_type, part_id, verbose, normalize, data_dir=data_dir, layout="xiangqi-v1")
    return *loaded[:4], loaded.pgn_dataset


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
    first = np.zeros(len(places), bool)  # promotions to a king share their places with drops
    first[np.unique(places, return_index=True)[1]] = True
    mapped[:, places[first]] = y_policy[:, first]
    mapped[:, places[~first]] += y_policy[:, ~first]
    return mapped
