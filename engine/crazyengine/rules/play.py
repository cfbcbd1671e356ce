"""Changing a position: playing a move, counting repetitions, mirroring."""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import KING_ATTACKS, pawn_attacks
from crazyengine.rules.bitboards import BACK_RANKS, bit, flip_files, mix_bits, popcount
from crazyengine.rules.checks import checkers
from crazyengine.rules.moves import (
    CASTLE,
    MIRROR_FILES,
    NO_MOVE,
    NORMAL,
    castled_king,
    castled_rook,
    is_drop,
    kind_of,
    origin_of,
    target_of,
)
from crazyengine.rules.position import (
    HISTORY,
    KING,
    MAX_COUNTER,
    NO_SQUARE,
    PAWN,
    POCKET_PIECES,
    ROOK,
    Position,
    occupied,
    piece_at,
    side_to_move,
)
from crazyengine.rules.variants import ATOMIC, THREE_CHECK, has_pockets, has_standard_rules


@inline
def _toggle(p: Position, color: int, piece: int, square: int) -> None:
    p.pieces[piece] ^= bit(square)
    p.colors[color] ^= bit(square)


@inline
def _capture(p: Position, square: int) -> None:
    piece = piece_at(p, square)
    _toggle(p, side_to_move(p) ^ 1, piece, square)
    if has_pockets(p):
        p.pockets[POCKET_PIECES * p.side + (PAWN if p.promoted & bit(square) else piece)] += 1
        p.promoted &= ~bit(square)
    p.halfmove_clock = 0


@inline
def _castle(p: Position, king: int, rook: int) -> None:
    us = side_to_move(p)
    p.castling &= ~p.colors[us]
    _toggle(p, us, KING, king)
    _toggle(p, us, ROOK, rook)
    _toggle(p, us, KING, castled_king(king, rook))
    _toggle(p, us, ROOK, castled_rook(king, rook))


@inline
def _move_piece(p: Position, origin: int, target: int, promotion: int, en_passant: int) -> None:
    us = side_to_move(p)
    piece = piece_at(p, origin)
    p.castling &= ~(p.colors[us] if piece == KING else bit(origin)) & ~bit(target)
    if p.colors[us ^ 1] & bit(target):
        _capture(p, target)
    if piece == PAWN:
        p.halfmove_clock = 0
        if target == en_passant:
            _capture(p, target ^ 8)
        elif origin ^ target == 16 and pawn_attacks(bit(target ^ 8), us) & p.pieces[PAWN] & p.colors[us ^ 1]:
            p.en_passant = target ^ 8
    _toggle(p, us, piece, origin)
    _toggle(p, us, piece if promotion == NORMAL else promotion, target)
    if has_pockets(p) and (promotion != NORMAL or p.promoted & bit(origin)):
        p.promoted = p.promoted & ~bit(origin) | bit(target)


@inline
def _explode(p: Position, square: int) -> None:
    blast = KING_ATTACKS[square] & ~p.pieces[PAWN] | bit(square)
    for color in range(2):
        p.castling &= ~(p.colors[color] if blast & p.pieces[KING] & p.colors[color] else blast)
        p.colors[color] &= ~blast
    for piece in range(6):
        p.pieces[piece] &= ~blast


@kernel
def _apply_variant(p: Position, move: int, before: int) -> None:
    """After a move, with `before` the squares that were occupied."""
    if p.variant == THREE_CHECK and checkers(p):
        p.checks[p.side ^ 1] += 1
    if p.variant == ATOMIC and popcount(occupied(p)) < popcount(before):
        _explode(p, target_of(move))
    if p.en_passant != NO_SQUARE:
        # Not after the horde's step from the first rank, nor where the capture would blow up its own king.
        own_king = p.variant == ATOMIC and KING_ATTACKS[p.en_passant] & p.pieces[KING] & p.colors[p.side] != 0
        if own_king or bit(origin_of(move)) & BACK_RANKS:
            p.en_passant = NO_SQUARE


@kernel
def play(p: Position, move: int) -> None:
    """Play a legal move in place. `note_repetitions` then brings `p.repetitions` up to date."""
    origin, target, kind = origin_of(move), target_of(move), kind_of(move)
    before, en_passant, p.en_passant = occupied(p), p.en_passant, NO_SQUARE
    p.halfmove_clock = min(p.halfmove_clock + 1, MAX_COUNTER)
    if is_drop(move):
        _toggle(p, side_to_move(p), kind, target)
        p.pockets[POCKET_PIECES * p.side + kind] -= 1
        if kind == PAWN:
            p.halfmove_clock = 0
    elif kind == CASTLE:
        _castle(p, origin, target)
    else:
        _move_piece(p, origin, target, kind, en_passant)
    for age in range(HISTORY - 1, 0, -1):
        p.recent[age] = p.recent[age - 1]
    p.recent[0] = move
    p.fullmove_number = min(p.fullmove_number + p.side, MAX_COUNTER)
    p.side ^= 1
    if not has_standard_rules(p):
        _apply_variant(p, move, before)


@inline
def position_key(p: Position) -> int:
    """A hash of what makes two positions the same for repetition. Promotion marks do not."""
    key = mix_bits(p.colors[0] + (p.en_passant + 1) * 0x2545_F491_4F6C_DD1D) + p.side
    key += p.variant << 1 | p.checks[0] << 4 | p.checks[1] << 6
    for piece in range(6):
        key += mix_bits(p.pieces[piece] + (piece + 1) * 0x1E37_79B9_7F4A_7C15)
    key = mix_bits(key) ^ p.castling
    if has_pockets(p):
        for slot in range(2 * POCKET_PIECES):
            key = key * 0x5851_F42D_4C95_7F2D + p.pockets[slot]
    return mix_bits(key)


@inline
def update_repetitions(p: Position, keys: Array, ply: int) -> None:
    """Store the key of `p` at `keys[ply]`, and count how often it stands earlier in `keys`."""
    keys[ply] = position_key(p)
    # With pockets, even a capture can be undone.
    reversible = ply if has_pockets(p) else min(ply, p.halfmove_clock)
    seen = 0
    for earlier in range(ply - 4, ply - reversible - 1, -2):
        seen += keys[earlier] == keys[ply]
    p.repetitions = min(seen, 127)


@kernel
def replay(positions: Array, moves: Array, keys: Array) -> None:
    """Fill `positions[1:]` by playing legal `moves` from `positions[0]`, and `keys` with their keys."""
    for ply in range(len(positions)):
        if ply:
            positions[ply] = positions[ply - 1]
            play(positions[ply], moves[ply - 1])
        update_repetitions(positions[ply], keys, ply)


@kernel
def mirror_files(p: Position) -> None:
    """Swap left and right. The rules are symmetric only once nobody may castle."""
    for piece in range(6):
        p.pieces[piece] = flip_files(p.pieces[piece])
    for color in range(2):
        p.colors[color] = flip_files(p.colors[color])
    p.promoted = flip_files(p.promoted)
    if p.en_passant != NO_SQUARE:
        p.en_passant ^= 7
    for age in range(HISTORY):
        if p.recent[age] != NO_MOVE:
            p.recent[age] ^= MIRROR_FILES
