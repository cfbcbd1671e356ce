"""The squares that pieces attack. The tables stay small, because each cached kernel gets its own copy."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from crazyengine.jit import constant, inline
from crazyengine.rules.bitboards import FILE_A, FILE_H, bit, flip_ranks, shr
from crazyengine.rules.position import BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK, WHITE, Position

COMPASS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
"""(file, rank) steps, clockwise from north."""
KNIGHT_STEPS = ((1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2))


def ray(square: int, step: tuple[int, int]) -> list[int]:
    """The squares reached by repeating a step, nearest first."""
    points = ((square % 8 + n * step[0], square // 8 + n * step[1]) for n in range(1, 8))
    return [8 * rank + file for file, rank in points if 0 <= file < 8 and 0 <= rank < 8]


def _board(squares: Iterable[int]) -> int:
    return constant(sum(1 << square for square in squares))


def _reach(steps: Iterable[tuple[int, int]], distance: int) -> Any:
    return np.array([_board(to for step in steps for to in ray(square, step)[:distance]) for square in range(64)])


def _between() -> Any:
    table = np.zeros((64, 64), np.int64)
    for square in range(64):
        for step in COMPASS:
            squares = ray(square, step)
            for distance, to in enumerate(squares):
                table[square, to] = _board(squares[:distance])
    return table


def _along_rank(file: int, occupied: int) -> int:
    reached = 0
    for step in ((1, 0), (-1, 0)):
        for to in ray(file, step):
            reached |= 1 << to
            if occupied >> to & 1:
                break
    return reached


KNIGHT_ATTACKS = _reach(KNIGHT_STEPS, 1)
KING_ATTACKS = _reach(COMPASS, 1)
BETWEEN = _between()
_FILES, _DIAGONALS, _RANKS, _ANTIDIAGONALS = (_reach(COMPASS[i::4], 7) for i in range(4))
_RANK_ATTACKS: Any = np.array([[_along_rank(file, inner << 1) for inner in range(64)] for file in range(8)], np.int16)


@inline
def _slide(square: int, occupied: int, line: int) -> int:
    """Hyperbola quintessence: a subtraction borrows up to the first blocker, in both directions."""
    blockers = occupied & line
    return ((blockers - bit(square)) ^ flip_ranks(flip_ranks(blockers) - bit(square ^ 56))) & line


@inline
def bishop_attacks(square: int, occupied: int) -> int:
    return _slide(square, occupied, _DIAGONALS[square]) | _slide(square, occupied, _ANTIDIAGONALS[square])


@inline
def rook_attacks(square: int, occupied: int) -> int:
    shift = square & 56
    along_rank: int = _RANK_ATTACKS[square & 7, shr(occupied, shift + 1) & 63]
    return _slide(square, occupied, _FILES[square]) | along_rank << shift


@inline
def forward(board: int, color: int) -> int:
    return board << 8 if color == WHITE else shr(board, 8)


@inline
def pawn_attacks(pawns: int, color: int) -> int:
    return forward(shr(pawns & ~FILE_A, 1) | (pawns & ~FILE_H) << 1, color)


@inline
def piece_attacks(piece: int, color: int, square: int, occupied: int) -> int:
    reached: int = 0
    if piece == PAWN:
        reached = pawn_attacks(bit(square), color)
    elif piece == KNIGHT:
        reached = KNIGHT_ATTACKS[square]
    elif piece == KING:
        reached = KING_ATTACKS[square]
    else:
        if piece != ROOK:
            reached = bishop_attacks(square, occupied)
        if piece != BISHOP:
            reached |= rook_attacks(square, occupied)
    return reached


@inline
def attackers(p: Position, color: int, square: int, occupied: int) -> int:
    """The pieces of `color` that attack `square` when sliders are blocked by `occupied`."""
    found: int = (
        pawn_attacks(bit(square), color ^ 1) & p.pieces[PAWN]
        | KNIGHT_ATTACKS[square] & p.pieces[KNIGHT]
        | KING_ATTACKS[square] & p.pieces[KING]
        | bishop_attacks(square, occupied) & (p.pieces[BISHOP] | p.pieces[QUEEN])
        | rook_attacks(square, occupied) & (p.pieces[ROOK] | p.pieces[QUEEN])
    )
    return found & p.colors[color]


@inline
def aimed_sliders(p: Position, color: int, square: int) -> int:
    """The sliders of `color` that would attack `square` on an empty board."""
    diagonal: int = (_DIAGONALS[square] | _ANTIDIAGONALS[square]) & (p.pieces[BISHOP] | p.pieces[QUEEN])
    straight: int = (_FILES[square] | _RANKS[square]) & (p.pieces[ROOK] | p.pieces[QUEEN])
    return (diagonal | straight) & p.colors[color]


@inline
def line_through(a: int, b: int) -> int:
    """The rank, file or diagonal that two aligned squares share, without `a`."""
    line: int = _ANTIDIAGONALS[a]
    if _FILES[a] & bit(b):
        line = _FILES[a]
    elif _RANKS[a] & bit(b):
        line = _RANKS[a]
    elif _DIAGONALS[a] & bit(b):
        line = _DIAGONALS[a]
    return line
