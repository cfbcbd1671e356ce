"""The features of a position that several variants share. `groups` says what each of them means."""

import chess
import numpy as np

from crazyengine.encoding.tactics import passed_pawns
from crazyengine.jit import constant, inline, kernel
from crazyengine.rules.bitboards import FILE_BITS, LIGHT_SQUARES, bit, lsb, popcount
from crazyengine.rules.position import (
    BISHOP,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    QUEEN,
    ROOK,
    Position,
    occupied,
    pieces_of,
)
from crazyengine.rules.table import rules_of
from crazyengine.sparse import groups
from crazyengine.sparse.attack_maps import (
    THEM,
    US,
    AttackMaps,
    add_feature,
    add_feature_if,
    checking_targets,
    file_offset,
    free_king_squares,
    has_group,
    has_square,
    piece_slot,
    rank_offset,
    safe_move_squares,
)
from crazyengine.sparse.pawn_features import add_pawn_features
from crazyengine.sparse.threat_features import add_threat_features
from crazyengine.sparse.variant_features import add_variant_features


def _within_two_squares(king: int) -> int:
    return constant(sum(1 << square for square in range(64) if 0 < chess.square_distance(king, square) <= 2))


_NEAR_SQUARES = np.array([_within_two_squares(king) for king in range(64)])
_OPPOSITE_BISHOPS = 3


@inline
def _add_pieces(board: Position, maps: AttackMaps, side: int) -> None:
    is_hordes_turn = rules_of(board).has_horde and maps.king[US] == NO_SQUARE
    pieces = board.colors[side]
    while pieces:
        square = lsb(pieces)
        pieces &= pieces - 1
        is_attacked = has_square(maps.attacked[side ^ 1], square)
        is_defended = has_square(maps.attacked[side], square)
        coordinates = (side, maps.piece_on[square], square, is_attacked, is_defended)
        if is_hordes_turn:
            add_feature(maps, groups.HORDE_PIECES, coordinates)
        else:
            add_feature(maps, groups.PIECES, coordinates)


@inline
def _add_threats(board: Position, maps: AttackMaps, side: int) -> None:
    hanging = maps.attacked[side ^ 1] & ~maps.attacked[side]
    for piece in range(KING):
        pieces = pieces_of(board, side, piece)
        add_feature_if(maps, pieces & hanging != 0, groups.THREATS, (side, piece, False))
        attacked_by_lesser = pieces & maps.lesser_attacks[piece_slot(side, piece)]
        add_feature_if(maps, attacked_by_lesser != 0, groups.THREATS, (side, piece, True))


@inline
def _add_mobility(board: Position, maps: AttackMaps, side: int) -> None:
    useful = ~board.colors[side] & ~maps.attacks[piece_slot(side ^ 1, PAWN)]
    for piece in range(KNIGHT, KING):
        squares = min(popcount(maps.attacks[piece_slot(side, piece)] & useful), 15)
        add_feature_if(maps, pieces_of(board, side, piece) != 0, groups.MOBILITY, (side, piece - KNIGHT, squares))


@inline
def _add_attack_pairs(board: Position, maps: AttackMaps, side: int) -> None:
    """Add one feature for each type of piece that attacks or defends a piece. A king gains nothing from defenders."""
    own_king = pieces_of(board, side, KING) if maps.king[side] != NO_SQUARE else 0
    for piece in range(PIECE_TYPES):
        targets = maps.attacks[piece_slot(side, piece)] & occupied(board) & ~own_king
        while targets:
            square = lsb(targets)
            targets &= targets - 1
            is_theirs = has_square(board.colors[THEM], square)
            add_feature(maps, groups.ATTACK_PAIRS, (side, piece, is_theirs, maps.piece_on[square], square))


@inline
def _add_material(board: Position, maps: AttackMaps, side: int) -> None:
    """Add the piece counts and the passed pawns. A king that can be checked is always there, and is not counted."""
    for piece in range(PIECE_TYPES if maps.king[side] == NO_SQUARE else KING):
        add_feature(maps, groups.MATERIAL, (side, piece, min(popcount(pieces_of(board, side, piece)), 8)))
    pawns = passed_pawns(board, side)
    while pawns:
        add_feature(maps, groups.PASSED_PAWNS, (side, lsb(pawns)))
        pawns &= pawns - 1


@inline
def _count_up_to_two(board: Position, side: int, piece: int) -> int:
    return min(popcount(pieces_of(board, side, piece)), 2)


