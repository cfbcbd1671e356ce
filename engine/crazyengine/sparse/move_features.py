"""The features of a move. Every move has the same number of them, and `groups` says what each means."""

from typing import NamedTuple

from crazyengine.encoding.tactics import exchange_gains
from crazyengine.jit import Array, as_int64, inline, kernel
from crazyengine.rules.attacks import attackers, line_through, piece_attacks
from crazyengine.rules.bitboards import bit, popcount
from crazyengine.rules.moves import CASTLE, NORMAL, castled_king, is_drop, kind_of, origin_of, target_of
from crazyengine.rules.position import (
    KING,
    NO_PIECE,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    Position,
    occupied,
    pieces_of,
    pocket_slot,
)
from crazyengine.rules.variants import ANTICHESS, ATOMIC
from crazyengine.sparse import groups
from crazyengine.sparse.attack_maps import (
    NO_FEATURE,
    THEM,
    US,
    AttackMaps,
    file_offset,
    has_square,
    piece_slot,
    rank_offset,
    row_of,
)
from crazyengine.sparse.variant_features import blast_of

FEATURES_PER_MOVE = 8


class _TurnedMove(NamedTuple):
    """A move on the turned board."""

    mover: int  # As in `groups`.
    piece: int
    origin: int  # For a drop, this is the target.
    target: int  # For castling, this is where the king arrives.
    kind: int  # NORMAL for a drop.
    captured: int  # NO_PIECE if it captures nothing.
    attacks: int  # The squares that the piece attacks afterwards.


@inline
def _turn_move(board: Position, maps: AttackMaps, move: int) -> _TurnedMove:
    origin = origin_of(move) ^ maps.square_flip
    target = target_of(move) ^ maps.square_flip
    kind = kind_of(move)
    if is_drop(move):
        attacks = piece_attacks(kind, US, target, occupied(board))
        return _TurnedMove(PIECE_TYPES + kind, kind, origin, target, NORMAL, NO_PIECE, attacks)

    piece = as_int64(maps.piece_on[origin])  # A dropped piece has 64 bits too.
    arriving_piece = piece
    if kind == CASTLE:
        target = castled_king(origin_of(move), target_of(move)) ^ maps.square_flip
    elif kind != NORMAL:
        arriving_piece = kind
    attacks = piece_attacks(arriving_piece, US, target, occupied(board) ^ bit(origin))
    captured = maps.piece_on[target] if has_square(board.colors[THEM], target) else NO_PIECE
    if piece == PAWN and target == board.en_passant:
        captured = PAWN
    return _TurnedMove(piece, piece, origin, target, kind, captured, attacks)


@inline
def _is_dropped(move: _TurnedMove) -> bool:
    return move.mover >= PIECE_TYPES


@inline
def _origin_row(board: Position, maps: AttackMaps, move: _TurnedMove) -> int:
    if _is_dropped(move):
        in_hand = min(board.pockets[pocket_slot(US, move.piece)], 8)
        return row_of(maps, groups.MOVE_POCKET, (move.piece, in_hand - 1))
    return row_of(maps, groups.MOVE_ORIGIN, (move.piece, move.origin))


@inline
def _clamped(number: int, limit: int) -> int:
    """Map the numbers from -limit to limit, and those beyond, to an index."""
    return min(max(number, -limit), limit) + limit


@inline
def _their_king_row(maps: AttackMaps, move: _TurnedMove) -> int:
    king = maps.king[THEM]
    if king == NO_SQUARE:
        return NO_FEATURE
    rank = _clamped(rank_offset(move.target, king), 4)
    file = _clamped(file_offset(move.target, king), 4)
    return row_of(maps, groups.MOVE_THEIR_KING, (move.mover, rank, file))


@inline
def _our_king_row(maps: AttackMaps, move: _TurnedMove) -> int:
    king = maps.king[US]
    if king == NO_SQUARE:
        return NO_FEATURE
    rank = _clamped(rank_offset(move.target, king), 3)
    file = _clamped(file_offset(move.target, king), 3)
    return row_of(maps, groups.MOVE_OUR_KING, (move.mover, rank, file, maps.in_check))


@inline
def _check_kind(maps: AttackMaps, move: _TurnedMove) -> int:
    """0 for no check, 1 for a direct one and 2 for a discovered one. Those by castling or en passant are missed."""
    king = maps.king[THEM]
    if king == NO_SQUARE:
        return 0
    if has_square(maps.blockers[THEM], move.origin) and not has_square(line_through(king, move.origin), move.target):
        return 2
    return 1 if has_square(move.attacks, king) else 0


@inline
def _tactics_row(board: Position, maps: AttackMaps, move: _TurnedMove) -> int:
    least_attacker = NO_PIECE
    for piece in range(KING, -1, -1):
        least_attacker = piece if has_square(maps.attacks[piece_slot(THEM, piece)], move.target) else least_attacker

    # A piece that attacked its target before the move cannot defend itself there.
    is_push = move.piece == PAWN and file_offset(move.target, move.origin) == 0
    defended = maps.attacked[US] if _is_dropped(move) or is_push else maps.attacked_twice[US]
    is_defended = has_square(defended, move.target)
    coordinates = (move.mover, move.captured, _check_kind(maps, move), least_attacker, is_defended)
    return row_of(maps, groups.MOVE_TACTICS, coordinates)


