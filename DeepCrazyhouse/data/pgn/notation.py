"""Written moves. `read_move` turns one into a token without a board; `resolve` finds the legal move it means.

A token holds the target square, then four bits each of origin file, origin rank, piece and promotion.
"""

from typing import Any

import numpy as np

from crazyengine.jit import Array, constant, inline, kernel
from crazyengine.rules.bitboards import ALL_SQUARES, BACK_RANKS, FILE_A, RANK_1, bit, lsb, popcount
from crazyengine.rules.movegen import legal_moves_between, legal_origins
from crazyengine.rules.moves import CASTLE, NO_MOVE, NORMAL, castled_king, kind_of, origin_of, pack_move, target_of
from crazyengine.rules.position import KING, PAWN, Position, occupied
from crazyengine.rules.variants import has_standard_rules
from DeepCrazyhouse.data.pgn.characters import DASH, IS_ALPHANUMERIC, at, has

NOT_A_MOVE, UNREADABLE, PASS, CASTLE_SHORT, CASTLE_LONG = map(constant, range(-1, -6, -1))
DROP = constant(1 << 22)
PIECE_SHIFT = 14
_UNSAID = constant(8)


def _values(*alphabets: bytes) -> Any:
    table = np.full(257, _UNSAID, np.int8)
    for alphabet in alphabets:
        table[list(alphabet)] = range(len(alphabet))
    return table


_FILE = _values(b"abcdefgh")
_RANK = _values(b"12345678")
_PIECE = _values(b"PNBRQK")
_EITHER_CASE_PIECE = _values(b"PNBRQK", b"pnbrqk")


@inline
def is_figurine(text: Array, i: int) -> bool:
    """UTF-8 for one of the twelve chess symbols, which run K Q R B N P."""
    return has(text, i, b"\xe2\x99") and 0x94 <= at(text, i + 2) <= 0x9F


@inline
def _piece(text: Array, i: int, table: Any) -> tuple[int, int]:
    if is_figurine(text, i):
        return KING - (at(text, i + 2) - 0x94) % 6, i + 3
    piece: int = table[at(text, i)]
    return piece, i + (piece != _UNSAID)


@inline
def dash_end(text: Array, i: int) -> int:
    """Past the hyphen at `i`, or the dash that a word processor made of it; `i` if there is none."""
    if at(text, i) == DASH or at(text, i) == 0x96:
        return i + 1
    return i + 3 if has(text, i, b"\xe2\x80") and 0x90 <= at(text, i + 2) <= 0x94 else i


@kernel
def _read_special(text: Array, i: int) -> tuple[int, int]:
    if has(text, i, b"--") or has(text, i, b"Z0"):
        return (NOT_A_MOVE if at(text, i + 2) == DASH or at(text, i + 2) == ord("+") else PASS), i + 2
    if has(text, i, b"0000") or has(text, i, b"@@@@"):
        return PASS, i + 4
    letter, end, circles = at(text, i), i + 1, 1
    if letter == ord("O") or letter == ord("0") or letter == ord("o"):
        while circles <= 3 and at(text, dash_end(text, end)) == letter:
            end, circles = dash_end(text, end) + 1, circles + 1
    if IS_ALPHANUMERIC[at(text, end)] or not 2 <= circles <= 3:
        return NOT_A_MOVE, i
    return (CASTLE_SHORT if circles == 2 else CASTLE_LONG), end


@inline
def _read_promotion(text: Array, i: int) -> tuple[int, int]:
    mark = at(text, i)
    marked = mark == ord("=") or mark == ord("/") or (mark == ord("(") and at(text, i + 2) == ord(")"))
    piece, end = _piece(text, i + marked, _EITHER_CASE_PIECE)
    if piece == _UNSAID or piece == PAWN:
        return NORMAL, i
    return piece, end + (mark == ord("("))


