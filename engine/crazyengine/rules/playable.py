"""Whether the kernels may trust a position that was never a python-chess board.

These are the conditions of `validation`, for the millions of positions that python-chess would take
too long over.
"""

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import forward, pawn_attacks
from crazyengine.rules.bitboards import BACK_RANKS, FILE_A, FILE_H, bit, popcount
from crazyengine.rules.checks import checkers, true_checkers
from crazyengine.rules.piece_moves import castling_king
from crazyengine.rules.play import allows_en_passant
from crazyengine.rules.position import (
    BLACK,
    KING,
    MAX_POCKET,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    ROOK,
    WHITE,
    Position,
    back_rank,
    occupied,
    pieces_of,
    pocket_slot,
    side_to_move,
)
from crazyengine.rules.table import is_known_variant, rules_of


@kernel
def usable_castling(position: Position, chess960: bool) -> int:
    """Return the castling rights whose king and rook are at home."""
    rules = rules_of(position)
    usable = 0
    for color in range(2):
        king = castling_king(position, color) & rules.castling_ranks
        rooks = position.castling & pieces_of(position, color, ROOK) & back_rank(color)
        if not chess960:
            king &= rules.king_homes
        if not chess960 and rules.as_on_lichess:
            rooks &= FILE_A | FILE_H
        if king and popcount(rooks & (king - 1)) <= 1 and popcount(rooks & -king) <= 1:
            usable |= rooks
    return usable


@kernel
def usable_en_passant(position: Position) -> int:
    """Return the en passant square if `play` could have set it, and otherwise NO_SQUARE."""
    square = int(position.en_passant)
    if not 0 <= square < 64:
        return NO_SQUARE
    us = side_to_move(position)
    crossed = bit(square)
    origin = forward(crossed, us) & rules_of(position).double_step_region[us ^ 1]
    is_path_free = origin != 0 and not (crossed | origin) & occupied(position)
    has_victim = forward(crossed, us ^ 1) & pieces_of(position, us ^ 1, PAWN) != 0
    has_taker = pawn_attacks(crossed, us ^ 1) & pieces_of(position, us, PAWN) != 0
    return square if is_path_free and has_victim and has_taker and allows_en_passant(position, square) else NO_SQUARE


@inline
def _has_sound_board(position: Position) -> bool:
    """Return whether each piece has one type and one colour."""
    seen = 0
    twice = position.colors[WHITE] & position.colors[BLACK]
    for piece in range(PIECE_TYPES):
        twice |= seen & position.pieces[piece]
        seen |= position.pieces[piece]
    rules = rules_of(position)
    may_be_promoted = seen & ~position.pieces[PAWN] if rules.marks_promoted else 0
    if rules.has_true_kings:
        may_be_promoted &= ~position.pieces[KING]
    return not twice and seen == occupied(position) and not position.promoted & ~may_be_promoted


@inline
def _has_sound_counts(position: Position) -> bool:
    rules = rules_of(position)
    in_hand = 0
    for color in range(2):
        for piece in range(PIECE_TYPES):
            held = position.pockets[pocket_slot(color, piece)]
            if held < 0 or (held and piece == KING and rules.has_true_kings):
                return False
            in_hand += held
        if not 0 <= position.checks_given[color] <= rules.checks_to_win:
            return False
    max_in_hand = MAX_POCKET if rules.has_pockets else 0
    return in_hand <= max_in_hand and position.halfmove_clock >= 0 and position.fullmove_number >= 0


@inline
def _has_its_kings(position: Position) -> bool:
    rules = rules_of(position)
    kings = popcount(position.pieces[KING])
    is_atomic = rules.as_on_lichess and rules.has_pseudo_royals
    if not (rules.has_true_kings or is_atomic):
        return occupied(position) != 0 or not rules.as_on_lichess
    if rules.has_horde:
        return kings == rules.true_kings
    return (is_atomic and kings == 1) or (kings == 2 and popcount(pieces_of(position, WHITE, KING)) == 1)


@kernel
def is_playable(position: Position) -> bool:
    """Return whether a record, whose fields may hold anything, is a position that can be played from."""
    if not (is_known_variant(position) and 0 <= position.side <= 1 and 0 <= position.chess960 <= 1):
        return False
    if not (_has_sound_board(position) and _has_sound_counts(position) and _has_its_kings(position)):
        return False
    rules = rules_of(position)
    forbidden_to_pawns = BACK_RANKS if rules.as_on_lichess or rules.has_standard_rules else 0
    for color in range(2):
        if rules.has_horde and not pieces_of(position, color, KING):
            forbidden_to_pawns &= ~(back_rank(color) & position.colors[color])
    position.side ^= 1
    can_take_king = (checkers(position) if rules.as_on_lichess else true_checkers(position)) != 0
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
