"""From planes back to positions. What a layout leaves out gets its start-of-game value, with White to move."""

from typing import Any

from crazyengine.encoding import blocks
from crazyengine.encoding.planes import Encoder
from crazyengine.jit import Array, inline, kernel
from crazyengine.rules import variants as v
from crazyengine.rules.attacks import KING_ATTACKS, forward, pawn_attacks
from crazyengine.rules.bitboards import BACK_RANKS, FILE_A, FILE_H, RANK_1, RANK_8, bit, flip_ranks, lsb, popcount
from crazyengine.rules.checks import checkers
from crazyengine.rules.moves import NORMAL, pack_move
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
    occupied,
    side_to_move,
)


@inline
def _home_rooks(p: Position, color: int) -> int:
    home = p.colors[color] & (RANK_1 if color == WHITE else RANK_8)
    return home & p.pieces[ROOK] if home & p.pieces[KING] and p.variant != v.ANTICHESS else 0


@inline
def _outer_rook(p: Position, color: int, queen_side: int) -> int:
    west = bit(king_square(p, color) & 63) - 1
    rooks = _home_rooks(p, color) & (west if queen_side else ~west)
    while popcount(rooks) > 1 and not queen_side:
        rooks &= rooks - 1
    return rooks & -rooks


@inline
def _read_plane(p: Position, kind: int, i: int, squares: Any, c: int, number: int) -> None:
    us, marked = side_to_move(p), squares[c]
    if kind == blocks.PIECES:
        marked &= ~occupied(p)
        p.pieces[i % 6] |= marked
        p.colors[us ^ i // 6] |= marked
    elif kind == blocks.REPEATED:
        p.repetitions += number != 0
    elif kind == blocks.POCKETS and v.has_pockets(p):
        p.pockets[(POCKET_PIECES * us + i) % (2 * POCKET_PIECES)] = min(max(number, 0), 64)
    elif kind == blocks.CHECKS_GIVEN and p.variant == v.THREE_CHECK:
        p.checks[us ^ i >> 1] += number != 0
    elif kind == blocks.PROMOTED and v.has_pockets(p):
        p.promoted |= marked & occupied(p)
    elif kind == blocks.EN_PASSANT:
        marked &= RANK_1 << (40 if us == WHITE else 16) & ~occupied(p)
        marked &= forward(p.pieces[PAWN] & p.colors[us ^ 1], us) & pawn_attacks(p.pieces[PAWN] & p.colors[us], us)
        marked &= ~KING_ATTACKS[king_square(p, us) & 63] if p.variant == v.ATOMIC else marked
        p.en_passant = lsb(marked) if marked else NO_SQUARE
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
        origin, target = squares[c - 1], lsb(marked)
        # The planes do not say which piece was dropped, and no plane depends on it.
        p.recent[i >> 1] = pack_move(lsb(origin), target, NORMAL) if origin else pack_move(target, target, KNIGHT)


@inline
def _playable(p: Position) -> bool:
    kings, barred = p.pieces[KING], BACK_RANKS
    for color in range(2):
        own = popcount(kings & p.colors[color])
        if p.variant != v.ANTICHESS and (own > 1 or (own == 0 and p.variant != v.HORDE and p.variant != v.ATOMIC)):
            return False
        if own == 0 and p.variant == v.HORDE:
            barred &= ~(p.colors[color] & (RANK_1 if color == WHITE else RANK_8))
    p.side ^= 1
    left_in_check = checkers(p)
    p.side ^= 1
    return not (p.pieces[PAWN] & barred or left_in_check)


@inline
def _read_view(p: Position, planes: Array, layout: Array) -> None:
    """The side to move and the variant, which say how to read the rest."""
    for block in range(len(layout)):
        kind, c = layout[block, 0], layout[block, 1]
        if kind == blocks.WHITE_TO_MOVE and not planes[c, 0]:
            p.side = BLACK
        for code in range(layout[block, 2] if kind == blocks.VARIANT else 0):
            p.variant = code if planes[c + code, 0] else p.variant


@kernel
def decode_all(planes: Array, encoder: Encoder, positions: Array) -> int:
    """Fill zeroed `positions` from stored `planes`. Returns the first row that is no playable position, or -1."""
    layout, squares = encoder.blocks, encoder.squares
    for row in range(len(planes)):
        p = positions[row]
        p.fullmove_number, p.en_passant = 1, NO_SQUARE
        _read_view(p, planes[row], layout)
        for block in range(len(layout)):
            for i in range(layout[block, 2]):
                c = layout[block, 1] + i
                marked = 0
                for square in range(64):
                    marked |= (planes[row, c, square] != 0) << square
                squares[c] = flip_ranks(marked) if v.is_flipped(p) else marked
                _read_plane(p, layout[block, 0], i, squares, c, planes[row, c, 0])
        if not _playable(p):
            return row
        for color in range(2):
            rooks = p.castling & p.colors[color]
            if rooks and (rooks & ~(FILE_A | FILE_H) or king_square(p, color) & 7 != 4):
                p.chess960 = 1
    return -1
