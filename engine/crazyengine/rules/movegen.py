"""The legal move generator. Each `_add` function appends to `out` at `n` and returns the new length."""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import (
    BETWEEN,
    KING_ATTACKS,
    aimed_sliders,
    attackers,
    forward,
    line_through,
    pawn_attacks,
    piece_attacks,
)
from crazyengine.rules.bits import ALL, BACK_RANKS, RANK_1, bit, count, first
from crazyengine.rules.moves import CASTLE, QUIET, castled_king, castled_rook, make_move, origin_of, target_of
from crazyengine.rules.position import (
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    POCKET_PIECES,
    WHITE,
    Position,
    king_square,
    mover,
    occupied,
)
from crazyengine.rules.variants import has_pockets


@inline
def checkers(p: Position) -> int:
    return attackers(p, mover(p) ^ 1, king_square(p, mover(p)), occupied(p))


@inline
def king_shields(p: Position, color: int) -> int:
    """The pieces of either side that stand alone between the king of `color` and an enemy slider."""
    king = king_square(p, color)
    sliders = aimed_sliders(p, color ^ 1, king)
    shields = 0
    while sliders:
        between = BETWEEN[king, first(sliders)] & occupied(p)
        if count(between) == 1:
            shields |= between
        sliders &= sliders - 1
    return shields


@inline
def _add_king_steps(p: Position, king: int, targets: int, out: Array, n: int) -> int:
    targets &= KING_ATTACKS[king] & ~p.colors[p.side]
    while targets:
        if not attackers(p, mover(p) ^ 1, first(targets), occupied(p) ^ bit(king)):
            out[n] = make_move(king, first(targets), QUIET)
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
        if attackers(p, mover(p) ^ 1, first(crossed), others | bit(rook)):
            return False
        crossed &= crossed - 1
    return not attackers(p, mover(p) ^ 1, king_to, others | bit(rook_to))


@inline
def _add_castling(p: Position, king: int, targets: int, out: Array, n: int) -> int:
    rooks = p.castling & p.colors[p.side] & targets
    while rooks:
        if _may_castle(p, king, first(rooks)):
            out[n] = make_move(king, first(rooks), CASTLE)
            n += 1
        rooks &= rooks - 1
    return n


@inline
def _third_rank(color: int) -> int:
    return RANK_1 << (16 if color == WHITE else 40)


@inline
def _pawn_targets(p: Position, origin: int) -> int:
    us = mover(p)
    single = forward(bit(origin), us) & ~occupied(p)
    double = forward(single & _third_rank(us), us) & ~occupied(p)
    return single | double | pawn_attacks(bit(origin), us) & p.colors[us ^ 1]


@inline
def _add_piece_moves(p: Position, king: int, origins: int, targets: int, out: Array, n: int) -> int:
    us = mover(p)
    pinned = king_shields(p, us)
    for piece in range(KING):
        pieces = p.pieces[piece] & origins
        while pieces:
            origin = first(pieces)
            pieces &= pieces - 1
            reach = _pawn_targets(p, origin) if piece == PAWN else piece_attacks(piece, us, origin, occupied(p))
            reach &= targets & (line_through(king, origin) if pinned & bit(origin) else ALL)
            while reach:
                target = first(reach)
                reach &= reach - 1
                if piece == PAWN and bit(target) & BACK_RANKS:
                    for promotion in range(KNIGHT, KING):
                        out[n] = make_move(origin, target, promotion)
                        n += 1
                else:
                    out[n] = make_move(origin, target, QUIET)
                    n += 1
    return n


@inline
def _add_en_passant(p: Position, king: int, origins: int, out: Array, n: int) -> int:
    them, target = mover(p) ^ 1, p.en_passant + 0
    victim = forward(bit(target), them)
    pawns = pawn_attacks(bit(target), them) & p.pieces[PAWN] & origins
    while pawns:
        after = occupied(p) ^ bit(first(pawns)) ^ victim | bit(target)
        if not attackers(p, them, king, after) & ~victim:
            out[n] = make_move(first(pawns), target, QUIET)
            n += 1
        pawns &= pawns - 1
    return n


@inline
def _add_drops(p: Position, targets: int, out: Array, n: int) -> int:
    for piece in range(POCKET_PIECES):
        if p.pockets[POCKET_PIECES * p.side + piece]:
            squares = targets & ~BACK_RANKS if piece == PAWN else targets
            while squares:
                out[n] = make_move(first(squares), first(squares), piece)
                n += 1
                squares &= squares - 1
    return n


@kernel
def legal_moves_between(p: Position, origins: int, targets: int, out: Array) -> int:
    """Write the legal moves from `origins` to `targets` into `out` (MAX_MOVES long) and return their number.

    A drop's square must be in both sets.
    """
    ours = p.colors[p.side]
    king = king_square(p, mover(p))
    checks = checkers(p)
    n = 0
    if origins & bit(king):
        n = _add_king_steps(p, king, targets, out, n)
        if not checks:
            n = _add_castling(p, king, targets, out, n)
    if p.en_passant != NO_SQUARE and targets & bit(p.en_passant + 0):
        n = _add_en_passant(p, king, origins & ours, out, n)
    if count(checks) > 1:
        return n
    if checks:
        targets &= checks | BETWEEN[king, first(checks)]
    n = _add_piece_moves(p, king, origins & ours, targets & ~ours, out, n)
    if has_pockets(p):
        n = _add_drops(p, origins & targets & ~occupied(p), out, n)
    return n


@inline
def legal_origins(p: Position, origins: int, target: int) -> int:
    """Those of `origins` from which a piece may go to `target`, castling and en passant aside.

    A shortcut for reading moves, which need no list.
    """
    us, occupancy = mover(p), occupied(p)
    if p.colors[us] & bit(target):
        return 0
    found = attackers(p, us, target, occupancy)
    if not occupancy & bit(target):
        behind = forward(bit(target), us ^ 1)
        behind |= forward(behind & _third_rank(us) & ~occupancy, us ^ 1)
        found = found & ~p.pieces[PAWN] | behind & p.pieces[PAWN] & p.colors[us]
    found &= origins
    king, left = king_square(p, us), found
    while left:
        origin = left & -left
        left ^= origin
        if attackers(p, us ^ 1, target if origin == bit(king) else king, occupancy ^ origin | bit(target)) & ~bit(
            target
        ):
            found ^= origin
    return found


@inline
def legal_moves(p: Position, out: Array) -> int:
    return legal_moves_between(p, ALL, ALL, out)


@inline
def is_legal(p: Position, move: int, scratch: Array) -> bool:
    """Any 16-bit number may be asked about. `scratch` is MAX_MOVES long."""
    found = False
    for k in range(legal_moves_between(p, bit(origin_of(move)), bit(target_of(move)), scratch)):
        found |= scratch[k] == move
    return found
