"""The moves of each kind of piece. Each `add` function appends to `out` at `n` and returns the new length."""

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
from crazyengine.rules.bitboards import ALL_SQUARES, BACK_RANKS, RANK_1, bit, lsb
from crazyengine.rules.checks import threats_to_king
from crazyengine.rules.moves import CASTLE, NORMAL, castled_king, castled_rook, pack_move
from crazyengine.rules.position import KNIGHT, NO_SQUARE, PAWN, POCKET_PIECES, WHITE, Position, occupied, side_to_move


@inline
def add_king_steps(p: Position, king: int, targets: int, out: Array, n: int) -> int:
    targets &= KING_ATTACKS[king] & ~p.colors[p.side]
    while targets:
        if not threats_to_king(p, lsb(targets), occupied(p) ^ bit(king)):
            out[n] = pack_move(king, lsb(targets), NORMAL)
            n += 1
        targets &= targets - 1
    return n


@kernel
def _may_castle(p: Position, king: int, rook: int) -> bool:
    king_to, rook_to = castled_king(king, rook), castled_rook(king, rook)
    others = occupied(p) ^ bit(king) ^ bit(rook)
    crossed = BETWEEN[king, king_to]
    if others & (crossed | BETWEEN[rook, rook_to] | bit(king_to) | bit(rook_to)):
        return False
    while crossed:
        if threats_to_king(p, lsb(crossed), others | bit(rook)):
            return False
        crossed &= crossed - 1
    return not threats_to_king(p, king_to, others | bit(rook_to))


@inline
def add_castling(p: Position, king: int, targets: int, out: Array, n: int) -> int:
    rooks = p.castling & p.colors[p.side] & targets
    while rooks:
        if _may_castle(p, king, lsb(rooks)):
            out[n] = pack_move(king, lsb(rooks), CASTLE)
            n += 1
        rooks &= rooks - 1
    return n


@inline
def third_rank(color: int) -> int:
    return RANK_1 << (16 if color == WHITE else 40)


@inline
def _pawn_targets(p: Position, origin: int) -> int:
    us = side_to_move(p)
    single = forward(bit(origin), us) & ~occupied(p)
    double = forward(single & (third_rank(us) | forward(third_rank(us), us ^ 1)), us) & ~occupied(p)  # also the horde's
    return single | double | pawn_attacks(bit(origin), us) & p.colors[us ^ 1]


@inline
def add_piece_moves(
    p: Position, kinds: int, king: int, pinned: int, origins: int, targets: int, out: Array, n: int
) -> int:
    """Of the first so many `kinds` of piece, to which pawns also promote. The `pinned` stay in line with `king`."""
    us = side_to_move(p)
    for piece in range(kinds):
        pieces = p.pieces[piece] & origins
        while pieces:
            origin = lsb(pieces)
            pieces &= pieces - 1
            reach = _pawn_targets(p, origin) if piece == PAWN else piece_attacks(piece, us, origin, occupied(p))
            reach &= targets & (line_through(king, origin) if pinned & bit(origin) else ALL_SQUARES)
            while reach:
                target = lsb(reach)
                reach &= reach - 1
                if piece == PAWN and bit(target) & BACK_RANKS:
                    for promotion in range(KNIGHT, kinds):
                        out[n] = pack_move(origin, target, promotion)
                        n += 1
                else:
                    out[n] = pack_move(origin, target, NORMAL)
                    n += 1
    return n


@inline
def add_en_passant(p: Position, king: int, origins: int, out: Array, n: int) -> int:
    """`king` is the square that must stay safe, or NO_SQUARE."""
    them, target = side_to_move(p) ^ 1, p.en_passant
    victim = forward(bit(target), them)
    pawns = pawn_attacks(bit(target), them) & p.pieces[PAWN] & origins
    while pawns:
        after = occupied(p) ^ bit(lsb(pawns)) ^ victim | bit(target)
        if king == NO_SQUARE or not attackers(p, them, king, after) & ~victim:
            out[n] = pack_move(lsb(pawns), target, NORMAL)
            n += 1
        pawns &= pawns - 1
    return n


@inline
def add_drops(p: Position, targets: int, out: Array, n: int) -> int:
    for piece in range(POCKET_PIECES):
        if p.pockets[POCKET_PIECES * p.side + piece]:
            squares = targets & ~BACK_RANKS if piece == PAWN else targets
            while squares:
                out[n] = pack_move(lsb(squares), lsb(squares), piece)
                n += 1
                squares &= squares - 1
    return n
