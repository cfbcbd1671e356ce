"""The attack maps of a position: what its features, and those of its moves, are worked out from.

The board is turned so that the side to move is White and plays up. It is also mirrored if that side's king stands on
the left half, so that a network need not learn both wings, unless the rules tell them apart. A side is therefore US or
THEM in all that follows. In racing kings both sides play up, so only the colours are swapped.
"""

from typing import Annotated, Protocol

import numpy as np

from crazyengine.jit import compiled_as, constant, inline, intrinsics, kernel, unsigned
from crazyengine.jit.records import Ints, record_dtype
from crazyengine.rules.attacks import (
    KING_ATTACKS,
    bishop_attacks,
    forward,
    pawn_attacks,
    piece_attacks,
    rook_attacks,
)
from crazyengine.rules.bitboards import (
    ALL_SQUARES,
    BACK_RANKS,
    FILE_A,
    FILE_BITS,
    FILE_H,
    RANK_BITS,
    bit,
    flip_files,
    flip_ranks,
    lsb,
    mark_squares,
    shr,
)
from crazyengine.rules.checks import checkers, king_blockers
from crazyengine.rules.position import (
    BISHOP,
    BLACK,
    KING,
    KNIGHT,
    NO_PIECE,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    QUEEN,
    ROOK,
    WHITE,
    Position,
    king_square,
    occupied,
    pieces_of,
    pocket_slot,
    side_to_move,
    third_rank,
)
from crazyengine.rules.table import has_king, is_flipped, rules_of
from crazyengine.sparse.groups import GROUP_COUNT, FeatureGroup

US = WHITE
THEM = BLACK

NO_FEATURE = constant(0)  # This row of each table is all zeros. It pads a list of features.
LEFT_OUT = constant(-1)  # The first row of a group that the layout does not have.

_FEATURE_BUFFER = 4096  # No position can fill this, so adding a feature needs no check.

_RIGHT_HALF = 4  # The first file of the board's right half.

_BySide = Annotated[Ints, np.int64, 2]
_ByPieceSlot = Annotated[Ints, np.int64, 2 * PIECE_TYPES]


class AttackMaps(Protocol):
    piece_on: Annotated[Ints, np.int8, 64]  # The type of the piece on each square, or NO_PIECE.

    # The layout sets these two.
    first_rows: Annotated[Ints, np.int64, GROUP_COUNT]  # Each group's first row in its table, or LEFT_OUT.
    position_slots: int

    square_flip: int  # An XOR with this takes a square to the turned board.
    black_to_move: int  # Before the board was turned.
    in_check: int

    # A side without a king that can be checked has NO_SQUARE, and empty bitboards.
    king: _BySide
    ring: _BySide  # The squares next to the king.
    blockers: _BySide  # The pieces of either side that alone shield the king from a slider.
    attacked: _BySide  # The squares that the side attacks, which includes those that it defends.
    attacked_twice: _BySide
    guarded: _BySide  # The squares that it attacks with a piece other than the king.

    attacks: _ByPieceSlot  # The squares that the side's pieces of that type attack.
    check_squares: _ByPieceSlot  # The squares from which such a piece would give check.
    lesser_attacks: _ByPieceSlot  # The squares where an enemy piece of lower value would attack it.

    feature_count: int
    features: Annotated[Ints, np.uint16, _FEATURE_BUFFER]  # The position's features.


ATTACK_MAPS = record_dtype(AttackMaps)


@inline
def piece_slot(side: int, piece: int) -> int:
    return PIECE_TYPES * side + piece


@inline
def has_square(squares: int, square: int) -> bool:
    return squares >> square & 1 != 0


@compiled_as(intrinsics.flatten_coordinates)
def _flat_index(shape: tuple[int, ...], coordinates: tuple[int, ...]) -> int:
    return int(np.ravel_multi_index([int(coordinate) for coordinate in coordinates], shape))


@inline
def has_group(maps: AttackMaps, group: FeatureGroup) -> bool:
    return maps.first_rows[group.number] != LEFT_OUT


@inline
def row_of(maps: AttackMaps, group: FeatureGroup, coordinates: tuple[int, ...]) -> int:
    """The table row of one of a group's features, or NO_FEATURE if the layout lacks the group."""
    first_row = maps.first_rows[group.number]
    return NO_FEATURE if first_row == LEFT_OUT else first_row + _flat_index(group.shape, coordinates)


