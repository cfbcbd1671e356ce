"""The variant and the starting position of each scanned game, from its Variant and FEN tags."""

import functools
from typing import NamedTuple

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import ALL_VARIANTS, VARIANTS, covers
from DeepCrazyhouse.data.games import Setup
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk, TagColumn
from DeepCrazyhouse.data.pgn.variant_tags import UNKNOWN, UNTAGGED, read_variant_tag

_OTHER_VARIANT = -1


class GameVariants(NamedTuple):
    tags: TagColumn
    variant_ids: Array  # each game's index into VARIANTS, which means nothing for a skipped game
    chess960: Array  # whether each game is tagged as Chess960


class GameSetups(NamedTuple):
    setups: list[Setup | InputError]  # the distinct setups, with an error in place of each bad FEN
    setup_ids: Array  # each game's index into `setups`

    def first_positions(self) -> Array:
        """Return the position of each setup. A bad FEN gets an empty one."""
        positions = np.zeros(len(self.setups), POSITION)
        for setup_id, setup in enumerate(self.setups):
            if isinstance(setup, Setup):
                positions[setup_id] = setup.position[0]
        return positions


def read_variants(scanned: ScannedChunk, dataset_variant: str) -> GameVariants:
    """Find each game's variant, and skip the games that do not belong in a dataset of `dataset_variant`."""
    tags = scanned.column("Variant")
    names = tags.apply(lambda value: read_variant_tag(value).name)
    scanned.skip(names == UNKNOWN, "unknown_variant")

    wanted_ids = {name: variant_id for variant_id, name in enumerate(VARIANTS) if covers(dataset_variant, name)}
    variant_ids = tags.apply(lambda value: wanted_ids.get(read_variant_tag(value).name, _OTHER_VARIANT))
    is_untagged = names == UNTAGGED
    if dataset_variant == ALL_VARIANTS:
        has_drop = scanned.games["has_drop"][is_untagged]
        variant_ids[is_untagged] = np.where(has_drop, wanted_ids["crazyhouse"], wanted_ids["chess"])
    else:
        variant_ids[is_untagged] = wanted_ids[dataset_variant]
    scanned.skip(variant_ids == _OTHER_VARIANT, "other_variant")

    chess960 = tags.apply(lambda value: read_variant_tag(value).chess960)
    return GameVariants(tags=tags, variant_ids=variant_ids.clip(0), chess960=chess960)


@functools.lru_cache(maxsize=4096)
def _parse_setup(variant: str, fen: str, chess960: bool) -> Setup | InputError:
    """Return the setup with its FEN in standard form. An error is returned, not raised, so that it is cached too."""
    written = Setup(variant=variant, fen=fen or VARIANTS[variant].board_class.starting_fen, chess960=chess960)
    try:
        board = written.board()
    except InputError as error:
        return error
    return Setup(variant=variant, fen=board.fen(), chess960=board.chess960)


def read_setups(scanned: ScannedChunk, variants: GameVariants) -> GameSetups:
    """Find each game's starting position, and skip the games with a bad FEN."""
    fens = scanned.column("FEN", wanted=scanned.is_kept)
    # Each combination of variant, FEN and Chess960 gets a number, so that NumPy can find the distinct ones.
    shape = (len(VARIANTS), len(fens.values), 2)
    combinations = np.ravel_multi_index((variants.variant_ids, fens.value_ids, variants.chess960), shape)
    distinct, setup_ids = np.unique(combinations, return_inverse=True)
    names = list(VARIANTS)
    setups = [
        _parse_setup(names[variant_id], fens.values[fen_id], bool(chess960))
        for variant_id, fen_id, chess960 in zip(*np.unravel_index(distinct, shape), strict=True)
    ]
    is_bad = np.array([isinstance(setup, InputError) for setup in setups], bool)
    scanned.skip(is_bad[setup_ids], "bad_fen")
    return GameSetups(setups=setups, setup_ids=setup_ids)