@inline
def _add_material_set(board: Position, maps: AttackMaps, side: int) -> None:
    pawns = _count_up_to_two(board, side, PAWN)
    knights = _count_up_to_two(board, side, KNIGHT)
    bishops = _count_up_to_two(board, side, BISHOP)
    rooks = _count_up_to_two(board, side, ROOK)
    has_queen = pieces_of(board, side, QUEEN) != 0
    have_one_each = bishops == 1 and _count_up_to_two(board, side ^ 1, BISHOP) == 1
    if have_one_each and popcount(board.pieces[BISHOP] & LIGHT_SQUARES) == 1:
        bishops = _OPPOSITE_BISHOPS
    add_feature(maps, groups.MATERIAL_SETS, (side, pawns, knights, bishops, rooks, has_queen))


@inline
def _add_kings_surroundings(board: Position, maps: AttackMaps, side: int) -> None:
    king = maps.king[side]
    enemy = side ^ 1
    near = _NEAR_SQUARES[king] & occupied(board)
    while near:
        square = lsb(near)
        near &= near - 1
        is_theirs = not has_square(board.colors[US], square)
        rank = rank_offset(square, king) + 2
        file = file_offset(square, king) + 2
        add_feature(maps, groups.NEAR_KING, (side, is_theirs, maps.piece_on[square], rank, file))

    ring = maps.ring[side] & (maps.attacked[enemy] | ~maps.guarded[side])
    while ring:
        square = lsb(ring)
        ring &= ring - 1
        rank = rank_offset(square, king) + 1
        file = file_offset(square, king) + 1
        occupant = has_square(board.colors[side], square) + 2 * has_square(board.colors[enemy], square)
        attackers = popcount(maps.attacked[enemy] & bit(square)) + has_square(maps.attacked_twice[enemy], square)
        is_guarded = has_square(maps.guarded[side], square)
        add_feature(maps, groups.KING_RING, (side, rank, file, occupant, attackers, is_guarded))


@inline
def _add_kings_state(board: Position, maps: AttackMaps, side: int) -> None:
    free_squares = popcount(free_king_squares(board, maps, side))
    attacked_squares = popcount(maps.ring[side] & maps.attacked[side ^ 1])
    add_feature(maps, groups.KING_SAFETY, (side, free_squares, attacked_squares, side == US and maps.in_check != 0))

    is_mirrored = maps.square_flip & FILE_BITS != 0
    rooks = board.castling & board.colors[side]
    while rooks:
        add_feature(maps, groups.CASTLING, (side, lsb(rooks) & FILE_BITS, is_mirrored))
        rooks &= rooks - 1

    blockers = maps.blockers[side]
    while blockers:
        square = lsb(blockers)
        is_theirs = not has_square(board.colors[US], square)
        add_feature(maps, groups.BLOCKERS, (side, is_theirs, maps.piece_on[square]))
        blockers &= blockers - 1


@inline
def _add_checks(board: Position, maps: AttackMaps, side: int) -> None:
    safe = safe_move_squares(maps, side)
    for piece in range(KING):
        targets = checking_targets(board, maps, side, piece)
        add_feature_if(maps, targets != 0, groups.CHECKS, (side, piece, targets & safe != 0))


@inline
def _clock_step(board: Position) -> int:
    """How far the half-move clock has run towards a draw, from 0 to 6."""
    limit = rules_of(board).n_move_rule
    clock = board.halfmove_clock if limit == 50 else board.halfmove_clock * 50 // limit if limit else 0
    return min(clock >> 4, 6)


@kernel
def find_position_features(board: Position, maps: AttackMaps) -> None:
    """Fill in the features in the maps that `compute_attack_maps` has just made."""
    for side in range(2):
        _add_pieces(board, maps, side)
    add_variant_features(board, maps)
    if has_group(maps, groups.VARIANT):
        add_feature(maps, groups.VARIANT, (board.variant,))

    add_feature(maps, groups.STATE, (board.repetitions > 0, board.en_passant != NO_SQUARE, _clock_step(board)))
    for side in range(2):
        _add_threats(board, maps, side)
        _add_mobility(board, maps, side)
        if not rules_of(board).recycles_pieces:
            _add_material(board, maps, side)
            _add_material_set(board, maps, side)
        if maps.king[side] != NO_SQUARE:
            _add_kings_state(board, maps, side)
            _add_checks(board, maps, side ^ 1)
            _add_kings_surroundings(board, maps, side)
    add_threat_features(board, maps)
    if not rules_of(board).has_horde:
        add_pawn_features(board, maps)
    if has_group(maps, groups.ATTACK_PAIRS):
        for side in range(2):
            _add_attack_pairs(board, maps, side)
    maps.feature_count = min(maps.feature_count, maps.position_slots)