@inline
def add_feature_if(maps: AttackMaps, condition: bool, group: FeatureGroup, coordinates: tuple[int, ...]) -> None:
    """Add a feature without a branch, which the processor would often mispredict."""
    first_row = maps.first_rows[group.number]
    count = maps.feature_count
    maps.features[unsigned(count)] = first_row + _flat_index(group.shape, coordinates)
    maps.feature_count = count + (condition & (first_row != LEFT_OUT))


@inline
def add_feature(maps: AttackMaps, group: FeatureGroup, coordinates: tuple[int, ...]) -> None:
    add_feature_if(maps, True, group, coordinates)


@inline
def _square_flip(position: Position) -> int:
    """Return the XOR that turns a square. Our king decides on mirroring, or the other one if we have none."""
    us = side_to_move(position)
    owner = us if has_king(position, us) else us ^ 1
    is_on_the_left = has_king(position, owner) and king_square(position, owner) & FILE_BITS < _RIGHT_HALF
    is_mirrored = is_on_the_left and rules_of(position).has_mirror_symmetry
    return (RANK_BITS if is_flipped(position) else 0) | (FILE_BITS if is_mirrored else 0)


@inline
def turned(squares: int, square_flip: int) -> int:
    if square_flip & RANK_BITS:
        squares = flip_ranks(squares)
    if square_flip & FILE_BITS:
        squares = flip_files(squares)
    return squares


@inline
def _turn_board(position: Position, square_flip: int, board: Position) -> None:
    us = side_to_move(position)
    for piece in range(PIECE_TYPES):
        board.pieces[piece] = turned(position.pieces[piece], square_flip)
    for side in range(2):
        board.colors[side] = turned(position.colors[us ^ side], square_flip)
        board.checks_given[side] = position.checks_given[us ^ side]
        for piece in range(PIECE_TYPES):
            board.pockets[pocket_slot(side, piece)] = position.pockets[pocket_slot(us ^ side, piece)]
    board.promoted = turned(position.promoted, square_flip)
    board.castling = turned(position.castling, square_flip)
    board.en_passant = NO_SQUARE if position.en_passant == NO_SQUARE else position.en_passant ^ square_flip
    board.side = US
    board.variant = position.variant
    board.halfmove_clock = position.halfmove_clock
    board.repetitions = position.repetitions


@inline
def _map_attacks(board: Position, maps: AttackMaps, side: int) -> None:
    # A slider attacks through the enemy king, which cannot escape along its line.
    occupancy = occupied(board)
    if has_king(board, side ^ 1):
        occupancy ^= pieces_of(board, side ^ 1, KING)

    pawns = pieces_of(board, side, PAWN)
    to_the_left = forward(shr(pawns & ~FILE_A, 1), side)
    to_the_right = forward((pawns & ~FILE_H) << 1, side)
    attacked = to_the_left | to_the_right
    attacked_twice = to_the_left & to_the_right
    maps.attacks[piece_slot(side, PAWN)] = attacked

    for piece in range(KNIGHT, PIECE_TYPES):
        pieces = pieces_of(board, side, piece)
        if piece == KING:
            maps.guarded[side] = attacked
            if rules_of(board).blast_on_capture and rules_of(board).kings_matter:
                pieces = 0  # An atomic king cannot capture.
        by_type = 0
        while pieces:
            attacks = piece_attacks(piece, side, lsb(pieces), occupancy)
            attacked_twice |= attacked & attacks
            attacked |= attacks
            by_type |= attacks
            pieces &= pieces - 1
        maps.attacks[piece_slot(side, piece)] = by_type
    maps.attacked[side] = attacked
    maps.attacked_twice[side] = attacked_twice


@inline
def _map_lesser_attacks(maps: AttackMaps, side: int) -> None:
    """Fill in where lesser pieces attack a side's knights to queens. Knights and bishops are worth the same."""
    by_pawns = maps.attacks[piece_slot(side ^ 1, PAWN)]
    up_to_minors = by_pawns | maps.attacks[piece_slot(side ^ 1, KNIGHT)] | maps.attacks[piece_slot(side ^ 1, BISHOP)]
    maps.lesser_attacks[piece_slot(side, KNIGHT)] = by_pawns
    maps.lesser_attacks[piece_slot(side, BISHOP)] = by_pawns
    maps.lesser_attacks[piece_slot(side, ROOK)] = up_to_minors
    maps.lesser_attacks[piece_slot(side, QUEEN)] = up_to_minors | maps.attacks[piece_slot(side ^ 1, ROOK)]


