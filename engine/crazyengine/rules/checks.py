"""Attacks on kings."""

from crazyengine.jit import inline, kernel
from crazyengine.rules.attacks import BETWEEN, KING_ATTACKS, aimed_sliders, attackers, piece_attacks
from crazyengine.rules.bitboards import bit, lsb, popcount
from crazyengine.rules.moves import CASTLE, castled_king, castled_rook, kind_of, origin_of, target_of
from crazyengine.rules.position import KING, PAWN, ROOK, Position, king_square, occupied, piece_at, side_to_move
from crazyengine.rules.variants import ANTICHESS, ATOMIC, has_king


@inline
def threats_to_king(p: Position, square: int, occupancy: int) -> int:
    """The pieces that would check the mover's king on `square`. In atomic it is safe beside the other king."""
    them = side_to_move(p) ^ 1
    if p.variant == ATOMIC and KING_ATTACKS[square] & p.pieces[KING] & p.colors[them]:
        return 0
    return attackers(p, them, square, occupancy)


@inline
def checkers(p: Position) -> int:
    us = side_to_move(p)
    if p.variant >= ANTICHESS and not (has_king(p, us) and (p.variant != ATOMIC or has_king(p, us ^ 1))):
        return 0
    return threats_to_king(p, king_square(p, us), occupied(p))


@inline
def king_blockers(p: Position, color: int) -> int:
    """The pieces of either side that stand alone between the king of `color`, which has one, and an enemy slider."""
    king = king_square(p, color)
    sliders = aimed_sliders(p, color ^ 1, king)
    shields = 0
    while sliders:
        between = BETWEEN[king, lsb(sliders)] & occupied(p)
        if popcount(between) == 1:
            shields |= between
        sliders &= sliders - 1
    return shields


@kernel
def gives_check(p: Position, move: int) -> bool:
    """For a legal move on the board, where nothing explodes and the opponent has a king."""
    us, origin, target, piece = side_to_move(p), origin_of(move), target_of(move), kind_of(move)
    king, left, filled = king_square(p, us ^ 1), bit(origin), bit(target)
    if piece == CASTLE:
        left, filled = left | filled, bit(castled_king(origin, target))
        piece, target = ROOK, castled_rook(origin, target)
    elif not piece:
        piece = piece_at(p, origin)
        left |= bit(target ^ 8) if piece == PAWN and target == p.en_passant else 0
    after = occupied(p) & ~left | filled | bit(target)
    return piece_attacks(piece, us, target, after) & bit(king) | attackers(p, us, king, after) & ~left != 0
