"""The moves of each kind of piece, from which `movegen` builds its lists.

Each `add_` function appends to the buffer `moves`, which holds `count` moves so far, and returns the new count.
It generates only moves that start on a square of the bitboard `origins` and end on a square of `targets`.
"""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import (
    BETWEEN,
    KING_ATTACKS,
    attackers,
    forward,
    line_through,
    pawn_attacks,
    piece_attacks,
)
from crazyengine.rules.bitboards import bit, lowest_bit, lsb
from crazyengine.rules.moves import CASTLE, NORMAL, castled_king, castled_rook, pack_drop, pack_move
from crazyengine.rules.position import (
    KING,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    Position,
    back_rank,
    occupied,
    pieces_of,
    pocket_slot,
    side_to_move,
)
from crazyengine.rules.table import rules_of


@inline
def add_king_steps(position: Position, king: int, targets: int, moves: Array, count: int) -> int:
    """Add a true king's steps to squares where it is not in check."""
    targets &= KING_ATTACKS[king] & ~position.colors[position.side]
    while targets:
        target = lsb(targets)
        # The king is lifted off the board, so that it does not hide the square behind it from a slider.
        if not attackers(position, position.side ^ 1, target, occupied(position) ^ bit(king)):
            moves[count] = pack_move(king, target, NORMAL)
            count += 1
        targets &= targets - 1
    return count


@inline
def castling_king(position: Position, color: int) -> int:
    """The bitboard of the king that a side's castling rights are for. Among several, it is the one at home."""
    kings = pieces_of(position, color, KING) & back_rank(color)
    return lowest_bit(kings & rules_of(position).king_homes or kings)


@kernel
def _may_castle(position: Position, king: int, rook: int) -> bool:
    """Whether the paths of king and rook are free, and a true king's is safe. This holds for Chess960 too."""
    king_target = castled_king(king, rook)
    rook_target = castled_rook(king, rook)
    other_pieces = occupied(position) ^ bit(king) ^ bit(rook)
    king_path = BETWEEN[king, king_target]
    if other_pieces & (king_path | BETWEEN[rook, rook_target] | bit(king_target) | bit(rook_target)):
        return False
    if not rules_of(position).has_true_kings:
        return True
    them = side_to_move(position) ^ 1
    while king_path:
        if attackers(position, them, lsb(king_path), other_pieces | bit(rook)):
            return False
        king_path &= king_path - 1
    return not attackers(position, them, king_target, other_pieces | bit(rook_target))


@inline
def add_castling(position: Position, king: int, targets: int, moves: Array, count: int) -> int:
    """Add castling with the rooks among `targets`. The caller has made sure that a true king is not in check."""
    rooks = position.castling & position.colors[position.side] & targets
    while rooks:
        rook = lsb(rooks)
        if _may_castle(position, king, rook):
            moves[count] = pack_move(king, rook, CASTLE)
            count += 1
        rooks &= rooks - 1
    return count


@inline
def _pawn_targets(position: Position, origin: int) -> int:
    """The squares that a pawn can be pushed to or can capture on, without en passant."""
    us = side_to_move(position)
    empty = ~occupied(position)
    single_push = forward(bit(origin), us) & empty
    double_push = forward(single_push, us) & empty if bit(origin) & rules_of(position).double_step_region[us] else 0
    captures = pawn_attacks(bit(origin), us) & position.colors[us ^ 1]
    return single_push | double_push | captures


@inline
def _add_promotions(position: Position, origin: int, target: int, moves: Array, count: int) -> int:
    rules = rules_of(position)
    types = rules.promotion_piece_types[position.side]
    if not rules.mandatory_pawn_promotion:
        types |= 1 << NORMAL
    while types:
        moves[count] = pack_move(origin, target, lsb(types))
        count += 1
        types &= types - 1
    return count


@inline
def add_piece_moves(
    position: Position, king: int, pinned: int, origins: int, targets: int, moves: Array, count: int
) -> int:
    """Add the moves of pawns to queens, without en passant. The `pinned` ones stay on their line through `king`."""
    us = side_to_move(position)
    promotion_region = rules_of(position).promotion_region[us]
    for piece in range(KING):
        pieces = position.pieces[piece] & origins
        while pieces:
            origin = lsb(pieces)
            pieces &= pieces - 1
            if piece == PAWN:
                reachable = _pawn_targets(position, origin)
            else:
                reachable = piece_attacks(piece, us, origin, occupied(position))
            reachable &= targets
            if pinned & bit(origin):
                reachable &= line_through(king, origin)
            while reachable:
                target = lsb(reachable)
                reachable &= reachable - 1
                if piece == PAWN and bit(target) & promotion_region:
                    count = _add_promotions(position, origin, target, moves, count)
                else:
                    moves[count] = pack_move(origin, target, NORMAL)
                    count += 1
    return count


@inline
def add_commoner_moves(position: Position, origins: int, targets: int, moves: Array, count: int) -> int:
    """Add the steps and the castling of kings that are ordinary pieces."""
    us = side_to_move(position)
    kings = pieces_of(position, us, KING) & origins
    while kings:
        king = lsb(kings)
        kings &= kings - 1
        steps = KING_ATTACKS[king] & targets & ~position.colors[us]
        while steps:
            moves[count] = pack_move(king, lsb(steps), NORMAL)
            count += 1
            steps &= steps - 1
    if position.castling and origins & castling_king(position, us):
        count = add_castling(position, lsb(castling_king(position, us)), targets, moves, count)
    return count


@inline
def add_en_passant(position: Position, king: int, origins: int, moves: Array, count: int) -> int:
    """Add the en passant captures that leave the square `king` safe, or all of them if `king` is NO_SQUARE."""
    them = side_to_move(position) ^ 1
    target = position.en_passant
    victim = forward(bit(target), them)
    pawns = pawn_attacks(bit(target), them) & position.pieces[PAWN] & origins
    while pawns:
        origin = lsb(pawns)
        occupancy = (occupied(position) ^ bit(origin) ^ victim) | bit(target)
        if king == NO_SQUARE or not attackers(position, them, king, occupancy) & ~victim:
            moves[count] = pack_move(origin, target, NORMAL)
            count += 1
        pawns &= pawns - 1
    return count


@inline
def add_drops(position: Position, targets: int, moves: Array, count: int) -> int:
    """Add a drop of each piece type in hand on each of `targets`, which must be empty."""
    us = side_to_move(position)
    rules = rules_of(position)
    for piece in range(PIECE_TYPES):
        if position.pockets[pocket_slot(us, piece)]:
            squares = targets & (rules.pawn_drop_region[us] if piece == PAWN else rules.drop_region[us])
            while squares:
                moves[count] = pack_drop(piece, lsb(squares))
                count += 1
                squares &= squares - 1
    return count
