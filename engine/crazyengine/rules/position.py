"""The position record. It carries the last few moves, so that it can be encoded without the rest of its game."""

from typing import Annotated, Protocol

import numpy as np

from crazyengine.jit import constant, inline
from crazyengine.jit.records import Int8, Int16, Ints, record_dtype
from crazyengine.rules.bitboards import RANK_1, RANK_8, bit, lsb

# The opponent of a colour is `color ^ 1`.
WHITE = constant(0)
BLACK = constant(1)

# Each piece type is one less than in python-chess.
PAWN = constant(0)
KNIGHT = constant(1)
BISHOP = constant(2)
ROOK = constant(3)
QUEEN = constant(4)
KING = constant(5)
NO_PIECE = constant(6)

PIECE_TYPES = 6
POCKET_PIECES = 5  # The piece types that a pocket holds in crazyhouse. Other variants add the king.
NO_SQUARE = constant(-1)
HISTORY_LENGTH = 8  # The number of moves that a position remembers.

# These limits keep the counts within their fields.
MAX_COUNTER = 32_767  # For the halfmove clock and the move number.
MAX_REPETITIONS = 127
MAX_POCKET = 64  # For the pieces in both pockets together.


class Position(Protocol):
    """One element of an array of POSITION, as a kernel sees it."""

    pieces: Annotated[Ints, np.int64, PIECE_TYPES]  # A bitboard for each piece type.
    colors: Annotated[Ints, np.int64, 2]  # A bitboard for each colour.
    promoted: int  # The pieces that were pawns. Only variants in which they turn back keep track of them.
    castling: int  # The squares of the rooks that may castle.
    last_moves: Annotated[Ints, np.int16, HISTORY_LENGTH]  # The newest comes first, and NO_MOVE pads the list.
    halfmove_clock: Int16
    fullmove_number: Int16
    variant: Int16  # Its row in the table of rules.
    pockets: Annotated[Ints, np.int8, 2 * PIECE_TYPES]  # The numbers of pieces in hand, indexed by `pocket_slot`.
    checks_given: Annotated[Ints, np.int8, 2]  # By each colour, where checks are counted.
    side: Int8  # The colour to move.
    en_passant: Int8  # NO_SQUARE unless a pawn of the side to move attacks the square.
    chess960: Int8
    repetitions: Int8  # How often the position has occurred before.


POSITION = record_dtype(Position)


@inline
def side_to_move(position: Position) -> int:
    return position.side


@inline
def occupied(position: Position) -> int:
    return position.colors[WHITE] | position.colors[BLACK]


@inline
def pieces_of(position: Position, color: int, piece: int) -> int:
    return position.pieces[piece] & position.colors[color]


@inline
def piece_at(position: Position, square: int) -> int:
    """The type of the piece on a square, or NO_PIECE."""
    for piece in range(PIECE_TYPES):
        if position.pieces[piece] & bit(square):
            return piece
    return NO_PIECE


@inline
def king_square(position: Position, color: int) -> int:
    """The square of a side's king, or 64 if it has none."""
    return lsb(pieces_of(position, color, KING))


@inline
def pocket_slot(color: int, piece: int) -> int:
    return PIECE_TYPES * color + piece


@inline
def back_rank(color: int) -> int:
    return RANK_1 if color == WHITE else RANK_8


@inline
def third_rank(color: int) -> int:
    """The rank that a side's pawns cross with a double push."""
    return RANK_1 << (16 if color == WHITE else 40)
