"""Encoding a position as input planes.

This takes two passes. The first describes each plane by a bitboard and a number. Most kinds of block set only one of
the two, and leave the bitboard full or the number 1. The second pass scales the numbers, turns the board for Black,
and writes the planes. `blocks` says what each kind of plane shows.
"""

import math
from typing import NamedTuple

from crazyengine.convolutional import blocks
from crazyengine.convolutional.blocks import PlacedBlock
from crazyengine.encoding import tactics
from crazyengine.jit import Array, constant, inline, kernel
from crazyengine.rules.attacks import piece_attacks
from crazyengine.rules.bitboards import ALL_SQUARES, LIGHT_SQUARES, bit, fill_plane, flip_ranks, lsb, popcount
from crazyengine.rules.checks import checkers, gives_check, king_blockers
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import NO_MOVE, is_drop, origin_of, target_of
from crazyengine.rules.position import (
    BISHOP,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    PIECE_TYPES,
    POCKET_PIECES,
    QUEEN,
    ROOK,
    WHITE,
    Position,
    king_square,
    occupied,
    pieces_of,
    pocket_slot,
    side_to_move,
)
from crazyengine.rules.table import has_king, is_flipped

_LOWER_HALF = constant(0xFFFF_FFFF)  # Ranks 1 to 4.

# In an ATTACKS block, each side has a plane for each piece type and then these two.
_ATTACKED_PLANE = 6
_ATTACKED_TWICE_PLANE = 7
_ATTACK_PLANES_PER_SIDE = 8

_CHECK_PLANES_PER_SIDE = 4  # P N B R. The queen's would be the union of the last two.


class Encoder(NamedTuple):
    """A layout in the form that kernels need. It includes scratch space, so each thread needs its own encoder."""

    blocks: Array  # Of PLACED_BLOCK.
    scales: Array  # For each channel, the factor for its number.
    square_roots: Array  # For each channel, whether the square root of the scaled number is taken.
    squares: Array  # Scratch: each channel's bitboard.
    numbers: Array  # Scratch: each channel's number.
    moves: Array  # Scratch: the legal moves.

    def with_own_scratch(self) -> "Encoder":
        """A copy that another thread can use."""
        return self._replace(squares=self.squares.copy(), numbers=self.numbers.copy(), moves=self.moves.copy())


@inline
def castling_wing(position: Position, color: int, is_queen_side: bool) -> int:
    """A mask that picks a side's rooks on one wing from those on its back rank."""
    before_king = bit(king_square(position, color) % 64) - 1  # Without a king, the square is 64.
    return before_king if is_queen_side else ~before_king


@inline
def _write_attacks_of_side(position: Position, color: int, squares: Array, channel: int) -> None:
    attacked = 0
    attacked_twice = 0
    for piece in range(PIECE_TYPES):
        pieces = pieces_of(position, color, piece)
        attacked_by_type = 0
        while pieces:
            attacks = piece_attacks(piece, color, lsb(pieces), occupied(position))
            attacked_twice |= attacked & attacks
            attacked |= attacks
            attacked_by_type |= attacks
            pieces &= pieces - 1
        squares[channel + piece] = attacked_by_type
    squares[channel + _ATTACKED_PLANE] = attacked
    squares[channel + _ATTACKED_TWICE_PLANE] = attacked_twice


@inline
def _en_prise(position: Position, color: int, squares: Array, defender_channel: int, attacker_channel: int) -> int:
    """The pieces of `color`, but for the king, that are attacked while undefended or by a less valuable piece.

    The two channels say where the attack planes of `color` and those of its opponent start in `squares`.
    """
    undefended = squares[attacker_channel + _ATTACKED_PLANE] & ~squares[defender_channel + _ATTACKED_PLANE]
    by_pawn = squares[attacker_channel + PAWN]
    by_minor_or_less = by_pawn | squares[attacker_channel + KNIGHT] | squares[attacker_channel + BISHOP]
    by_rook_or_less = by_minor_or_less | squares[attacker_channel + ROOK]
    endangered: int = (
        undefended
        | (by_pawn & ~position.pieces[PAWN])
        | (by_minor_or_less & position.pieces[ROOK])
        | (by_rook_or_less & position.pieces[QUEEN])
    )
    return endangered & position.colors[color] & ~position.pieces[KING]


