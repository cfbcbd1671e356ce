"""From a position to its planes."""

import math
from typing import Any, NamedTuple

from crazyengine.encoding import blocks
from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import piece_attacks
from crazyengine.rules.bits import ALL, LIGHT_SQUARES, bit, count, first, flip_ranks, shr
from crazyengine.rules.movegen import checkers, king_shields
from crazyengine.rules.moves import NO_MOVE, is_drop, origin_of, target_of
from crazyengine.rules.position import (
    BISHOP,
    BLACK,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    POCKET_PIECES,
    QUEEN,
    ROOK,
    WHITE,
    Position,
    king_square,
    mover,
    occupied,
)


class Encoder(NamedTuple):
    """A layout as kernels need it, with scratch space. One encoder serves one thread."""

    blocks: Array  # rows of (kind, first channel, planes)
    scales: Array  # per channel
    roots: Array
    squares: Any  # per channel, scratch: where the plane is set
    numbers: Any  # per channel, scratch: to what


@inline
def _attacks(p: Position, color: int, squares: Any, c: int) -> None:
    once, twice = 0, 0
    for piece in range(6):
        pieces, by_piece = p.pieces[piece] & p.colors[color], 0
        while pieces:
            reached = piece_attacks(piece, color, first(pieces), occupied(p))
            twice |= once & reached
            once |= reached
            by_piece |= reached
            pieces &= pieces - 1
        squares[c + piece] = by_piece
    squares[c + 6], squares[c + 7] = once, twice


@inline
def _en_prise(p: Position, color: int, squares: Any, own: int, enemy: int) -> int:
    """Pieces attacked while undefended, or by a cheaper piece. `own` and `enemy` are where the attack planes start."""
    by_pawn = squares[enemy + PAWN]
    by_minor = by_pawn | squares[enemy + KNIGHT] | squares[enemy + BISHOP]
    found: int = (
        squares[enemy + 6] & ~squares[own + 6]
        | by_pawn & ~p.pieces[PAWN]
        | by_minor & p.pieces[ROOK]
        | (by_minor | squares[enemy + ROOK]) & p.pieces[QUEEN]
    )
    return found & p.colors[color] & ~p.pieces[KING]


@inline
def _castling_side(p: Position, color: int, queen_side: int) -> bool:
    west = bit(king_square(p, color)) - 1
    return p.castling & p.colors[color] & (west if queen_side else ~west) != 0


@inline
def _opposite_bishops(p: Position) -> bool:
    bishops = p.pieces[BISHOP]
    return count(bishops) == 2 and count(bishops & p.colors[WHITE]) == 1 and count(bishops & LIGHT_SQUARES) == 1


@inline
def _last_move_square(move: int, target: int) -> int:
    if move == NO_MOVE or (is_drop(move) and not target):
        return 0
    return bit(target_of(move) if target else origin_of(move))


@inline
def _plane_number(p: Position, kind: int, i: int) -> int:
    """The number that fills plane `i` of a block, or 1 if the block marks squares."""
    us = mover(p)
    number = 1
    if kind == blocks.POCKETS:
        number = p.pockets[(POCKET_PIECES * us + i) % (2 * POCKET_PIECES)]
    elif kind == blocks.REPEATED:
        number = i == 0 and p.repetitions > 0
    elif kind == blocks.WHITE_TO_MOVE:
        number = us == WHITE
    elif kind == blocks.MOVE_NUMBER:
        number = p.fullmove_number
    elif kind == blocks.CASTLING_SIDES:
        number = _castling_side(p, us ^ i >> 1, i & 1)
    elif kind == blocks.CLOCK:
        number = p.halfmove_clock
    elif kind == blocks.CHESS960:
        number = p.chess960
    elif kind == blocks.MATERIAL_LEAD:
        number = count(p.pieces[i] & p.colors[us]) - count(p.pieces[i] & p.colors[us ^ 1])
    elif kind == blocks.MATERIAL:
        number = count(p.pieces[i] & p.colors[us])
    elif kind == blocks.OPPOSITE_BISHOPS:
        number = _opposite_bishops(p)
    return number


@inline
def _plane_squares(p: Position, kind: int, i: int) -> int:
    """The squares, not yet flipped, that plane `i` of a block marks; all if the block holds numbers."""
    us = mover(p)
    squares = ALL
    if kind == blocks.PIECES:
        squares = p.pieces[i % 6] & p.colors[us ^ i // 6]
    elif kind == blocks.PROMOTED:
        squares = p.promoted & p.colors[us ^ i]
    elif kind == blocks.EN_PASSANT:
        squares = 0 if p.en_passant == NO_SQUARE else bit(p.en_passant + 0)
    elif kind == blocks.CASTLING_ROOKS:
        squares = p.castling
    elif kind == blocks.LAST_MOVES:
        squares = _last_move_square(p.recent[i >> 1] + 0, i & 1)
    elif kind == blocks.SIDES:
        squares = p.colors[us ^ i]
    elif kind == blocks.CHEQUER:
        squares = LIGHT_SQUARES if us == WHITE else ~LIGHT_SQUARES
    elif kind == blocks.CHECKERS:
        squares = checkers(p)
    elif kind == blocks.CHECK_SQUARES:
        defender = us ^ 1 ^ i >> 2
        squares = piece_attacks(i & 3, defender, king_square(p, defender), occupied(p))
    elif kind == blocks.KING_SHIELDS:
        squares = king_shields(p, us ^ i)
    elif kind == blocks.OUR_HALF:
        squares = shr(ALL, 32) if us == WHITE else ALL << 32
    return squares


@kernel
def _describe(p: Position, layout: Array, squares: Any, numbers: Any) -> None:
    us = mover(p)
    for block in range(len(layout)):
        kind, c = layout[block, 0], layout[block, 1]
        for i in range(layout[block, 2]):
            squares[c + i] = _plane_squares(p, kind, i)
            numbers[c + i] = _plane_number(p, kind, i)
        if kind == blocks.ATTACKS:
            _attacks(p, us, squares, c)
            _attacks(p, us ^ 1, squares, c + 8)
            squares[c + 16] = _en_prise(p, us, squares, c, c + 8) | _en_prise(p, us ^ 1, squares, c + 8, c)


@kernel
def encode(p: Position, encoder: Encoder, out: Array) -> None:
    """Write the planes of `p` to `out`, which is [channels, 64]. With Black to move, the ranks are flipped."""
    _describe(p, encoder.blocks, encoder.squares, encoder.numbers)
    for c in range(len(out)):
        number = encoder.numbers[c] * encoder.scales[c]
        if encoder.roots[c]:
            number = math.sqrt(number)
        squares = flip_ranks(encoder.squares[c]) if p.side == BLACK else encoder.squares[c]
        fill = number if squares == ALL else 0
        for square in range(64):
            out[c, square] = fill
        while squares != 0 and squares != ALL:
            out[c, first(squares)] = number
            squares &= squares - 1


@kernel
def encode_all(positions: Array, encoder: Encoder, out: Array) -> None:
    for row in range(len(positions)):
        encode(positions[row], encoder, out[row])
