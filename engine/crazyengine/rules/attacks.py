"""The squares that pieces attack.

Sliding attacks are computed by hyperbola quintessence. Magic bitboards would need large tables, and every cached
kernel holds its own copy of the tables that it reads.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from crazyengine.jit import constant, inline
from crazyengine.rules.bitboards import FILE_A, FILE_BITS, FILE_H, RANK_BITS, bit, flip_ranks, shr
from crazyengine.rules.position import BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK, WHITE, Position

Step = tuple[int, int]
"""A number of files to the right and a number of ranks up."""

NORTH = (0, 1)
NORTH_EAST = (1, 1)
EAST = (1, 0)
SOUTH_EAST = (1, -1)
SOUTH = (0, -1)
SOUTH_WEST = (-1, -1)
WEST = (-1, 0)
NORTH_WEST = (-1, 1)

# Both lists go clockwise from north, which is also the order of the planes of the policy map.
KING_STEPS = (NORTH, NORTH_EAST, EAST, SOUTH_EAST, SOUTH, SOUTH_WEST, WEST, NORTH_WEST)
KNIGHT_STEPS = ((1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2))


def ray(square: int, step: Step, max_steps: int = 7) -> list[int]:
    """The squares that are reached by repeating a step, nearest first."""
    rank, file = divmod(square, 8)
    files_right, ranks_up = step
    squares = []
    for _ in range(max_steps):
        file += files_right
        rank += ranks_up
        if not (0 <= file < 8 and 0 <= rank < 8):
            break
        squares.append(8 * rank + file)
    return squares


def _bitboard(squares: Iterable[int]) -> int:
    return constant(sum(1 << square for square in squares))


def _attack_table(steps: Iterable[Step], max_steps: int = 7) -> Any:
    """For each square, the squares that the steps reach on an empty board."""
    table = np.zeros(64, np.int64)
    for square in range(64):
        table[square] = _bitboard(target for step in steps for target in ray(square, step, max_steps))
    return table


def _between_table() -> Any:
    """For each two squares on a common line, the squares strictly between them."""
    table = np.zeros((64, 64), np.int64)
    for square in range(64):
        for step in KING_STEPS:
            squares = ray(square, step)
            for distance, target in enumerate(squares):
                table[square, target] = _bitboard(squares[:distance])
    return table


def _first_rank_table() -> Any:
    """A rook's attacks along the first rank, by its file and by the occupancy of b1 to g1.

    The corners are left out of the index, since a piece there hides no square.
    """
    table = np.zeros((8, 64), np.int16)
    for file in range(8):
        for inner_occupancy in range(64):
            occupancy = inner_occupancy << 1
            attacks = 0
            for step in (EAST, WEST):
                for target in ray(file, step):
                    attacks |= 1 << target
                    if occupancy & (1 << target):
                        break
            table[file, inner_occupancy] = attacks
    return table


KNIGHT_ATTACKS = _attack_table(KNIGHT_STEPS, max_steps=1)
KING_ATTACKS = _attack_table(KING_STEPS, max_steps=1)
BETWEEN = _between_table()
_FIRST_RANK_ATTACKS = _first_rank_table()

# The lines through each square, without the square itself.
_FILES = _attack_table([NORTH, SOUTH])
_RANKS = _attack_table([EAST, WEST])
_DIAGONALS = _attack_table([NORTH_EAST, SOUTH_WEST])
_ANTIDIAGONALS = _attack_table([SOUTH_EAST, NORTH_WEST])


@inline
def _line_attacks(square: int, occupancy: int, line: int) -> int:
    """A slider's attacks along a file or a diagonal.

    Subtracting the slider's bit borrows up to the first blocker above it. The same subtraction on the flipped board
    finds the first blocker below. Flipping does not reverse a rank, so ranks are looked up in a table instead.
    """
    blockers = occupancy & line
    upwards = blockers - bit(square)
    downwards = flip_ranks(flip_ranks(blockers) - bit(square ^ RANK_BITS))
    return (upwards ^ downwards) & line


@inline
def bishop_attacks(square: int, occupancy: int) -> int:
    along_diagonal = _line_attacks(square, occupancy, _DIAGONALS[square])
    return along_diagonal | _line_attacks(square, occupancy, _ANTIDIAGONALS[square])


@inline
def rook_attacks(square: int, occupancy: int) -> int:
    rank_start = square & RANK_BITS
    inner_occupancy = shr(occupancy, rank_start + 1) & 0b11_1111
    on_first_rank: int = _FIRST_RANK_ATTACKS[square & FILE_BITS, inner_occupancy]
    return _line_attacks(square, occupancy, _FILES[square]) | (on_first_rank << rank_start)


@inline
def forward(squares: int, color: int) -> int:
    """Shift a bitboard by one rank in the direction in which a side's pawns move."""
    return squares << 8 if color == WHITE else shr(squares, 8)


