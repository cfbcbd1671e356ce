"""The phase of the game that a position belongs to, by either of CrazyAra's definitions.

`lichess` tells opening, middlegame and endgame apart by the pieces on the board, as Lichess does. `movecountN` divides
a game of average length into N phases by the move number.
"""

import re

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.bitboards import RANK_1, RANK_8, popcount, shr
from crazyengine.rules.position import BLACK, KING, PAWN, POSITION, WHITE, Position, occupied

_AVERAGE_GAME_MOVES = 42.85

_OPENING = 0
_MIDDLEGAME = 1
_ENDGAME = 2

# Lichess's thresholds. The first two count the knights, bishops, rooks and queens of both sides.
_MAX_ENDGAME_PIECES = 6
_MAX_MIDDLEGAME_PIECES = 10
_MAX_SPARSE_BACK_RANK = 3
_MAX_OPENING_MIXEDNESS = 150

_REGION = 0x0303  # The 2x2 squares a1, b1, a2 and b2.


def _region_scores(rank: int) -> list[list[int]]:
    """Return Lichess's scores for a 2x2 region, by its number of white pieces and then of black ones.

    `rank` is the lower of the region's two ranks, counted from 1.
    """
    return [
        [0, 1 + rank, 2 + max(6 - rank, 0), 10 - rank, 10 - rank],
        [9 - rank, 5 + abs(3 - rank), 10 - rank, 11 - rank, 0],
        [2 + max(rank - 2, 0), 4 + rank, 7, 0, 0],
        [2 + rank, 5 + rank, 0, 0, 0],
        [2 + rank, 0, 0, 0, 0],
    ]


_REGION_SCORES: Array = np.array([_region_scores(rank) for rank in range(1, 8)], np.int16)


@inline
def _mixedness(position: Position) -> int:
    """Return how far the two armies have run into each other, as the sum of the scores of all 2x2 regions."""
    total = 0
    for rank in range(7):
        for file in range(7):
            corner = 8 * rank + file
            white = popcount(shr(position.colors[WHITE], corner) & _REGION)
            black = popcount(shr(position.colors[BLACK], corner) & _REGION)
            total += _REGION_SCORES[rank, white, black]
    return total


@inline
def _lichess_phase(position: Position) -> int:
    pieces = popcount(occupied(position) & ~position.pieces[PAWN] & ~position.pieces[KING])
    if pieces <= _MAX_ENDGAME_PIECES:
        return _ENDGAME
    white_at_home = popcount(position.colors[WHITE] & RANK_1)
    black_at_home = popcount(position.colors[BLACK] & RANK_8)
    is_developed = min(white_at_home, black_at_home) <= _MAX_SPARSE_BACK_RANK
    if pieces <= _MAX_MIDDLEGAME_PIECES or is_developed or _mixedness(position) > _MAX_OPENING_MIXEDNESS:
        return _MIDDLEGAME
    return _OPENING


@kernel
def _write_lichess_phases(positions: Array, phases: Array) -> None:
    for row in range(len(positions)):
        phases[row] = _lichess_phase(positions[row])


def phase_names(definition: str) -> list[str]:
    """Return the names of a definition's phases, in order. Raises InputError for an unknown definition."""
    if definition == "lichess":
        return ["opening", "middlegame", "endgame"]
    if not re.fullmatch("movecount[1-9]", definition):
        raise InputError(f"A phase definition is lichess, or movecount1 to movecount9, not {definition!r}.")
    phase_count = int(definition.removeprefix("movecount"))
    return [f"phase{number}" for number in range(phase_count)]


def phases_of(positions: Array, definition: str = "lichess") -> Array:
    """Return each position's phase, as an index into `phase_names`. In xiangqi it always goes by the move number."""
    phase_count = len(phase_names(definition))
    phases = np.empty(len(positions), np.int16)
    if definition == "lichess" and positions.dtype == POSITION:
        _write_lichess_phases(positions, phases)
    else:
        moves_per_phase = round(_AVERAGE_GAME_MOVES / phase_count)
        moves_played = positions["fullmove_number"] - 1
        phases[:] = np.minimum(moves_played // moves_per_phase, phase_count - 1)
    return phases