@inline
def _safety_row(board: Position, maps: AttackMaps, move: _TurnedMove) -> int:
    threat = 0
    if not _is_dropped(move) and has_square(maps.attacked[THEM], move.origin):
        threat = 1 if has_square(maps.attacked[US], move.origin) else 2
        if has_square(maps.lesser_attacks[piece_slot(US, move.piece)], move.origin):
            threat = 3

    # Pieces are not won by exchanges in atomic and antichess.
    has_exchanges = board.variant != ATOMIC and board.variant != ANTICHESS
    loses_material = False
    is_even_trade = move.piece == PAWN and move.captured == PAWN  # This covers en passant, whose target is empty.
    if has_exchanges and move.piece != KING and not is_even_trade and has_square(maps.attacked[THEM], move.target):
        # No exchange can save a piece that captures nothing and is then taken by a lesser one.
        given_away = maps.lesser_attacks[piece_slot(US, move.piece)] & ~board.colors[THEM]
        is_given_away = has_square(given_away, move.target)
        loses_material = is_given_away or not exchange_gains(board, US, move.piece, move.origin, move.target, 0)
    return row_of(maps, groups.MOVE_SAFETY, (move.mover, threat, move.kind, loses_material))


@inline
def _threats_row(board: Position, maps: AttackMaps, move: _TurnedMove) -> int:
    victim_types = 0
    for piece in range(KING):
        victim_types |= (move.attacks & pieces_of(board, THEM, piece) != 0) << piece
    undefended = board.colors[THEM] & ~board.pieces[KING] & ~maps.attacked[THEM]
    return row_of(maps, groups.MOVE_THREATS, (move.mover, victim_types, move.attacks & undefended != 0))


@inline
def _rings_row(maps: AttackMaps, move: _TurnedMove) -> int:
    their_ring = move.attacks & maps.ring[THEM]
    attacked = min(popcount(their_ring), 3)
    unguarded = min(popcount(their_ring & ~maps.guarded[THEM]), 2)
    defended = min(popcount(move.attacks & maps.ring[US] & maps.attacked[THEM]), 2)
    return row_of(maps, groups.MOVE_RINGS, (move.mover, attacked, unguarded, defended))


@inline
def _gain(board: Position, lost_pieces: int) -> int:
    return popcount(lost_pieces & board.colors[THEM]) - popcount(lost_pieces & board.colors[US])


@inline
def _explosion_row(board: Position, maps: AttackMaps, move: _TurnedMove) -> int:
    lost_pieces = 0
    threatens_king = False
    if move.captured != NO_PIECE:
        lost_pieces = blast_of(board, move.target) | bit(move.origin)
        if move.piece == PAWN and move.target == board.en_passant:
            lost_pieces |= bit(move.target - 8)
    else:
        threatens_king = move.attacks & maps.ring[THEM] & board.colors[THEM] != 0
    gain = _clamped(_gain(board, lost_pieces), 4)
    gain_without_pawns = _clamped(_gain(board, lost_pieces & ~board.pieces[PAWN]), 4)
    return row_of(maps, groups.MOVE_EXPLOSION, (move.piece, gain, gain_without_pawns, threatens_king))


@inline
def _forces_row(board: Position, maps: AttackMaps, move: _TurnedMove) -> int:
    capturers = min(popcount(attackers(board, THEM, move.target, occupied(board) ^ bit(move.origin))), 3)
    victims = min(popcount(move.attacks & board.colors[THEM]), 3)
    others = min(popcount(maps.attacked[THEM] & board.colors[US] & ~bit(move.origin)), 3)
    return row_of(maps, groups.MOVE_FORCES, (move.piece, capturers, victims, others))


@kernel
def find_move_features(board: Position, maps: AttackMaps, moves: Array, move_count: int, features: Array) -> None:
    """Write FEATURES_PER_MOVE rows for each of the legal `moves` of the position that `maps` describes."""
    for i in range(move_count):
        move = _turn_move(board, maps, moves[i])
        rows = features[FEATURES_PER_MOVE * i :]
        rows[0] = row_of(maps, groups.MOVE_TARGET, (move.mover, move.target))
        rows[1] = _origin_row(board, maps, move)
        rows[2] = _their_king_row(maps, move)
        rows[3] = _our_king_row(maps, move)
        rows[4] = _tactics_row(board, maps, move)
        rows[5] = _safety_row(board, maps, move)
        rows[6] = _threats_row(board, maps, move)
        if board.variant == ATOMIC:
            rows[7] = _explosion_row(board, maps, move)
        elif board.variant == ANTICHESS:
            rows[7] = _forces_row(board, maps, move)
        else:
            rows[7] = _rings_row(maps, move)
