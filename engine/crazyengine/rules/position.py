"""The position record. It carries its own recent history, so that encoding needs nothing else."""

from collections.abc import MutableSequence
from typing import Protocol

import numpy as np

from crazyengine.jit import constant, inline
from crazyengine.rules.bitboards import bit, lsb

WHITE, BLACK = map(constant, range(2))
PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING, NO_PIECE = map(constant, range(7))
NO_SQUARE = constant(-1)
POCKET_PIECES = 5
HISTORY = 8
MAX_COUNTER = 32_767


class Position(Protocol):
    """One element of an array of POSITION."""

    pieces: MutableSequence[int]  # bitboards by piece type
    colors: MutableSequence[int]
    promoted: int  # only in variants with pockets
    castling: int  # the squares of the rooks that may castle
    recent: MutableSequence[int]  # moves, newest first; 0 where there was none
    halfmove_clock: int
    fullmove_number: int
    pockets: MutableSequence[int]  # at POCKET_PIECES * color + piece
    checks: MutableSequence[int]  # given by each side, in three-check
    side: int
    en_passant: int  # set only if a pawn of the side to move attacks it
    variant: int
    chess960: int
    repetitions: int  # how often the position stood before


POSITION = np.dtype(
    [
        ("pieces", np.int64, 6),
        ("colors", np.int64, 2),
        ("promoted", np.int64),
        ("castling", np.int64),
        ("recent", np.int16, HISTORY),
        ("halfmove_clock", np.int16),
        ("fullmove_number", np.int16),
        ("pockets", np.int8, 2 * POCKET_PIECES),
        ("checks", np.int8, 2),
        ("side", np.int8),
        ("en_passant", np.int8),
        ("variant", np.int8),
        ("chess960", np.int8),
        ("repetitions", np.int8),
    ],
    align=True,
)


@inline
def side_to_move(p: Position) -> int:
    """The side to move, widened so that callees are compiled for one integer type."""
    return p.side


@inline
def occupied(p: Position) -> int:
    return p.colors[WHITE] | p.colors[BLACK]


@inline
def piece_at(p: Position, square: int) -> int:
    for piece in range(6):
        if p.pieces[piece] & bit(square):
            return piece
    return NO_PIECE


@inline
def king_square(p: Position, color: int) -> int:
    return lsb(p.pieces[KING] & p.colors[color])
