"""Checks and pins."""

from crazyengine.jit import inline, kernel
from crazyengine.rules.attacks import BETWEEN, attackers, piece_attacks, snipers
from crazyengine.rules.bitboards import bit, lsb, popcount
from crazyengine.rules.moves import (
    CASTLE,
    NORMAL,
    castled_king,
    castled_rook,
    dropped_piece,
    en_passant_victim,
    is_drop,
    kind_of,
    origin_of,
    target_of,
)
from crazyengine.rules.position import (
    PAWN,
    ROOK,
    Position,
    king_square,
    occupied,
    piece_at,
    side_to_move,
)
from crazyengine.rules.pseudo_royals import pseudo_royals, threats_to
from crazyengine.rules.table import has_true_king, rules_of


@kernel
def _pseudo_royal_checkers(position: Position) -> int:
    us = side_to_move(position)
    theirs = pseudo_royals(position, us ^ 1)
    if rules_of(position).as_on_lichess and not theirs:
        return 0
    return threats_to(position, pseudo_royals(position, us), theirs, occupied(position))


@inline
def true_checkers(position: Position) -> int:
    """The pieces that attack the true king of the side to move."""
    us = side_to_move(position)
    if not has_true_king(position, us):
        return 0
    return attackers(position, us ^ 1, king_square(position, us), occupied(position))


@inline
def checkers(position: Position) -> int:
    """The pieces that give check to the side to move: to its true king, or to a pseudo-royal piece."""
    if rules_of(position).has_pseudo_royals:
        return true_checkers(position) | _pseudo_royal_checkers(position)
    return true_checkers(position)


@inline
def king_blockers(position: Position, color: int) -> int:
    """The pieces that stand alone between the king of `color` and an enemy slider. That side must have a king.

    A blocker of the king's own colour is pinned. One of the other colour can give a discovered check.
    """
    king = king_square(position, color)
    sliders = snipers(position, color ^ 1, king)
    blockers = 0
    while sliders:
        between = BETWEEN[king, lsb(sliders)] & occupied(position)
        if popcount(between) == 1:
            blockers |= between
        sliders &= sliders - 1
    return blockers


@kernel
def gives_check(position: Position, move: int) -> bool:
    """Whether a legal move gives check to the opponent's true king, which must exist."""
    us = side_to_move(position)
    origin = origin_of(move)
    target = target_of(move)
    kind = kind_of(move)

    vacated = bit(origin)
    filled = bit(target)
    # Only one piece can give a direct check. These two say which it is and where it arrives.
    piece = kind
    arrival = target
    if is_drop(move):
        piece = dropped_piece(move)
    elif kind == CASTLE:
        piece = ROOK
        arrival = castled_rook(origin, target)
        vacated |= bit(target)
        filled = bit(castled_king(origin, target)) | bit(arrival)
    elif kind == NORMAL:
        piece = piece_at(position, origin)
        if piece == PAWN and target == position.en_passant:
            vacated |= bit(en_passant_victim(target, us))

    occupancy = (occupied(position) & ~vacated) | filled
    their_king = king_square(position, us ^ 1)
    direct = piece_attacks(piece, us, arrival, occupancy) & bit(their_king)
    discovered = attackers(position, us, their_king, occupancy) & ~vacated
    return (direct | discovered) != 0
