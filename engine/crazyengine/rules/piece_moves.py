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
from crazyengine.rules.bitboards import BACK_RANKS, bit, lsb
from crazyengine.rules.checks import checkers_at
from crazyengine.rules.moves import CASTLE, NORMAL, castled_king, castled_rook, pack_move
from crazyengine.rules.position import (
    KNIGHT,
    NO_SQUARE,
    PAWN,
    POCKET_PIECES,
    Position,
    occupied,
    pocket_slot,
    side_to_move,
    third_rank,
)


@inline
def add_king_steps(position: Position, king: int, targets: int, moves: Array, count: int) -> int:
    """Add the king's steps to squares where it is not in check."""
    targets &= KING_ATTACKS[king] & ~position.colors[position.side]
    while targets:
        target = lsb(targets)
        # The king is lifted off the board, so that it does not hide the square behind it from a slider.
        if not checkers_at(position, target, occupied(position) ^ bit(king)):
            moves[count] = pack_move(king, target, NORMAL)
            count += 1
        targets &= targets - 1
    return count


@kernel
def _may_castle(position: Position, king: int, rook: int) -> bool:
    """Whether the paths of king and rook are free, and the king's is safe. This holds for Chess960 too."""
    king_target = castled_king(king, rook)
    rook_target = castled_rook(king, rook)
    other_pieces = occupied(position) ^ bit(king) ^ bit(rook)
    king_path = BETWEEN[king, king_target]
    if other_pieces & (king_path | BETWEEN[rook, rook_target] | bit(king_target) | bit(rook_target)):
        return False
    while king_path:
        if checkers_at(position, lsb(king_path), other_pieces | bit(rook)):
            return False
        king_path &= king_path - 1
    return not checkers_at(position, king_target, other_pieces | bit(rook_target))


@inline
def add_castling(position: Position, king: int, targets: int, moves: Array, count: int) -> int:
    """Add castling with the rooks among `targets`. The caller has made sure that the king is not in check."""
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
    # The horde's pawns may make a double push from the first rank too, and then cross the second.
    second_rank = forward(third_rank(us), us ^ 1)
    double_push = forward(single_push & (third_rank(us) | second_rank), us) & empty
    captures = pawn_attacks(bit(origin), us) & position.colors[us ^ 1]
    return single_push | double_push | captures


@inline
def add_piece_moves(
    position: Position, last_piece: int, king: int, pinned: int, origins: int, targets: int, moves: Array, count: int
) -> int:
    """Add the moves of the piece types from PAWN to `last_piece`, without en passant and castling.

    `last_piece` is QUEEN, or KING where the king is an ordinary piece that pawns may also promote to.
    The `pinned` pieces stay on their line through the square `king`.
    """
    us = side_to_move(position)
    for piece in range(last_piece + 1):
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
                if piece == PAWN and bit(target) & BACK_RANKS:
                    for promotion in range(KNIGHT, last_piece + 1):
                        moves[count] = pack_move(origin, target, promotion)
                        count += 1
                else:
                    moves[count] = pack_move(origin, target, NORMAL)
                    count += 1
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
    for piece in range(POCKET_PIECES):
        if position.pockets[pocket_slot(position.side, piece)]:
            squares = targets & ~BACK_RANKS if piece == PAWN else targets
            while squares:
                square = lsb(squares)
                moves[count] = pack_move(square, square, piece)
                count += 1
                squares &= squares - 1
    return count
