"""Checks and pins."""

from crazyengine.jit import inline, kernel
from crazyengine.rules.attacks import BETWEEN, KING_ATTACKS, attackers, piece_attacks, snipers
from crazyengine.rules.bitboards import bit, lsb, popcount
from crazyengine.rules.moves import (
    CASTLE,
    NORMAL,
    castled_king,
    castled_rook,
    en_passant_victim,
    kind_of,
    origin_of,
    target_of,
)
from crazyengine.rules.position import (
    KING,
    PAWN,
    ROOK,
    Position,
    king_square,
    occupied,
    piece_at,
    pieces_of,
    side_to_move,
)
from crazyengine.rules.variants import ATOMIC, has_king, may_lack_king


@inline
def checkers_at(position: Position, square: int, occupancy: int) -> int:
    """The pieces that would check the king of the side to move if it stood on `square`.

    In atomic a king is safe next to the other king, since its capture would blow up both.
    """
    them = side_to_move(position) ^ 1
    if position.variant == ATOMIC and KING_ATTACKS[square] & pieces_of(position, them, KING):
        return 0
    return attackers(position, them, square, occupancy)


@inline
def checkers(position: Position) -> int:
    """The pieces that give check to the side to move."""
    us = side_to_move(position)
    if may_lack_king(position):
        if not has_king(position, us):
            return 0
        if position.variant == ATOMIC and not has_king(position, us ^ 1):
            return 0
    return checkers_at(position, king_square(position, us), occupied(position))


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
    """Whether a legal move gives check. It must be no drop, the variant not atomic, and the opponent needs a king."""
    us = side_to_move(position)
    origin = origin_of(move)
    target = target_of(move)
    kind = kind_of(move)

    vacated = bit(origin)
    filled = bit(target)
    # Only one piece can give a direct check. These two say which it is and where it arrives.
    piece = kind
    arrival = target
    if kind == CASTLE:
        piece = ROOK
        arrival = castled_rook(origin, target)
        vacated |= bit(target)
        filled = bit(castled_king(origin, target)) | bit(arrival)
    elif kind == NORMAL:
        piece = piece_at(position, origin)
        if piece == PAWN and target == position.en_passant:
            vacated |= bit(en_passant_victim(target))

    occupancy = (occupied(position) & ~vacated) | filled
    their_king = king_square(position, us ^ 1)
    direct = piece_attacks(piece, us, arrival, occupancy) & bit(their_king)
    discovered = attackers(position, us, their_king, occupancy) & ~vacated
    return (direct | discovered) != 0
