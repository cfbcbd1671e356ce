"""From planes back to positions. What a layout leaves out gets its start-of-game value, with White to move."""

from typing import Any

from crazyengine.encoding import blocks
from crazyengine.encoding.planes import Encoder
from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import attackers, forward, pawn_attacks
from crazyengine.rules.bits import BACK_RANKS, FILE_A, FILE_H, RANK_1, RANK_8, bit, count, first, flip_ranks
from crazyengine.rules.moves import QUIET, make_move
from crazyengine.rules.position import (
    BLACK,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    POCKET_PIECES,
    ROOK,
    WHITE,
    Position,
    king_square,
    mover,
    occupied,
)


@inline
def _home_rooks(p: Position, color: int) -> int:
    home = p.colors[color] & (RANK_1 if color == WHITE else RANK_8)
    return home & p.pieces[ROOK] if home & p.pieces[KING] else 0


@inline
def _outer_rook(p: Position, color: int, queen_side: int) -> int:
    west = bit(king_square(p, color) & 63) - 1
    rooks = _home_rooks(p, color) & (west if queen_side else ~west)
    while count(rooks) > 1 and not queen_side:
        rooks &= rooks - 1
    return rooks & -rooks


@inline
def _read_plane(p: Position, kind: int, i: int, squares: Any, c: int, number: int) -> None:
    us, marked = mover(p), squares[c]
    if kind == blocks.PIECES:
        marked &= ~occupied(p)
        p.pieces[i % 6] |= marked
        p.colors[us ^ i // 6] |= marked
    elif kind == blocks.REPEATED:
        p.repetitions += number != 0
    elif kind == blocks.POCKETS:
        p.pockets[(POCKET_PIECES * us + i) % (2 * POCKET_PIECES)] = min(max(number, 0), 64)
    elif kind == blocks.PROMOTED:
        p.promoted |= marked & occupied(p)
    elif kind == blocks.EN_PASSANT:
        marked &= RANK_1 << (40 if us == WHITE else 16) & ~occupied(p)
        marked &= forward(p.pieces[PAWN] & p.colors[us ^ 1], us) & pawn_attacks(p.pieces[PAWN] & p.colors[us], us)
        p.en_passant = first(marked) if marked else NO_SQUARE
    elif kind == blocks.MOVE_NUMBER:
        p.fullmove_number = max(number, 1)
    elif kind == blocks.CASTLING_SIDES and number:
        p.castling |= _outer_rook(p, us ^ i >> 1, i & 1)
    elif kind == blocks.CASTLING_ROOKS:
        p.castling = marked & (_home_rooks(p, WHITE) | _home_rooks(p, BLACK))
    elif kind == blocks.CLOCK:
        p.halfmove_clock = max(number, 0)
    elif kind == blocks.CHESS960:
        p.chess960 = number != 0
    elif kind == blocks.LAST_MOVES and i & 1 and marked:
        origin, target = squares[c - 1], first(marked)
        # The planes do not say which piece was dropped, and no plane depends on it.
        p.recent[i >> 1] = make_move(first(origin), target, QUIET) if origin else make_move(target, target, KNIGHT)


@inline
def _playable(p: Position) -> bool:
    for color in range(2):
        if count(p.pieces[KING] & p.colors[color]) != 1:
            return False
    us = mover(p)
    return not (p.pieces[PAWN] & BACK_RANKS or attackers(p, us, king_square(p, us ^ 1), occupied(p)))


@kernel
def decode_all(planes: Array, encoder: Encoder, positions: Array) -> int:
    """Fill zeroed `positions` from stored `planes`. Returns the first row that is no playable position, or -1."""
    layout, squares = encoder.blocks, encoder.squares
    for row in range(len(planes)):
        p = positions[row]
        p.fullmove_number, p.en_passant = 1, NO_SQUARE
        for block in range(len(layout)):
            if layout[block, 0] == blocks.WHITE_TO_MOVE and not planes[row, layout[block, 1], 0]:
                p.side = BLACK
        for block in range(len(layout)):
            for i in range(layout[block, 2]):
                c = layout[block, 1] + i
                marked = 0
                for square in range(64):
                    marked |= (planes[row, c, square] != 0) << square
                squares[c] = flip_ranks(marked) if p.side == BLACK else marked
                _read_plane(p, layout[block, 0], i, squares, c, planes[row, c, 0] + 0)
        if not _playable(p):
            return row
        for color in range(2):
            rooks = p.castling & p.colors[color]
            if rooks and (rooks & ~(FILE_A | FILE_H) or king_square(p, color) & 7 != 4):
                p.chess960 = 1
    return -1
