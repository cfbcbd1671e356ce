"""Reading a FEN of any variant into a position, as python-chess, Lichess and Fairy-Stockfish write it."""

import numpy as np

from crazyengine.jit import Array, constant, inline, kernel
from crazyengine.rules.bitboards import FILE_A, bit, flip_files, lowest_bit
from crazyengine.rules.position import (
    BLACK,
    KING,
    MAX_COUNTER,
    MAX_POCKET,
    PAWN,
    PIECE_TYPES,
    ROOK,
    WHITE,
    Position,
    back_rank,
    pieces_of,
    pocket_slot,
)
from crazyengine.rules.table import has_pockets, rules_of
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.pgn.characters import (
    CLOSE_TAG,
    DASH,
    END_OF_TEXT,
    IS_ALPHANUMERIC,
    IS_BLANK,
    IS_DIGIT,
    OPEN_TAG,
    PLUS,
    byte_at,
    byte_class,
    digit_at,
)
from DeepCrazyhouse.data.positions.entries import CHESS, clear_position, settle_rights
from DeepCrazyhouse.data.positions.words import NO_NUMBER, pass_blanks, read_integer

MALFORMED = constant(-1)
"""Each reader here returns the offset after what it has read, or this."""

_NO_PIECE_CODE = 2 * PIECE_TYPES
_PIECE_CODES = np.full(END_OF_TEXT + 1, _NO_PIECE_CODE, np.int8)  # Twice a piece's type plus its colour.
_PIECE_CODES[list(b"PpNnBbRrQqKk")] = range(_NO_PIECE_CODE)
_IS_CASTLING_LETTER = byte_class(b"KQABCDEFGHkqabcdefgh")
_IS_FILE = byte_class(b"abcdefgh")
_IS_RANK = byte_class(b"12345678")
_CRAZYHOUSE = constant(VARIANTS["crazyhouse"].code)
_THREE_CHECK = constant(VARIANTS["3check"].code)

_SLASH = ord("/")
_LOWER_CASE_BIT = 32


@inline
def _read_pieces(text: Array, i: int, position: Position) -> int:
    for rank in range(7, -1, -1):
        file = 0
        while file < 8:
            code = _PIECE_CODES[byte_at(text, i)]
            if code != _NO_PIECE_CODE:
                square = bit(8 * rank + file)
                position.pieces[code >> 1] |= square
                position.colors[code & 1] |= square
                file += 1
                if byte_at(text, i + 1) == ord("~"):
                    position.promoted |= square
                    i += 1
            elif _IS_RANK[byte_at(text, i)]:
                file += digit_at(text, i)
            else:
                return MALFORMED
            i += 1
        if file > 8 or (rank > 0 and byte_at(text, i) != _SLASH):
            return MALFORMED
        i += rank > 0
    return i


@inline
def _read_pockets(text: Array, i: int, position: Position) -> int:
    """Read the pieces in hand, in brackets or as a ninth rank. If the variant has none, it is crazyhouse."""
    has_brackets = byte_at(text, pass_blanks(text, i)) == OPEN_TAG
    if not has_brackets and byte_at(text, i) != _SLASH:
        return i
    if not has_pockets(position):
        position.variant = _CRAZYHOUSE
    i = pass_blanks(text, i) + 1
    i += byte_at(text, i) == DASH
    while _PIECE_CODES[byte_at(text, i)] < 2 * KING:
        code = _PIECE_CODES[byte_at(text, i)]
        slot = pocket_slot(code & 1, code >> 1)
        position.pockets[slot] = min(position.pockets[slot] + 1, MAX_POCKET + 1)
        i += 1
    if has_brackets and byte_at(text, i) != CLOSE_TAG:
        return MALFORMED
    return i + has_brackets


