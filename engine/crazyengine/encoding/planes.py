"""From a position to its planes."""

import math
from typing import Any, NamedTuple

from crazyengine.encoding import blocks, tactics
from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import piece_attacks
from crazyengine.rules.bitboards import ALL_SQUARES, LIGHT_SQUARES, bit, flip_ranks, lsb, popcount, shr, spread
from crazyengine.rules.checks import checkers, gives_check, king_blockers
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import NO_MOVE, is_drop, origin_of, target_of
from crazyengine.rules.position import (
    BISHOP,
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
    occupied,
    side_to_move,
)
from crazyengine.rules.variants import has_king, is_flipped


class Encoder(NamedTuple):
    """A layout as kernels need it, with scratch space. One encoder serves one thread."""

    blocks: Array  # rows of (kind, first channel, planes)
    scales: Array  # per channel
    roots: Array
    squares: Any  # per channel, scratch: where the plane is set
    numbers: Any  # per channel, scratch: to what
    moves: Array  # scratch

    def with_own_scratch(self) -> "Encoder":
        return self._replace(squares=self.squares.copy(), numbers=self.numbers.copy(), moves=self.moves.copy())


@inline
def _attacks(p: Position, color: int, squares: Any, c: int) -> None:
    once, twice = 0, 0
    for piece in range(6):
        pieces, by_piece = p.pieces[piece] & p.colors[color], 0
        while pieces:
            reached = piece_attacks(piece, color, lsb(pieces), occupied(p))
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
    west = bit(king_square(p, color) & 63) - 1
    return p.castling & p.colors[color] & (west if queen_side else ~west) != 0


@inline
def _opposite_bishops(p: Position) -> bool:
    bishops = p.pieces[BISHOP]
    return (
        popcount(bishops) == 2 and popcount(bishops & p.colors[WHITE]) == 1 and popcount(bishops & LIGHT_SQUARES) == 1
    )


@inline
def _last_move_square(move: int, target: int) -> int:
    if move == NO_MOVE or (is_drop(move) and not target):
        return 0
    return bit(target_of(move) if target else origin_of(move))


@inline
def _numbers(p: Position, kind: int, size: int, out: Any, c: int) -> None:
    """Write the numbers that fill a block's planes, if it is of that sort."""
    us = side_to_move(p)
    if kind == blocks.POCKETS:
        for piece in range(POCKET_PIECES):
            out[c + piece] = p.pockets[POCKET_PIECES * us + piece]
            out[c + POCKET_PIECES + piece] = p.pockets[POCKET_PIECES * (us ^ 1) + piece]
    elif kind == blocks.REPEATED:
        for i in range(size):
            out[c + i] = i == 0 and p.repetitions > 0
    elif kind == blocks.WHITE_TO_MOVE:
        out[c] = us == WHITE
    elif kind == blocks.MOVE_NUMBER:
        out[c] = p.fullmove_number
    elif kind == blocks.CASTLING_SIDES:
        for i in range(4):
            out[c + i] = _castling_side(p, us ^ i >> 1, i & 1)
    elif kind == blocks.CLOCK:
        out[c] = p.halfmove_clock
    elif kind == blocks.CHESS960:
        out[c] = p.chess960
    elif kind == blocks.MATERIAL_LEAD or kind == blocks.MATERIAL:
        for i in range(size):
            theirs = popcount(p.pieces[i] & p.colors[us ^ 1]) if kind == blocks.MATERIAL_LEAD else 0
            out[c + i] = popcount(p.pieces[i] & p.colors[us]) - theirs
    elif kind == blocks.OPPOSITE_BISHOPS:
        out[c] = _opposite_bishops(p)
    elif kind == blocks.CHECKS_GIVEN:
        for i in range(4):
            out[c + i] = p.checks[us ^ i >> 1] > i & 1
    elif kind == blocks.VARIANT or kind == blocks.EMPTY:
        for i in range(size):
            out[c + i] = kind == blocks.VARIANT and p.variant == i