@inline
def _write_attacks(position: Position, squares: Array, channel: int) -> None:
    us = side_to_move(position)
    their_channel = channel + _ATTACK_PLANES_PER_SIDE
    _write_attacks_of_side(position, us, squares, channel)
    _write_attacks_of_side(position, us ^ 1, squares, their_channel)
    ours_en_prise = _en_prise(position, us, squares, channel, their_channel)
    theirs_en_prise = _en_prise(position, us ^ 1, squares, their_channel, channel)
    squares[channel + 2 * _ATTACK_PLANES_PER_SIDE] = ours_en_prise | theirs_en_prise


@inline
def _write_check_squares(position: Position, squares: Array, channel: int, planes: int) -> None:
    for side in range(planes // _CHECK_PLANES_PER_SIDE):
        defender = side_to_move(position) ^ side ^ 1
        for piece in range(_CHECK_PLANES_PER_SIDE):
            check_squares = 0
            if has_king(position, defender):
                check_squares = piece_attacks(piece, defender, king_square(position, defender), occupied(position))
            squares[channel + _CHECK_PLANES_PER_SIDE * side + piece] = check_squares


@inline
def _write_last_moves(position: Position, squares: Array, channel: int, planes: int) -> None:
    for age in range(planes // 2):
        move = position.last_moves[age]
        has_origin = move != NO_MOVE and not is_drop(move)
        squares[channel + 2 * age] = bit(origin_of(move)) if has_origin else 0
        squares[channel + 2 * age + 1] = bit(target_of(move)) if move != NO_MOVE else 0


@inline
def _write_squares(position: Position, block: PlacedBlock, squares: Array) -> None:
    """Write the bitboards of a block whose planes mark squares. They are not yet turned for Black."""
    us = side_to_move(position)
    them = us ^ 1
    kind = block.kind
    channel = block.channel
    if kind == blocks.PIECES:
        for piece in range(PIECE_TYPES):
            squares[channel + piece] = pieces_of(position, us, piece)
            squares[channel + PIECE_TYPES + piece] = pieces_of(position, them, piece)
    elif kind == blocks.PROMOTED:
        squares[channel] = position.promoted & position.colors[us]
        squares[channel + 1] = position.promoted & position.colors[them]
    elif kind == blocks.SIDES:
        squares[channel] = position.colors[us]
        squares[channel + 1] = position.colors[them]
    elif kind == blocks.EN_PASSANT:
        squares[channel] = 0 if position.en_passant == NO_SQUARE else bit(position.en_passant)
    elif kind == blocks.CASTLING_ROOKS:
        squares[channel] = position.castling
    elif kind == blocks.LAST_MOVES:
        _write_last_moves(position, squares, channel, block.planes)
    elif kind == blocks.CHECKERBOARD:
        squares[channel] = ~LIGHT_SQUARES if is_flipped(position) else LIGHT_SQUARES
    elif kind == blocks.CHECKERS:
        squares[channel] = checkers(position)
    elif kind == blocks.CHECK_SQUARES:
        _write_check_squares(position, squares, channel, block.planes)
    elif kind == blocks.KING_BLOCKERS:
        for side in range(2):
            color = us ^ side
            squares[channel + side] = king_blockers(position, color) if has_king(position, color) else 0
    elif kind == blocks.OUR_HALF:
        squares[channel] = ~_LOWER_HALF if is_flipped(position) else _LOWER_HALF
    elif kind == blocks.ATTACKS:
        _write_attacks(position, squares, channel)
    elif kind == blocks.EXCHANGES:
        tactics.write_exchanges(position, squares, channel)
    elif kind == blocks.THREATS:
        tactics.write_threats(position, squares, channel)
    elif kind == blocks.PAWN_STRUCTURE:
        tactics.write_pawn_structure(position, squares, channel)


@inline
def _has_opposite_bishops(position: Position) -> bool:
    """Whether each side has exactly one bishop, and the two stand on squares of different colours."""
    bishops = position.pieces[BISHOP]
    one_each = popcount(bishops) == 2 and popcount(bishops & position.colors[WHITE]) == 1
    return one_each and popcount(bishops & LIGHT_SQUARES) == 1


@inline
def _write_numbers(position: Position, block: PlacedBlock, numbers: Array) -> None:
    """Write the numbers of a block whose planes have the same value on every square."""
    us = side_to_move(position)
    them = us ^ 1
    kind = block.kind
    channel = block.channel
    if kind == blocks.POCKETS:
        for piece in range(POCKET_PIECES):
            numbers[channel + piece] = position.pockets[pocket_slot(us, piece)]
            numbers[channel + POCKET_PIECES + piece] = position.pockets[pocket_slot(them, piece)]
    elif kind == blocks.REPEATED:
        numbers[channel] = position.repetitions > 0
        if block.planes == 2:
            numbers[channel + 1] = 0
    elif kind == blocks.WHITE_TO_MOVE:
        numbers[channel] = us == WHITE
    elif kind == blocks.MOVE_NUMBER:
        numbers[channel] = position.fullmove_number
    elif kind == blocks.CASTLING_SIDES:
        for side in range(2):
            color = us ^ side
            rooks = position.castling & position.colors[color]
            numbers[channel + 2 * side] = rooks & castling_wing(position, color, is_queen_side=False) != 0
            numbers[channel + 2 * side + 1] = rooks & castling_wing(position, color, is_queen_side=True) != 0
    elif kind == blocks.HALFMOVE_CLOCK:
        numbers[channel] = position.halfmove_clock
    elif kind == blocks.CHESS960:
        numbers[channel] = position.chess960
    elif kind == blocks.MATERIAL or kind == blocks.MATERIAL_LEAD:
        for piece in range(block.planes):
            count = popcount(pieces_of(position, us, piece))
            if kind == blocks.MATERIAL_LEAD:
                count -= popcount(pieces_of(position, them, piece))
            numbers[channel + piece] = count
    elif kind == blocks.OPPOSITE_BISHOPS:
        numbers[channel] = _has_opposite_bishops(position)
    elif kind == blocks.CHECKS_GIVEN:
        for side in range(2):
            given = position.checks_given[us ^ side]
            numbers[channel + 2 * side] = given >= 1
            numbers[channel + 2 * side + 1] = given >= 2
    elif kind == blocks.VARIANT:
        for code in range(block.planes):
            numbers[channel + code] = position.variant == code
    elif kind == blocks.EMPTY:
        for plane in range(block.planes):
            numbers[channel + plane] = 0


@inline
def _write_checking_moves(position: Position, moves: Array, count: int, squares: Array, channel: int) -> None:
    origins = 0
    targets = 0
    for i in range(count):
        if gives_check(position, moves[i]):
            origins |= bit(origin_of(moves[i]))
            targets |= bit(target_of(moves[i]))
    squares[channel] = origins
    squares[channel + 1] = targets


@kernel
def _describe_planes(position: Position, placed_blocks: Array, squares: Array, numbers: Array, moves: Array) -> None:
    """Set the bitboard and the number of every channel."""
    for channel in range(len(squares)):
        squares[channel] = ALL_SQUARES
        numbers[channel] = 1
    for i in range(len(placed_blocks)):
        block = placed_blocks[i]
        _write_squares(position, block, squares)
        _write_numbers(position, block, numbers)
        if block.kind == blocks.MOBILITY or block.kind == blocks.CHECKING_MOVES:
            count = legal_moves(position, moves)
            if block.kind == blocks.MOBILITY:
                numbers[block.channel] = count
            else:
                _write_checking_moves(position, moves, count, squares, block.channel)


@kernel
def encode(position: Position, encoder: Encoder, planes: Array) -> None:
    """Write a position's input into `planes`, which is [channels, 64]. With Black to move, the ranks are flipped."""
    _describe_planes(position, encoder.blocks, encoder.squares, encoder.numbers, encoder.moves)
    for channel in range(len(planes)):
        number = encoder.numbers[channel] * encoder.scales[channel]
        if encoder.square_roots[channel]:
            number = math.sqrt(number)
        squares = encoder.squares[channel]
        if is_flipped(position):
            squares = flip_ranks(squares)
        fill_plane(planes, channel, squares, number)


@kernel
def encode_all(positions: Array, encoder: Encoder, planes: Array) -> None:
    """Encode each position into its row of `planes`, which is [positions, channels, 64]."""
    for row in range(len(positions)):
        encode(positions[row], encoder, planes[row])
