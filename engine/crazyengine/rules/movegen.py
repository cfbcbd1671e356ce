"""The legal move generator."""

from crazyengine.jit import Array, constant, inline, kernel
from crazyengine.rules.attacks import BETWEEN, KING_ATTACKS, attackers, forward
from crazyengine.rules.bitboards import ALL_SQUARES, bit, lsb, popcount
from crazyengine.rules.checks import checkers, gives_check, king_blockers, threats_to_king
from crazyengine.rules.moves import origin_of, target_of
from crazyengine.rules.outcome import ONGOING, variant_outcome
from crazyengine.rules.position import KING, NO_SQUARE, PAWN, Position, king_square, occupied, side_to_move
from crazyengine.rules.steps import add_castling, add_drops, add_en_passant, add_king_steps, add_piece_moves, third_rank
from crazyengine.rules.variants import ANTICHESS, ATOMIC, RACING_KINGS, has_king, has_pockets, has_standard_rules

_NONE = constant(0)


@kernel
def _orthodox_moves(p: Position, origins: int, targets: int, out: Array) -> int:
    us, ours = side_to_move(p), p.colors[p.side]
    king = king_square(p, us)
    checks = attackers(p, us ^ 1, king, occupied(p))
    n = _NONE
    if origins & bit(king):
        n = add_king_steps(p, king, targets, out, n)
        if not checks:
            n = add_castling(p, king, targets, out, n)
    if p.en_passant != NO_SQUARE and targets & bit(p.en_passant):
        n = add_en_passant(p, king, origins & ours, out, n)
    if popcount(checks) > 1:
        return n
    if checks:
        targets &= checks | BETWEEN[king, lsb(checks)]
    n = add_piece_moves(p, KING, king, king_blockers(p, us), origins & ours, targets & ~ours, out, n)
    if has_pockets(p):
        n = add_drops(p, origins & targets & ~occupied(p), out, n)
    return n


@kernel
def _careless_moves(p: Position, origins: int, targets: int, passant_targets: int, out: Array) -> int:
    """Without regard for checks. Only in antichess are kings among the pieces."""
    ours, kinds = p.colors[p.side], KING + (p.variant == ANTICHESS)
    n = add_piece_moves(p, kinds, _NONE, _NONE, origins & ours, targets & ~ours, out, _NONE)
    if p.en_passant != NO_SQUARE and passant_targets & bit(p.en_passant):
        n = add_en_passant(p, NO_SQUARE, origins & ours, out, n)
    return n


@inline
def _king_outlives(p: Position, move: int) -> bool:
    """In atomic, for a move of another piece."""
    us, origin, target = side_to_move(p), origin_of(move), target_of(move)
    passant = target == p.en_passant and p.pieces[PAWN] & bit(origin) != 0
    king, gone, after = king_square(p, us), 0, occupied(p) ^ bit(origin) | bit(target)
    if passant or p.colors[us ^ 1] & bit(target):
        gone = KING_ATTACKS[target] & ~p.pieces[PAWN] | bit(target) | (bit(target ^ 8) if passant else 0)
    if gone & p.pieces[KING]:
        return not gone & bit(king)
    return not threats_to_king(p, king, after & ~gone) & ~gone


@kernel
def _variant_moves(p: Position, origins: int, targets: int, out: Array) -> int:
    us = side_to_move(p)
    if variant_outcome(p) != ONGOING:
        return 0
    if p.variant == ANTICHESS and _careless_moves(p, ALL_SQUARES, p.colors[us ^ 1], ALL_SQUARES, out):
        return _careless_moves(p, origins, targets & p.colors[us ^ 1], targets, out)
    if p.variant == ATOMIC or not has_king(p, us):
        found = _careless_moves(p, origins, targets, targets, out)
    else:
        found = _orthodox_moves(p, origins, targets, out)
    n = _NONE
    for i in range(found):
        out[n] = move = out[i]
        n += _king_outlives(p, move) if p.variant == ATOMIC else p.variant != RACING_KINGS or not gives_check(p, move)
    if p.variant == ATOMIC and origins & p.pieces[KING] & p.colors[us]:
        n = add_king_steps(p, king_square(p, us), targets & ~occupied(p), out, n)
        if not checkers(p):
            n = add_castling(p, king_square(p, us), targets, out, n)
    return n


@inline
def legal_moves_between(p: Position, origins: int, targets: int, out: Array) -> int:
    """Write the legal moves from `origins` to `targets` into `out` (MAX_MOVES long) and return their number.

    A drop's square must be in both sets. There are none once a variant's goal is reached.
    """
    return (
        _orthodox_moves(p, origins, targets, out) if has_standard_rules(p) else _variant_moves(p, origins, targets, out)
    )


@inline
def legal_origins(p: Position, origins: int, target: int) -> int:
    """Those of `origins` from which a piece may go to `target`, castling and en passant aside.

    A shortcut for reading orthodox moves, which need no list.
    """
    us, occupancy = side_to_move(p), occupied(p)
    if p.colors[us] & bit(target):
        return 0
    found = attackers(p, us, target, occupancy)
    if not occupancy & bit(target):
        behind = forward(bit(target), us ^ 1)
        behind |= forward(behind & third_rank(us) & ~occupancy, us ^ 1)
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
    return legal_moves_between(p, ALL_SQUARES, ALL_SQUARES, out)


@inline
def is_legal(p: Position, move: int, scratch: Array) -> bool:
    """Any 16-bit number may be asked about. `scratch` is MAX_MOVES long."""
    found = False
    for k in range(legal_moves_between(p, bit(origin_of(move)), bit(target_of(move)), scratch)):
        found |= scratch[k] == move
    return found
