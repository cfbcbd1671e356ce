"""The starting position of each scanned game, from its variant and its FEN tag."""

import functools
from typing import NamedTuple

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.games import Setup
from DeepCrazyhouse.data.pgn.game_variants import GameVariants
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk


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


@functools.lru_cache(maxsize=4096)
def _parse_setup(variant: str, fen: str, chess960: bool) -> Setup | InputError:
    """Return the setup with its FEN in standard form. An error is returned, not raised, so that it is cached too."""
    written = Setup(variant=variant, fen=fen or find_variant(variant).board_class.starting_fen, chess960=chess960)
    try:
        board = written.board()
    except InputError as error:
        return error
    return Setup(variant=variant, fen=board.fen(), chess960=board.chess960)


def read_setups(scanned: ScannedChunk, variants: GameVariants) -> GameSetups:
    """Find each game's starting position, and skip the games with a bad FEN."""
    fens = scanned.column("FEN", wanted=scanned.is_kept)
    # Each combination of variant, FEN and Chess960 gets a number, so that NumPy can find the distinct ones.
    is_of_lichess = np.isin(variants.names, list(VARIANTS))
    names = [*VARIANTS, *set(variants.names[scanned.is_kept & ~is_of_lichess].tolist())]
    shape = (len(names), len(fens.values), 2)
    # A game of a variant that is not played here has been skipped, so any variant will do for it.
    variant_ids = np.argmax([variants.names == name for name in names], axis=0)
    combinations = np.ravel_multi_index((variant_ids, fens.value_ids, variants.chess960), shape)
    distinct, setup_ids = np.unique(combinations, return_inverse=True)
    setups = [
        _parse_setup(names[variant_id], fens.values[fen_id], bool(chess960))
        for variant_id, fen_id, chess960 in zip(*np.unravel_index(distinct, shape), strict=True)
    ]
    is_bad = np.array([isinstance(setup, InputError) for setup in setups], bool)
    scanned.skip(is_bad[setup_ids], "bad_fen")
    return GameSetups(setups=setups, setup_ids=setup_ids)
