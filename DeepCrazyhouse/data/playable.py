"""Whether the kernels may trust a position that was never a python-chess board.

These are the conditions of `crazyengine.rules.validation`, for the millions of positions that python-chess would take
too long over.
"""

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import KING_ATTACKS, forward, pawn_attacks
from crazyengine.rules.bitboards import BACK_RANKS, FILE_A, FILE_H, bit, popcount
from crazyengine.rules.checks import checkers
from crazyengine.rules.position import (
    BLACK,
    KING,
    MAX_POCKET,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    POCKET_PIECES,
    ROOK,
    WHITE,
    Position,
    back_rank,
    occupied,
    pieces_of,
    side_to_move,
    third_rank,
)
from crazyengine.rules.variants import ANTICHESS, ATOMIC, CHECKS_TO_WIN, HORDE, RACING_KINGS, THREE_CHECK, has_pockets

_FILE_E = FILE_A << 4


@kernel
def usable_castling(position: Position, chess960: bool) -> int:
    """Return the castling rights whose king and rook are at home."""
    if position.variant == ANTICHESS or position.variant == RACING_KINGS:
        return 0
    usable = 0
    for color in range(2):
        king = pieces_of(position, color, KING) & back_rank(color)
        rooks = position.castling & pieces_of(position, color, ROOK) & back_rank(color)
        if not chess960:
            king &= _FILE_E
            rooks &= FILE_A | FILE_H
        if king and popcount(rooks & (king - 1)) <= 1 and popcount(rooks & -king) <= 1:
            usable |= rooks
    return usable


@kernel
def usable_en_passant(position: Position) -> int:
    """Return the en passant square if `play` could have set it, and otherwise NO_SQUARE."""
    if not 0 <= position.en_passant < 64:
        return NO_SQUARE
    us = side_to_move(position)
    crossed = bit(position.en_passant) & third_rank(us ^ 1)
    is_path_free = not (crossed | forward(crossed, us)) & occupied(position)
    has_victim = forward(crossed, us ^ 1) & pieces_of(position, us ^ 1, PAWN) != 0
    has_taker = pawn_attacks(crossed, us ^ 1) & pieces_of(position, us, PAWN) != 0
    if position.variant == ATOMIC and KING_ATTACKS[position.en_passant] & pieces_of(position, us, KING):
        return NO_SQUARE
    return position.en_passant if is_path_free and has_victim and has_taker else NO_SQUARE


@inline
def _has_sound_board(position: Position) -> bool:
    """Return whether each piece has one type and one colour."""
    seen = 0
    twice = position.colors[WHITE] & position.colors[BLACK]
    for piece in range(PIECE_TYPES):
        twice |= seen & position.pieces[piece]
        seen |= position.pieces[piece]
    may_be_promoted = seen & ~position.pieces[PAWN] & ~position.pieces[KING] if has_pockets(position) else 0
    return not twice and seen == occupied(position) and not position.promoted & ~may_be_promoted


@inline
def _has_sound_counts(position: Position) -> bool:
    in_hand = 0
    for slot in range(2 * POCKET_PIECES):
        if position.pockets[slot] < 0:
            return False
        in_hand += position.pockets[slot]
    max_checks = CHECKS_TO_WIN if position.variant == THREE_CHECK else 0
    for color in range(2):
        if not 0 <= position.checks_given[color] <= max_checks:
            return False
    max_in_hand = MAX_POCKET if has_pockets(position) else 0
    return in_hand <= max_in_hand and position.halfmove_clock >= 0 and position.fullmove_number >= 0


@inline
def _has_its_kings(position: Position) -> bool:
    kings = popcount(position.pieces[KING])
    if position.variant == ANTICHESS:
        return occupied(position) != 0
    if position.variant == HORDE or (position.variant == ATOMIC and kings == 1):
        return kings == 1
    return kings == 2 and popcount(pieces_of(position, WHITE, KING)) == 1


@kernel
def is_playable(position: Position) -> bool:
    """Return whether a record, whose fields may hold anything, is a position that can be played from."""
    if not (0 <= position.variant <= RACING_KINGS and 0 <= position.side <= 1 and 0 <= position.chess960 <= 1):
        return False
    if not (_has_sound_board(position) and _has_sound_counts(position) and _has_its_kings(position)):
        return False
    forbidden_to_pawns = BACK_RANKS
    for color in range(2):
        if position.variant == HORDE and not pieces_of(position, color, KING):
            forbidden_to_pawns &= ~(back_rank(color) & position.colors[color])
    position.side ^= 1
    can_take_king = checkers(position) != 0
    position.side ^= 1
    return (
        not can_take_king
        and not position.pieces[PAWN] & forbidden_to_pawns
        and position.castling == usable_castling(position, position.chess960 != 0)
        and position.en_passant == usable_en_passant(position)
    )


@kernel
def _mark_playable(positions: Array, marks: Array) -> None:
    for row in range(len(positions)):
        marks[row] = is_playable(positions[row])


def are_playable(positions: Array) -> Array:
    """Return for each position whether it can be played from."""
    marks = np.empty(len(positions), bool)
    _mark_playable(positions, marks)
    return marks