@inline
def _map_king(board: Position, maps: AttackMaps, side: int) -> None:
    enemy = side ^ 1
    if not has_king(board, side):
        maps.king[side] = NO_SQUARE
        maps.ring[side] = 0
        maps.blockers[side] = 0
        for piece in range(KING):
            maps.check_squares[piece_slot(enemy, piece)] = 0
        return
    king = king_square(board, side)
    maps.king[side] = king
    maps.ring[side] = KING_ATTACKS[king]
    maps.blockers[side] = king_blockers(board, side)
    diagonal = bishop_attacks(king, occupied(board))
    straight = rook_attacks(king, occupied(board))
    maps.check_squares[piece_slot(enemy, PAWN)] = pawn_attacks(bit(king), side)
    maps.check_squares[piece_slot(enemy, KNIGHT)] = piece_attacks(KNIGHT, side, king, 0)
    maps.check_squares[piece_slot(enemy, BISHOP)] = diagonal
    maps.check_squares[piece_slot(enemy, ROOK)] = straight
    maps.check_squares[piece_slot(enemy, QUEEN)] = diagonal | straight


@kernel
def compute_attack_maps(position: Position, board: Position, maps: AttackMaps) -> None:
    """Make `board` the turned position, and fill in its attack maps. They have no features yet."""
    maps.square_flip = _square_flip(position)
    maps.black_to_move = position.side == BLACK
    maps.feature_count = 0
    _turn_board(position, maps.square_flip, board)
    maps.in_check = checkers(board) != 0

    mark_squares(maps.piece_on, ALL_SQUARES, NO_PIECE)
    for piece in range(PIECE_TYPES):
        mark_squares(maps.piece_on, board.pieces[piece], piece)

    for side in range(2):
        _map_attacks(board, maps, side)
        _map_king(board, maps, side)
    for side in range(2):
        _map_lesser_attacks(maps, side)


@inline
def free_king_squares(board: Position, maps: AttackMaps, side: int) -> int:
    """The squares next to a side's king that hold no piece of its own and are not attacked."""
    return maps.ring[side] & ~board.colors[side] & ~maps.attacked[side ^ 1]


@inline
def checking_targets(board: Position, maps: AttackMaps, side: int, piece: int) -> int:
    """The squares that a side's pieces of one type can move to with a direct check. Pins are ignored."""
    slot = piece_slot(side, piece)
    reach = maps.attacks[slot] & ~board.colors[side]
    if piece == PAWN:
        pushes = forward(pieces_of(board, side, PAWN), side) & ~occupied(board)
        reach = (reach & occupied(board)) | pushes
    return reach & maps.check_squares[slot]


@inline
def move_targets(board: Position, maps: AttackMaps, side: int, piece: int) -> int:
    """The squares that a side's pieces of one type can move to. Pins, castling and en passant are ignored."""
    targets = maps.attacks[piece_slot(side, piece)] & ~board.colors[side]
    if piece != PAWN:
        return targets
    empty = ~occupied(board)
    pushes = forward(pieces_of(board, side, PAWN), side) & empty
    return (targets & ~empty) | pushes | (forward(pushes & third_rank(side), side) & empty)


@inline
def drop_squares(board: Position, piece: int) -> int:
    """The squares on which such a piece could be dropped, if the variant has drops."""
    squares = ~occupied(board) & ~(BACK_RANKS if piece == PAWN else 0)
    return squares if rules_of(board).piece_drops else 0


@inline
def safe_drop_squares(maps: AttackMaps, side: int) -> int:
    """The squares on which the enemy could not capture a piece that a side drops."""
    return ~maps.attacked[side ^ 1] | (~maps.guarded[side ^ 1] & maps.attacked[side])


@inline
def safe_move_squares(maps: AttackMaps, side: int) -> int:
    """The same for a piece that moves. It is one of the square's attackers, so it takes two to keep the king off."""
    return ~maps.attacked[side ^ 1] | (~maps.guarded[side ^ 1] & maps.attacked_twice[side])


@inline
def rank_offset(square: int, centre: int) -> int:
    return (square >> 3) - (centre >> 3)


@inline
def file_offset(square: int, centre: int) -> int:
    return (square & FILE_BITS) - (centre & FILE_BITS)
