"""A dataset as plain NumPy arrays, the way CrazyAra's loader gives them."""

import math
from typing import Any, NamedTuple

import numpy as np
import zarr

from crazyengine.convolutional.layout import PlaneLayout, as_plane_layout
from crazyengine.convolutional.xiangqi import XIANGQI_LAYOUT, flip_moves
from crazyengine.errors import InputError
from crazyengine.evaluation.crazyara import flat_to_map
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import samples_of, value_targets
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import PartRecord
from DeepCrazyhouse.data.store.part_reader import open_part, read_array
from DeepCrazyhouse.data.store.planes import flat_policies, game_starts, stored_policies
from DeepCrazyhouse.data.store.read_errors import report_damage
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath

_MAX_POSITIONS_PER_LOAD = 200_000  # The arrays take about 13 kB for each position.


class PGNDataset(NamedTuple):
    """One part's arrays, under CrazyAra's names and in its order."""

    start_indices: Array  # The first row of each game.
    x: Array  # The input planes.
    y_value: Array
    y_policy: Array
    plys_to_end: Array | None  # CrazyAra's older files lack this array.
    pgn_dataset: zarr.Group  # The part's file.


def _read_stored_arrays(group: zarr.Group, rows: int, q_value_ratio: float) -> PGNDataset:
    """Read one of CrazyAra's parts. Only its first `rows` rows count, since self-play leaves unused ones at the end."""

    def read_if_present(name: str) -> Any:
        return read_array(group, name)[:rows] if name in group else None

    values = read_if_present("y_value")
    search_values = read_if_present("y_best_move_q")
    if q_value_ratio and search_values is not None:
        values = ((1 - q_value_ratio) * values + q_value_ratio * search_values).astype(np.float32)
    return PGNDataset(
        start_indices=game_starts(group, rows),
        x=read_if_present("x"),
        y_value=values,
        y_policy=stored_policies(group)[:rows],
        plys_to_end=read_if_present("plys_to_end"),
        pgn_dataset=group,
    )


def _encode_games(group: zarr.Group, games: Games, layout: PlaneLayout, q_value_ratio: float) -> PGNDataset:
    samples = samples_of(games)
    values = value_targets(samples.results, samples.evals, samples.plies_left, q_value_ratio=q_value_ratio)
    starts = starts_of(games.lengths)
    if len(games.masked):
        # A masked position has no row.
        masked_before_move = np.r_[0, np.cumsum(games.masked)]
        starts = starts - masked_before_move[starts]
    return PGNDataset(
        start_indices=starts.astype(np.int32),
        x=layout.encode(samples.positions, normalize=False),
        y_value=values if q_value_ratio else values.astype(np.int16),
        y_policy=flat_policies(samples, layout),
        plys_to_end=samples.plies_left,
        pgn_dataset=group,
    )


def _loadable_pieces(dataset: Dataset, split: str) -> list[tuple[PartRecord, Array]]:
    """Return for each `part_id` a stored part and the indices of the games to load from it."""
    pieces = []
    for part in dataset.parts(split):
        piece_count = 1 if dataset.positions_only else math.ceil(part.positions / _MAX_POSITIONS_PER_LOAD)
        for game_indices in np.array_split(np.arange(part.games), piece_count):
            pieces.append((part, game_indices))
    return pieces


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
    """Load one part of a split of the dataset in `data_dir`, as planes, values and flat policies.

    The arrays are int16, or float32 with `normalize`. A game without a result has the value 0, or its evaluations if
    `q_value_ratio` is above 0. A part of ours with over 200,000 positions counts as several parts, while CrazyAra's
    parts are loaded whole. Raises InputError for a `part_id` past the last.
    """
    dataset = Dataset(data_dir)
    if part_id == 0:  # A loop over all parts should warn only once.
        dataset.warn_if_half_converted()
    chosen_layout = as_plane_layout(dataset.layout(layout))
    if dataset.positions_only and dataset.manifest.format == "rec":
        raise InputError(f"{dataset.folder} holds RecordIO files, which have no parts to load.")
    pieces = _loadable_pieces(dataset, dataset.first_split(dataset_type))
    if not 0 <= part_id < len(pieces):
        raise InputError(f"There is no part {part_id}: the {dataset_type} split has parts 0 to {len(pieces) - 1}.")

    part, game_indices = pieces[part_id]
    group = open_part(dataset.folder / part.file)
    if dataset.positions_only:
        with report_damage(dataset.folder / part.file):
            loaded = _read_stored_arrays(group, part.positions, q_value_ratio)
    else:
        games = dataset.games(part).select(game_indices)
        loaded = _encode_games(group, games, chosen_layout, q_value_ratio)
    if verbose:
        log.info("Loaded %d games with %d positions from %s.", len(game_indices), len(loaded.x), part.file)
    if not normalize:
        return loaded
    return loaded._replace(
        x=chosen_layout.normalize(loaded.x),
        y_value=loaded.y_value.astype(np.float32),
        y_policy=loaded.y_policy.astype(np.float32),
    )


def load_xiangqi_dataset(
    dataset_type: str = "train", part_id: int = 0, verbose: bool = True, normalize: bool = False, *, data_dir: StrPath
) -> tuple[Array, Array, Array, Array, zarr.Group]:
    """Load a part of xiangqi games as `load_pgn_dataset` does. As in CrazyAra, the result has no `plys_to_end`."""
    loaded = load_pgn_dataset(
        dataset_type, part_id, verbose=verbose, normalize=normalize, data_dir=data_dir, layout="xiangqi-v1"
    )
    return loaded.start_indices, loaded.x, loaded.y_value, loaded.y_policy, loaded.pgn_dataset


def prepare_policy(
    y_policy: Array, select_policy_from_plane: bool, sparse_policy_label: bool, is_policy_from_plane_data: bool = False
) -> Array:
    """Turn [rows, entries] policies into training targets.

    `select_policy_from_plane` converts flat policies to the map, unless `is_policy_from_plane_data` says that they
    are maps already. `sparse_policy_label` gives the index of each row's best move instead of the whole row.
    """
    if not select_policy_from_plane or is_policy_from_plane_data:
        return y_policy.argmax(axis=1) if sparse_policy_label else y_policy
    map_entries, map_size = flat_to_map(y_policy.shape[1])
    if sparse_policy_label:
        best_entries: Array = map_entries[y_policy.argmax(axis=1)].astype(np.int64)
        return best_entries
    # A promotion to a king shares its map entry with a drop, so the second label of an entry is added to the first.
    _, first_labels = np.unique(map_entries, return_index=True)
    is_first = np.zeros(len(map_entries), bool)
    is_first[first_labels] = True
    maps = np.zeros((len(y_policy), map_size), np.float32)
    maps[:, map_entries[is_first]] = y_policy[:, is_first]
    maps[:, map_entries[~is_first]] += y_policy[:, ~is_first]
    return maps


def augment(x: Array, y_policy: Array) -> None:
    """Swap left and right in xiangqi planes and in their flat or map policies, in place.

    The arrays may hold one sample or many. Raises InputError for the planes of another game.
    """
    if x.shape[-3:] != XIANGQI_LAYOUT.shape:
        raise InputError(f"augment is for xiangqi planes of {XIANGQI_LAYOUT.shape}, not {x.shape[-3:]}.")
    order = XIANGQI_LAYOUT.policy_of_size(y_policy.shape[-1])
    mirrored_entries = order.index[flip_moves(order.labels, axis=1)]
    is_move = order.labels > 0  # The map has gaps, which must stay zero.
    x[...] = x[..., ::-1]
    y_policy[...] = y_policy[..., mirrored_entries] * is_move