@inline
def sideways(squares: int) -> int:
    """The squares directly to the left and to the right of the given ones."""
    return shr(squares & ~FILE_A, 1) | ((squares & ~FILE_H) << 1)


@inline
def within_a_step(squares: int) -> int:
    """The squares, and those next to them."""
    squares |= sideways(squares)
    return squares | squares << 8 | shr(squares, 8)


@inline
def pawn_attacks(pawns: int, color: int) -> int:
    """The squares that any pawn of a bitboard attacks."""
    return forward(sideways(pawns), color)


@inline
def piece_attacks(piece: int, color: int, square: int, occupancy: int) -> int:
    attacks: int = 0
    if piece == PAWN:
        attacks = pawn_attacks(bit(square), color)
    elif piece == KNIGHT:
        attacks = KNIGHT_ATTACKS[square]
    elif piece == KING:
        attacks = KING_ATTACKS[square]
    else:
        # A queen takes both branches.
        if piece != ROOK:
            attacks = bishop_attacks(square, occupancy)
        if piece != BISHOP:
            attacks |= rook_attacks(square, occupancy)
    return attacks


@inline
def attackers(position: Position, color: int, square: int, occupancy: int) -> int:
    """The pieces of `color` that attack `square`, if the squares of `occupancy` block the sliders."""
    pieces = position.pieces
    of_both_sides: int = (
        (pawn_attacks(bit(square), color ^ 1) & pieces[PAWN])
        | (KNIGHT_ATTACKS[square] & pieces[KNIGHT])
        | (KING_ATTACKS[square] & pieces[KING])
        | (bishop_attacks(square, occupancy) & (pieces[BISHOP] | pieces[QUEEN]))
        | (rook_attacks(square, occupancy) & (pieces[ROOK] | pieces[QUEEN]))
    )
    return of_both_sides & position.colors[color]


@inline
def diagonal_lines(square: int) -> int:
    """A bishop's attacks on an empty board."""
    lines: int = _DIAGONALS[square] | _ANTIDIAGONALS[square]
    return lines


@inline
def straight_lines(square: int) -> int:
    """A rook's attacks on an empty board."""
    lines: int = _FILES[square] | _RANKS[square]
    return lines


@inline
def snipers(position: Position, color: int, square: int) -> int:
    """The sliders of `color` that would attack `square` on an empty board."""
    pieces = position.pieces
    diagonal = diagonal_lines(square) & (pieces[BISHOP] | pieces[QUEEN])
    straight = straight_lines(square) & (pieces[ROOK] | pieces[QUEEN])
    return (diagonal | straight) & position.colors[color]


@inline
def line_through(square: int, other: int) -> int:
    """The rank, file or diagonal that two aligned squares share, without `square` itself."""
    line: int = _ANTIDIAGONALS[square]
    if _FILES[square] & bit(other):
        line = _FILES[square]
    elif _RANKS[square] & bit(other):
        line = _RANKS[square]
    elif _DIAGONALS[square] & bit(other):
        line = _DIAGONALS[square]
    return line
