"""Changing a position in place: playing a move, counting repetitions, and mirroring.

A move cannot be taken back. Callers copy the position and play the move on the copy.
"""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import KING_ATTACKS, pawn_attacks
from crazyengine.rules.bitboards import FILE_BITS, bit, flip_files, lsb, mix_bits, popcount
from crazyengine.rules.checks import true_checkers
from crazyengine.rules.moves import (
    CASTLE,
    MIRROR_FILES,
    NO_MOVE,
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
from crazyengine.rules.piece_moves import castling_king
from crazyengine.rules.position import (
    BLACK,
    HISTORY_LENGTH,
    KING,
    MAX_COUNTER,
    MAX_REPETITIONS,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    POCKET_PIECES,
    ROOK,
    WHITE,
    Position,
    back_rank,
    occupied,
    piece_at,
    pieces_of,
    pocket_slot,
    side_to_move,
)
from crazyengine.rules.pseudo_royals import blast_of
from crazyengine.rules.table import LICHESS_ROWS, has_pockets, has_standard_rules, rules_of

# These arbitrary odd numbers keep the parts of a position's key from cancelling each other.
_EN_PASSANT_FACTOR = 0x2545_F491_4F6C_DD1D
_PIECE_FACTOR = 0x1E37_79B9_7F4A_7C15
_POCKET_FACTOR = 0x5851_F42D_4C95_7F2D

_SHORTEST_CYCLE = 4  # A position can occur again after this many plies at the earliest.


@inline
def _toggle_piece(position: Position, color: int, piece: int, square: int) -> None:
    """Put a piece on an empty square, or take it off again."""
    position.pieces[piece] ^= bit(square)
    position.colors[color] ^= bit(square)


@inline
def _end_castling_rights(position: Position, squares: int) -> None:
    """End the rights of the kings and rooks that are about to leave these squares."""
    position.castling &= ~squares
    if position.castling and squares & position.pieces[KING]:
        for color in range(2):
            if squares & castling_king(position, color):
                position.castling &= ~back_rank(color)


@inline
def _capture(position: Position, owner: int, square: int) -> None:
    piece = piece_at(position, square)
    _toggle_piece(position, owner, piece, square)
    if rules_of(position).captures_to_hand:
        pocketed = PAWN if position.promoted & bit(square) else piece
        position.pockets[pocket_slot(owner ^ 1, pocketed)] += 1
        position.promoted &= ~bit(square)
    position.halfmove_clock = 0


@inline
def _drop(position: Position, piece: int, square: int) -> None:
    us = side_to_move(position)
    _toggle_piece(position, us, piece, square)
    position.pockets[pocket_slot(us, piece)] -= 1
    if piece == PAWN or not rules_of(position).as_on_lichess:
        position.halfmove_clock = 0


@inline
def _castle(position: Position, king: int, rook: int) -> None:
    us = side_to_move(position)
    position.castling &= ~position.colors[us]
    _toggle_piece(position, us, KING, king)
    _toggle_piece(position, us, ROOK, rook)
    _toggle_piece(position, us, KING, castled_king(king, rook))
    _toggle_piece(position, us, ROOK, castled_rook(king, rook))


@inline
def _move_piece(position: Position, origin: int, target: int, kind: int, en_passant: int) -> None:
    """Play a normal move or a promotion. `en_passant` is the en passant square from before the move."""
    us = side_to_move(position)
    piece = piece_at(position, origin)
    _end_castling_rights(position, bit(origin) | bit(target))
    if position.colors[us ^ 1] & bit(target):
        _capture(position, us ^ 1, target)
    if piece == PAWN:
        position.halfmove_clock = 0
        is_double_push = abs(origin - target) == 16 and kind == NORMAL
        if target == en_passant:
            _capture(position, us ^ 1, en_passant_victim(target, us))
        elif is_double_push:
            crossed = (origin + target) >> 1
            if pawn_attacks(bit(crossed), us) & pieces_of(position, us ^ 1, PAWN):
                position.en_passant = crossed

    is_promotion = kind != NORMAL
    _toggle_piece(position, us, piece, origin)
    _toggle_piece(position, us, kind if is_promotion else piece, target)
    if rules_of(position).marks_promoted and (is_promotion or position.promoted & bit(origin)):
        position.promoted = (position.promoted & ~bit(origin)) | bit(target)


@inline
def _explode(position: Position, square: int) -> None:
    """Remove the piece that captured on `square`, and all pieces around it but the pawns."""
    blast = blast_of(position, square)
    _end_castling_rights(position, blast)
    while blast:
        _capture(position, BLACK if position.colors[BLACK] & bit(lsb(blast)) else WHITE, lsb(blast))
        blast &= blast - 1


@inline
def allows_en_passant(position: Position, square: int) -> bool:
    """Whether the side to move keeps an en passant square. Lichess drops one that would blow up the side's king."""
    rules = rules_of(position)
    is_next_to_king = KING_ATTACKS[square] & pieces_of(position, position.side, KING) != 0
    is_suicide = rules.as_on_lichess and rules.blast_on_capture and is_next_to_king
    return rules.en_passant_region[position.side] & bit(square) != 0 and not is_suicide


@kernel
def _apply_variant_rules(position: Position, move: int, occupied_before: int) -> None:
    """Add a variant's effects to a move that has just been played, so that the opponent is to move."""
    rules = rules_of(position)
    if rules.checks_to_win and true_checkers(position):
        position.checks_given[position.side ^ 1] += 1
    was_capture = popcount(occupied(position)) < popcount(occupied_before)
    if rules.blast_on_capture and was_capture:
        _explode(position, target_of(move))
    if position.en_passant != NO_SQUARE and not allows_en_passant(position, position.en_passant):
        position.en_passant = NO_SQUARE


@kernel
def play(position: Position, move: int) -> None:
    """Play a legal move. `position.repetitions` is out of date until `update_repetitions` is called."""
    origin = origin_of(move)
    target = target_of(move)
    kind = kind_of(move)
    occupied_before = occupied(position)
    en_passant = position.en_passant

    position.en_passant = NO_SQUARE
    position.halfmove_clock = min(position.halfmove_clock + 1, MAX_COUNTER)
    if is_drop(move):
        _drop(position, dropped_piece(move), target)
    elif kind == CASTLE:
        _castle(position, origin, target)
    else:
        _move_piece(position, origin, target, kind, en_passant)

    for age in range(HISTORY_LENGTH - 1, 0, -1):
        position.last_moves[age] = position.last_moves[age - 1]
    position.last_moves[0] = move
    # BLACK is 1, so the move number goes up after Black's move.
    position.fullmove_number = min(position.fullmove_number + position.side, MAX_COUNTER)
    position.side ^= 1
    if not has_standard_rules(position):
        _apply_variant_rules(position, move, occupied_before)


@inline
def position_key(position: Position) -> int:
    """A hash of all that makes two positions the same for the repetition rule.

    Which pieces were promoted does not count for that rule. The key is computed from scratch, not incrementally.
    """
    key = mix_bits(position.colors[WHITE] + (position.en_passant + 1) * _EN_PASSANT_FACTOR)
    key += position.side + 2 * min(position.variant, LICHESS_ROWS)
    # White's count of checks has two bits before Black's begins. What is left of it goes elsewhere.
    key += 16 * position.checks_given[WHITE] + 64 * position.checks_given[BLACK]
    key += (position.checks_given[WHITE] >> 2) * _POCKET_FACTOR
    for piece in range(PIECE_TYPES):
        key += mix_bits(position.pieces[piece] + (piece + 1) * _PIECE_FACTOR)
    key = mix_bits(key) ^ position.castling
    if has_pockets(position):
        for color in range(2):
            for piece in range(POCKET_PIECES):
                key = key * _POCKET_FACTOR + position.pockets[pocket_slot(color, piece)]
            key += position.pockets[pocket_slot(color, KING)] * _PIECE_FACTOR
    return mix_bits(key)


@inline
def update_repetitions(position: Position, keys: Array, ply: int) -> None:
    """Store the position's key in `keys[ply]`, and set `position.repetitions` from the game's earlier keys."""
    keys[ply] = position_key(position)
    # No position from before the last capture or pawn move can return, unless captured pieces do.
    reversible_plies = ply if rules_of(position).captures_to_hand else min(ply, position.halfmove_clock)
    repetitions = 0
    for earlier in range(ply - _SHORTEST_CYCLE, ply - reversible_plies - 1, -2):
        repetitions += keys[earlier] == keys[ply]
    position.repetitions = min(repetitions, MAX_REPETITIONS)


@kernel
def play_sequence(positions: Array, moves: Array, keys: Array) -> None:
    """Fill `positions[1:]` by playing the legal `moves` from `positions[0]`, and fill `keys` with their keys."""
    for ply in range(len(positions)):
        if ply > 0:
            positions[ply] = positions[ply - 1]
            play(positions[ply], moves[ply - 1])
        update_repetitions(positions[ply], keys, ply)


@kernel
def mirror_files(position: Position) -> None:
    """Swap left and right. The result is equivalent only if nobody may castle, and the rules are symmetric."""
    for piece in range(PIECE_TYPES):
        position.pieces[piece] = flip_files(position.pieces[piece])
    for color in range(2):
        position.colors[color] = flip_files(position.colors[color])
    position.promoted = flip_files(position.promoted)
    if position.en_passant != NO_SQUARE:
        position.en_passant ^= FILE_BITS
    for age in range(HISTORY_LENGTH):
        if position.last_moves[age] != NO_MOVE:
            position.last_moves[age] ^= MIRROR_FILES