@inline
def read_move(text: Array, start: int) -> tuple[int, int]:
    """The token for the SAN, long algebraic or UCI move at `start` and its end, or NOT_A_MOVE.

    The marks for en passant and for a novelty may follow without a space.
    """
    piece, i = _piece(text, start, _EITHER_CASE_PIECE if at(text, start + 1) == ord("@") else _PIECE)
    drop = at(text, i) == ord("@")
    i += drop
    file: int = _FILE[at(text, i)]
    i += file != _UNSAID
    rank: int = _RANK[at(text, i)]
    i += rank != _UNSAID
    second = i + (at(text, i) == ord("x") or at(text, i) == DASH or at(text, i) == ord(":"))
    if _FILE[at(text, second)] != _UNSAID and _RANK[at(text, second + 1)] != _UNSAID and not drop:
        target, i = _FILE[at(text, second)] + 8 * _RANK[at(text, second + 1)], second + 2
    elif file != _UNSAID and rank != _UNSAID:
        target, file, rank = file + 8 * rank, _UNSAID, _UNSAID
    else:
        return _read_special(text, start)
    promotion, i = _read_promotion(text, i) if target < 8 or target >= 56 else (NORMAL, i)
    if IS_ALPHANUMERIC[at(text, i)] and not (has(text, i, b"ep") or has(text, i, b"e.p") or at(text, i) == ord("N")):
        return NOT_A_MOVE, start
    return target | file << 6 | rank << 10 | piece << PIECE_SHIFT | promotion << 18 | DROP * drop, i


@kernel
def _find_castling(p: Position, origins: int, king_target: int, long: bool, scratch: Array) -> int:
    """The castling on one side. A `king_target` other than -1 must be where the king lands, or its rook."""
    for k in range(legal_moves_between(p, origins & p.pieces[KING], p.castling, scratch)):
        move: int = scratch[k]
        king, rook = origin_of(move), target_of(move)
        lands = king_target == rook or (king_target == castled_king(king, rook) and abs(king_target - king) == 2)
        if kind_of(move) == CASTLE and (rook < king) == long and (king_target < 0 or lands):
            return move
    return NO_MOVE


@inline
def resolve(p: Position, token: int, scratch: Array) -> int:
    """The one legal move that fits a token, or NO_MOVE. `scratch` is MAX_MOVES long."""
    if token < 0:
        castles = token == CASTLE_SHORT or token == CASTLE_LONG
        return _find_castling(p, ALL_SQUARES, ALL_SQUARES, token == CASTLE_LONG, scratch) if castles else NO_MOVE
    target = token & 63
    file = token >> 6 & 15
    rank = token >> 10 & 15
    piece = token >> PIECE_SHIFT & 15
    kind = token >> 18 & 15
    origins = (ALL_SQUARES if file == _UNSAID else FILE_A << file) & (
        ALL_SQUARES if rank == _UNSAID else RANK_1 << 8 * rank
    )
    in_full = file != _UNSAID and rank != _UNSAID
    if token & DROP:
        origins, kind = bit(target), PAWN if piece == _UNSAID else piece
    elif piece != _UNSAID:
        origins &= p.pieces[piece]
    elif in_full:
        origins &= occupied(p)
    else:
        origins &= p.pieces[PAWN] & (FILE_A << (target & 7) if file == _UNSAID else ALL_SQUARES)
    promotes = kind != NORMAL or (bit(target) & BACK_RANKS != 0 and origins & p.pieces[PAWN] != 0)
    if has_standard_rules(p) and not (token & DROP or promotes or target == p.en_passant):
        able = legal_origins(p, origins, target)
        if popcount(able) == 1:
            return pack_move(lsb(able), target, NORMAL)
    found = NO_MOVE
    for k in range(legal_moves_between(p, origins, bit(target), scratch)):
        if kind_of(scratch[k]) == kind:
            if found != NO_MOVE:
                return NO_MOVE
            found = scratch[k]
    if found == NO_MOVE and in_full and kind == NORMAL:
        return _find_castling(p, origins, target, target & 7 < file, scratch)
    return found