@inline
def _squares(p: Position, kind: int, size: int, out: Any, c: int) -> None:
    """Write the squares, not yet flipped, that a block's planes mark, if it is of that sort."""
    us = side_to_move(p)
    if kind == blocks.PIECES:
        for i in range(6):
            out[c + i], out[c + 6 + i] = p.pieces[i] & p.colors[us], p.pieces[i] & p.colors[us ^ 1]
    elif kind == blocks.PROMOTED or kind == blocks.SIDES:
        marked = p.promoted if kind == blocks.PROMOTED else ALL_SQUARES
        out[c], out[c + 1] = marked & p.colors[us], marked & p.colors[us ^ 1]
    elif kind == blocks.EN_PASSANT:
        out[c] = 0 if p.en_passant == NO_SQUARE else bit(p.en_passant)
    elif kind == blocks.CASTLING_ROOKS:
        out[c] = p.castling
    elif kind == blocks.LAST_MOVES:
        for i in range(size):
            out[c + i] = _last_move_square(p.recent[i >> 1], i & 1)
    elif kind == blocks.CHEQUER:
        out[c] = ~LIGHT_SQUARES if is_flipped(p) else LIGHT_SQUARES
    elif kind == blocks.CHECKERS:
        out[c] = checkers(p)
    elif kind == blocks.CHECK_SQUARES:
        for side in range(size >> 2):
            defender = us ^ 1 ^ side
            for piece in range(4):
                reach = piece_attacks(piece, defender, king_square(p, defender) & 63, occupied(p))
                out[c + 4 * side + piece] = reach if has_king(p, defender) else 0
    elif kind == blocks.KING_SHIELDS:
        for side in range(2):
            out[c + side] = king_blockers(p, us ^ side) if has_king(p, us ^ side) else 0
    elif kind == blocks.OUR_HALF:
        out[c] = ALL_SQUARES << 32 if is_flipped(p) else shr(ALL_SQUARES, 32)
    elif kind == blocks.ATTACKS:
        _attacks(p, us, out, c)
        _attacks(p, us ^ 1, out, c + 8)
        out[c + 16] = _en_prise(p, us, out, c, c + 8) | _en_prise(p, us ^ 1, out, c + 8, c)
    elif kind == blocks.EXCHANGES:
        tactics.exchanges(p, out, c)
    elif kind == blocks.THREATS:
        tactics.threats(p, out, c)
    elif kind == blocks.PAWN_STRUCTURE:
        tactics.pawn_structure(p, out, c)


@inline
def _from_moves(p: Position, kind: int, squares: Any, numbers: Any, c: int, moves: Array) -> None:
    legal = legal_moves(p, moves)
    if kind == blocks.MOBILITY:
        numbers[c] = legal
        return
    squares[c] = squares[c + 1] = 0
    for i in range(legal):
        if gives_check(p, moves[i]):
            squares[c] |= bit(origin_of(moves[i]))
            squares[c + 1] |= bit(target_of(moves[i]))


@kernel
def _describe(p: Position, layout: Array, squares: Any, numbers: Any, moves: Array) -> None:
    for c in range(len(squares)):
        squares[c], numbers[c] = ALL_SQUARES, 1
    for block in range(len(layout)):
        _squares(p, layout[block, 0], layout[block, 2], squares, layout[block, 1])
        _numbers(p, layout[block, 0], layout[block, 2], numbers, layout[block, 1])
        if layout[block, 0] == blocks.MOBILITY or layout[block, 0] == blocks.CHECKING_MOVES:
            _from_moves(p, layout[block, 0], squares, numbers, layout[block, 1], moves)


@kernel
def encode(p: Position, encoder: Encoder, out: Array) -> None:
    """Write the planes of `p` to `out`, which is [channels, 64]. With Black to move, the ranks are flipped."""
    _describe(p, encoder.blocks, encoder.squares, encoder.numbers, encoder.moves)
    for c in range(len(out)):
        number = encoder.numbers[c] * encoder.scales[c]
        squares = flip_ranks(encoder.squares[c]) if is_flipped(p) else encoder.squares[c]
        spread(out, c, squares, math.sqrt(number) if encoder.roots[c] else number)


@kernel
def encode_all(positions: Array, encoder: Encoder, out: Array) -> None:
    for row in range(len(positions)):
        encode(positions[row], encoder, out[row])
