"""Planes of what takes a small network many layers to see: exchanges, threats from afar, and pawn structure.

Pins are ignored. Each function writes sets of squares to `out`, from `c` on.
"""

from typing import Any

from crazyengine.jit import inline, kernel
from crazyengine.rules.attacks import attackers, forward, pawn_attacks, piece_attacks
from crazyengine.rules.bitboards import FILE_A, FILE_H, RANK_1, bit, lsb, shr
from crazyengine.rules.position import BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK, WHITE, Position, occupied, side_to_move

_WORTH = (1, 3, 3, 5, 9, 100, 0)


@inline
def _cheapest(p: Position, pieces: int) -> int:
    piece = PAWN
    while piece <= KING and not p.pieces[piece] & pieces:
        piece += 1
    return piece


@kernel
def _gains(p: Position, color: int, origin: int, target: int, least: int) -> bool:
    """Whether a move nets `least` pawns, when both sides go on taking on its target for as long as that pays."""
    balance = _WORTH[_cheapest(p, bit(target))] - least
    if balance < 0:
        return False
    left, piece, holds = occupied(p) & ~bit(origin), _cheapest(p, bit(origin)), True
    while True:
        balance = _WORTH[piece] - balance  # for the other side, if it takes
        color ^= 1
        takers = attackers(p, color, target, left) & left & ~bit(target)
        if balance < holds or not takers:
            return holds
        piece, holds = _cheapest(p, takers), not holds
        left &= ~bit(lsb(takers & p.pieces[piece]))


@inline
def _reach(p: Position, color: int, piece: int, origin: int) -> int:
    if piece != PAWN:
        return piece_attacks(piece, color, origin, occupied(p)) & ~p.colors[color]
    step = forward(bit(origin), color) & ~occupied(p)
    leap = forward(step & RANK_1 << (16 if color == WHITE else 40), color) & ~occupied(p)
    return step | leap | pawn_attacks(bit(origin), color) & p.colors[color ^ 1]


@kernel
def exchanges(p: Position, out: Any, c: int) -> None:
    """Where our P N B R Q K can go without loss; last, the pieces of both sides that can be taken with gain."""
    us, hanging = side_to_move(p), 0
    for piece in range(6):
        pieces, safe = p.pieces[piece] & p.colors[us], 0
        while pieces:
            origin = lsb(pieces)
            targets = _reach(p, us, piece, origin) & ~safe
            while targets:
                safe |= targets & -targets if _gains(p, us, origin, lsb(targets), 0) else 0
                targets &= targets - 1
            pieces &= pieces - 1
        out[c + piece] = safe
    for color in range(2):
        victims = p.colors[color ^ 1] & ~p.pieces[KING]
        while victims:
            target = lsb(victims)
            takers = attackers(p, color, target, occupied(p))
            if takers and _gains(p, color, lsb(takers & p.pieces[_cheapest(p, takers)]), target, 1):
                hanging |= bit(target)
            victims &= victims - 1
    out[c + 6] = hanging


@kernel
def threats(p: Position, out: Any, c: int) -> None:
    """From where our P N B R Q would attack a dearer or undefended piece; last, from where N or Q would attack two.

    The king counts only as one of two, since checks have planes of their own.
    """
    them, forks = side_to_move(p) ^ 1, 0
    victims, loose = p.colors[them], 0
    while victims:
        loose |= 0 if attackers(p, them, lsb(victims), occupied(p)) else victims & -victims
        victims &= victims - 1
    dearer = p.pieces[KNIGHT] | p.pieces[BISHOP] | p.pieces[ROOK] | p.pieces[QUEEN] | p.pieces[KING]
    for piece in range(5):
        dearer &= ~(p.pieces[KNIGHT] | p.pieces[BISHOP] if piece == KNIGHT else p.pieces[piece])
        victims, once, found = (dearer | loose) & p.colors[them], 0, 0
        while victims:
            reach = piece_attacks(piece, them, lsb(victims), occupied(p))
            forks |= once & reach if piece == KNIGHT or piece == QUEEN else 0
            once |= reach
            found |= 0 if victims & -victims & p.pieces[KING] else reach
            victims &= victims - 1
        out[c + piece] = found
    out[c + 5] = forks


@inline
def _ahead(pawns: int, color: int) -> int:
    """All squares in front of them."""
    span = forward(pawns, color)
    for _ in range(6):
        span |= forward(span, color)
    return span


@kernel
def pawn_structure(p: Position, out: Any, c: int) -> None:
    """Per side, the files without a pawn of its own; last, the passed pawns of both."""
    out[c + 2] = 0
    for side in range(2):
        color = side_to_move(p) ^ side
        pawns = p.pieces[PAWN] & p.colors[color]
        span = _ahead(pawns, color)
        out[c + side] = ~(pawns | span | _ahead(pawns, color ^ 1))
        stopped = span | shr(span & ~FILE_A, 1) | (span & ~FILE_H) << 1
        out[c + 2] |= p.pieces[PAWN] & p.colors[color ^ 1] & ~stopped