@inline
def _read_castling(text: Array, i: int, position: Position) -> tuple[int, bool]:
    """Read the rights, and also return whether they may be those of Chess960.

    Files prove that. KQkq may be left over from before a king or a rook moved, unless each letter still has a rook.
    """
    if byte_at(text, i) == DASH:
        return i + 1, False
    names_files = False
    has_all_rooks = True
    while _IS_CASTLING_LETTER[byte_at(text, i)]:
        letter = byte_at(text, i) | _LOWER_CASE_BIT
        color = BLACK if letter == byte_at(text, i) else WHITE
        king = pieces_of(position, color, KING) & back_rank(color)
        rooks = pieces_of(position, color, ROOK) & back_rank(color) if king else 0
        if letter == ord("k"):
            rook = flip_files(lowest_bit(flip_files(rooks & -king)))
        elif letter == ord("q"):
            rook = lowest_bit(rooks & (king - 1))
        else:
            rook = rooks & (FILE_A << (letter - ord("a")))
            names_files = True
        position.castling |= rook
        has_all_rooks &= rook != 0
        i += 1
    return i, names_files or has_all_rooks


@inline
def _read_checks(text: Array, i: int, position: Position) -> int:
    """Read the checks that are left, as in "3+2", or that were given, as in "+0+1", if either stands here."""
    start = pass_blanks(text, i)
    are_given = byte_at(text, start) == PLUS
    start += are_given
    if not (IS_DIGIT[byte_at(text, start)] and byte_at(text, start + 1) == PLUS and IS_DIGIT[byte_at(text, start + 2)]):
        return i
    if not rules_of(position).checks_to_win:
        position.variant = _THREE_CHECK
    for color in range(2):
        checks = digit_at(text, start + 2 * color)
        position.checks_given[color] = checks if are_given else rules_of(position).checks_to_win - checks
    return start + 3


@inline
def _read_counters(text: Array, i: int, position: Position) -> int:
    """Read the half-move clock and the move number, as far as they are there."""
    clock, after_clock = read_integer(text, pass_blanks(text, i))
    if clock == NO_NUMBER:
        return i
    position.halfmove_clock = min(max(clock, 0), MAX_COUNTER)
    number, after_number = read_integer(text, pass_blanks(text, after_clock))
    if number == NO_NUMBER:
        return after_clock
    position.fullmove_number = min(max(number, 1), MAX_COUNTER)
    return after_number


@kernel
def read_fen(text: Array, i: int, position: Position, assumed_variant: int) -> int:
    """Read a FEN, with or without its counters. Whether the position is possible is left to the caller."""
    clear_position(position)
    position.variant = CHESS if assumed_variant == _CRAZYHOUSE else assumed_variant
    i = _read_pieces(text, i, position)
    if i != MALFORMED:
        i = _read_pockets(text, i, position)
    if i == MALFORMED or not IS_BLANK[byte_at(text, i)]:
        return MALFORMED
    i = pass_blanks(text, i)
    if (byte_at(text, i) != ord("w") and byte_at(text, i) != ord("b")) or not IS_BLANK[byte_at(text, i + 1)]:
        return MALFORMED
    position.side = WHITE if byte_at(text, i) == ord("w") else BLACK
    i, may_be_chess960 = _read_castling(text, pass_blanks(text, i + 1), position)
    if not IS_BLANK[byte_at(text, i)]:
        return MALFORMED
    i = pass_blanks(text, i)
    if _IS_FILE[byte_at(text, i)] and _IS_RANK[byte_at(text, i + 1)]:
        position.en_passant = byte_at(text, i) - ord("a") + 8 * (digit_at(text, i + 1) - 1)
        i += 1
    elif byte_at(text, i) != DASH:
        return MALFORMED
    if IS_ALPHANUMERIC[byte_at(text, i + 1)]:
        return MALFORMED
    i = _read_checks(text, i + 1, position)
    i = _read_counters(text, i, position)
    i = _read_checks(text, i, position)
    position.promoted &= ~position.pieces[PAWN] if rules_of(position).marks_promoted else 0
    settle_rights(position, may_be_chess960)
    return i
