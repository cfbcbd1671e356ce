"""Pseudo-royal pieces: the last of a type that must not die out, which may not be left under attack.

The atomic king is one. Unlike a true king it can be blown up, and a move that removes the opponent's is legal even if
it leaves the own under attack. `theirs` and `ours` are bitboards of such pieces, as they stand before the move.
"""

from crazyengine.jit import inline
from crazyengine.rules.attacks import BETWEEN, KING_ATTACKS, attackers, piece_attacks
from crazyengine.rules.bitboards import ALL_SQUARES, bit, lsb, popcount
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
from crazyengine.rules.position import PAWN, QUEEN, Position, occupied, pieces_of, side_to_move
from crazyengine.rules.table import ANY_PIECE, rules_of


@inline
def blast_of(position: Position, square: int) -> int:
    """The pieces that explode when one is captured on a square, apart from the one that captures."""
    around: int = KING_ATTACKS[square] & ~position.pieces[PAWN]
    return (around | bit(square)) & occupied(position)


@inline
def pseudo_royals(position: Position, color: int) -> int:
    rules = rules_of(position)
    royals = 0
    types = rules.extinction_piece_types
    while types:
        piece = lsb(types)
        types &= types - 1
        pieces = position.colors[color] if piece == ANY_PIECE else pieces_of(position, color, piece)
        if popcount(pieces) <= rules.extinction_piece_count + 1:
            royals |= pieces
    return royals


@inline
def threats_to(position: Position, squares: int, theirs: int, occupancy: int) -> int:
    """The opponent's pieces that could capture on any of the squares without blowing up one of `theirs`."""
    shields = theirs if rules_of(position).blast_on_capture else 0
    threats = 0
    while squares:
        square = lsb(squares)
        squares &= squares - 1
        if not KING_ATTACKS[square] & shields:
            threats |= attackers(position, position.side ^ 1, square, occupancy)
    return threats


@inline
def risky_origins(position: Position, ours: int) -> int:
    """The squares from which even a normal move that captures nothing may leave one of `ours` under attack."""
    origins = ours
    while ours:
        square = lsb(ours)
        ours &= ours - 1
        if attackers(position, position.side ^ 1, square, occupied(position)):
            return ALL_SQUARES
        origins |= piece_attacks(QUEEN, position.side, square, occupied(position))
    return origins


@inline
def _royals_after(position: Position, move: int, arrival: int, ours: int) -> int:
    """Where `ours` stand after a move. As in Fairy-Stockfish, every dropped piece of their type joins them."""
    rules = rules_of(position)
    if is_drop(move):
        return ours | (rules.extinction_piece_types >> dropped_piece(move) & 1) << arrival
    if ours & bit(origin_of(move)):
        ours ^= bit(origin_of(move)) ^ bit(arrival)
    promotion = kind_of(move)
    if promotion == NORMAL or promotion == CASTLE or not rules.extinction_piece_types >> promotion & 1:
        return ours
    of_same_type = pieces_of(position, position.side, promotion)
    return ours & ~of_same_type if popcount(of_same_type) > rules.extinction_piece_count else ours | bit(arrival)


@inline
def spares_pseudo_royals(position: Position, move: int, ours: int, theirs: int) -> bool:
    """Whether a pseudo-legal move leaves `ours` on the board, and safe unless it removes one of `theirs`."""
    us = side_to_move(position)
    origin = origin_of(move)
    target = target_of(move)
    arrival = target
    occupancy = occupied(position) & ~bit(origin)
    if kind_of(move) == CASTLE:
        arrival = castled_king(origin, target)
        if ours & bit(origin) and threats_to(position, bit(origin) | BETWEEN[origin, arrival], theirs, occupancy):
            return False
        occupancy = occupancy & ~bit(target) | bit(castled_rook(origin, target))
    occupancy |= bit(arrival)

    is_en_passant = target == position.en_passant and position.pieces[PAWN] & bit(origin) != 0
    if is_en_passant:
        occupancy &= ~bit(en_passant_victim(target, us))
    if rules_of(position).blast_on_capture and (is_en_passant or position.colors[us ^ 1] & bit(target)):
        occupancy &= ~(blast_of(position, target) | bit(target))

    ours = _royals_after(position, move, arrival, ours)
    if ours & ~occupancy:
        return False
    return theirs & ~occupancy != 0 or not threats_to(position, ours, theirs, occupancy) & occupancy & ~bit(arrival)
