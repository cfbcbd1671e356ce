"""A position's phase of the game, by CrazyAra's definitions."""

import re
from typing import Any

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.bitboards import RANK_1, RANK_8, popcount, shr
from crazyengine.rules.position import BLACK, KING, PAWN, POSITION, WHITE, Position, occupied

_USUAL_MOVES = 42.85  # of a game


def _window_scores(r: int) -> list[list[int]]:
    """By the white and the black pieces on four squares, whose lower rank is `r`."""
    return [
        [0, 1 + r, 2 + max(6 - r, 0), 10 - r, 10 - r],
        [9 - r, 5 + abs(3 - r), 10 - r, 11 - r, 0],
        [2 + max(r - 2, 0), 4 + r, 7, 0, 0],
        [2 + r, 5 + r, 0, 0, 0],
        [2 + r, 0, 0, 0, 0],
    ]


_MIXEDNESS: Any = np.array([_window_scores(rank) for rank in range(1, 8)], np.int16)


@inline
def _mixedness(p: Position) -> int:
    total = 0
    for rank in range(7):
        for corner in range(8 * rank, 8 * rank + 7):
            white, black = (
                popcount(shr(p.colors[WHITE], corner) & 0x303),
                popcount(shr(p.colors[BLACK], corner) & 0x303),
            )
            total += _MIXEDNESS[rank, white, black]
    return total


@kernel
def _lichess_phases(positions: Array, out: Array) -> None:
    for row in range(len(positions)):
        p = positions[row]
        officers = popcount(occupied(p) & ~p.pieces[PAWN] & ~p.pieces[KING])
        developed = min(popcount(p.colors[WHITE] & RANK_1), popcount(p.colors[BLACK] & RANK_8)) <= 3
        out[row] = 2 if officers <= 6 else officers <= 10 or developed or _mixedness(p) > 150


def phase_names(definition: str) -> list[str]:
    if definition == "lichess":
        return ["opening", "middlegame", "endgame"]
    if not re.fullmatch("movecount[1-9]", definition):
        raise InputError(f"A phase definition is lichess, or movecount1 to movecount9, not {definition!r}.")
    return [f"phase{number}" for number in range(int(definition[-1]))]


def phases_of(positions: Array, definition: str = "lichess") -> Array:
    """Xiangqi's always go by the move number."""
    phases, number = np.empty(len(positions), np.int16), len(phase_names(definition))
    if definition == "lichess" and positions.dtype == POSITION:
        _lichess_phases(positions, phases)
    else:
        phases[:] = np.minimum((positions["fullmove_number"] - 1) // round(_USUAL_MOVES / number), number - 1)
    return phases
