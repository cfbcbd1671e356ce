"""Reading a written move as a token. Each reader here returns what it found and the offset after that."""

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.moves import NORMAL
from crazyengine.rules.position import KING, PAWN
from DeepCrazyhouse.data.pgn.characters import (
    CLOSE_TAG,
    DASH,
    END_OF_TEXT,
    IS_ALPHANUMERIC,
    IS_DIGIT,
    IS_LETTER,
    OPEN_TAG,
    PLUS,
    byte_at,
    byte_class,
    ends_line,
    pass_dash,
    pass_over,
    starts_with,
)
from DeepCrazyhouse.data.pgn.tokens import (
    CASTLE_LONG,
    CASTLE_SHORT,
    DROP_FLAG,
    NOT_A_MOVE,
    NOT_WRITTEN,
    NULL_MOVE,
    UNREADABLE,
    make_token,
)


def _index_table(*alphabets: bytes) -> Array:
    """Return a table that gives each byte's index in its alphabet, and NOT_WRITTEN for all other bytes."""
    table = np.full(END_OF_TEXT + 1, NOT_WRITTEN, np.int8)
    for alphabet in alphabets:
        table[list(alphabet)] = range(len(alphabet))
    return table


_FILES = _index_table(b"abcdefgh")
_RANKS = _index_table(b"12345678")
_PIECES = _index_table(b"PNBRQK")
_PIECES_IN_EITHER_CASE = _index_table(b"PNBRQK", b"pnbrqk")
_IS_LETTER_OF_SAN = byte_class(b"KQRBNabcdefghx")

# In UTF-8 the twelve chess symbols differ only in their third byte. They run K Q R B N P for White and then for Black.
_FIRST_FIGURINE = 0x94
_LAST_FIGURINE = 0x9F
# These are first bytes in UTF-8.
_FIRST_FOREIGN_LETTER = 0xC3
_PUNCTUATION_AND_SYMBOLS = 0xE2


@inline
def _look_up(text: Array, i: int, table: Array) -> int:
    return int(table[byte_at(text, i)])


@inline
def _read_index(text: Array, i: int, table: Array) -> tuple[int, int]:
    """Read a file, a rank or a piece letter, or else NOT_WRITTEN."""
    index = _look_up(text, i, table)
    return index, i + (index != NOT_WRITTEN)


@inline
def _read_piece(text: Array, i: int, letters: Array) -> tuple[int, int]:
    """Read a figurine or one of `letters`, or else NOT_WRITTEN."""
    if starts_with(text, i, b"\xe2\x99") and _FIRST_FIGURINE <= byte_at(text, i + 2) <= _LAST_FIGURINE:
        return KING - (byte_at(text, i + 2) - _FIRST_FIGURINE) % 6, i + 3
    return _read_index(text, i, letters)


@inline
def _read_promotion(text: Array, i: int) -> tuple[int, int]:
    """Read "=Q", "/Q", "(Q)" or "Q", or else NORMAL."""
    first = byte_at(text, i)
    has_prefix = first == ord("=") or first == ord("/") or (first == ord("(") and byte_at(text, i + 2) == ord(")"))
    piece, end = _read_piece(text, i + has_prefix, _PIECES_IN_EITHER_CASE)
    if piece == NOT_WRITTEN or piece == PAWN:
        return NORMAL, i
    if first == ord("("):
        end += 1
    return piece, end


@kernel
def _read_castling_or_null_move(text: Array, i: int) -> tuple[int, int]:
    if starts_with(text, i, b"--") or starts_with(text, i, b"Z0"):
        if byte_at(text, i + 2) == DASH or byte_at(text, i + 2) == PLUS:
            return NOT_A_MOVE, i + 2  # "---" and "--+" are forfeits.
        return NULL_MOVE, i + 2
    if starts_with(text, i, b"0000") or starts_with(text, i, b"@@@@"):
        return NULL_MOVE, i + 4
    letter = byte_at(text, i)
    end = i + 1
    letter_count = 1
    if letter == ord("O") or letter == ord("0") or letter == ord("o"):
        while letter_count <= 3 and byte_at(text, pass_dash(text, end)) == letter:
            end = pass_dash(text, end) + 1
            letter_count += 1
    if IS_ALPHANUMERIC[byte_at(text, end)] or not 2 <= letter_count <= 3:
        return NOT_A_MOVE, i
    return (CASTLE_SHORT if letter_count == 2 else CASTLE_LONG), end


@inline
def _may_follow_move(text: Array, i: int) -> bool:
    """Return whether a move may end here. Of letters, only those for en passant or a novelty may follow it."""
    if not IS_ALPHANUMERIC[byte_at(text, i)]:
        return True
    return starts_with(text, i, b"ep") or starts_with(text, i, b"e.p") or byte_at(text, i) == ord("N")


@inline
def _promotes_early(text: Array, start: int, i: int) -> bool:
    """Return whether a promotion follows off the back ranks, as in "e7=Q" or "e6e7q". A bare "N" marks a novelty."""
    is_in_uci_notation = i == start + 4 and byte_at(text, i) >= ord("a") and not IS_ALPHANUMERIC[byte_at(text, i + 1)]
    return is_in_uci_notation or (byte_at(text, i) == ord("=") and not IS_ALPHANUMERIC[byte_at(text, i + 2)])


@inline
def read_move(text: Array, start: int) -> tuple[int, int]:
    """Read a move in SAN, long algebraic or UCI notation, or else NOT_A_MOVE."""
    # Only in a drop can a lower-case "b" not be mistaken for a file.
    letters = _PIECES_IN_EITHER_CASE if byte_at(text, start + 1) == ord("@") else _PIECES
    piece, i = _read_piece(text, start, letters)
    is_drop = byte_at(text, i) == ord("@")
    if is_drop:
        i += 1

    # The first file and rank are the origin if a whole square follows them. Otherwise they are the target.
    file, i = _read_index(text, i, _FILES)
    rank, i = _read_index(text, i, _RANKS)
    has_separator = byte_at(text, i) == ord("x") or byte_at(text, i) == DASH or byte_at(text, i) == ord(":")
    second = i + has_separator
    second_file = _look_up(text, second, _FILES)
    if second_file != NOT_WRITTEN and _look_up(text, second + 1, _RANKS) != NOT_WRITTEN and not is_drop:
        target = second_file + 8 * _look_up(text, second + 1, _RANKS)
        i = second + 2
    elif file != NOT_WRITTEN and rank != NOT_WRITTEN:
        target = file + 8 * rank
        file = NOT_WRITTEN
        rank = NOT_WRITTEN
    else:
        return _read_castling_or_null_move(text, start)

    promotion = NORMAL
    is_on_back_rank = target < 8 or target >= 56
    if is_on_back_rank or _promotes_early(text, start, i):
        promotion, i = _read_promotion(text, i)
    if not _may_follow_move(text, i):
        return NOT_A_MOVE, start
    token = make_token(target, file, rank, piece, promotion)
    if is_drop:
        token |= DROP_FLAG
    return token, i


@kernel
def read_other_word(text: Array, i: int) -> tuple[int, int]:
    """Read text that is neither a move nor a result as NOT_A_MOVE.

    A word that looks like a move is UNREADABLE, since leaving it out would change the game.
    """
    first = byte_at(text, i)
    if first == OPEN_TAG:  # A command such as [%clk 0:01:00] may stand outside a comment.
        while not ends_line(byte_at(text, i)) and byte_at(text, i) != CLOSE_TAG:
            i += 1
        return NOT_A_MOVE, i
    if first >= _FIRST_FOREIGN_LETTER and first != _PUNCTUATION_AND_SYMBOLS:
        # This may be a piece letter of another alphabet, in one byte or in two.
        after_letter = i + 2 if byte_at(text, i + 1) >= 0x80 else i + 1
        after_files = pass_over(text, after_letter, IS_LETTER)
        if after_files > after_letter and IS_DIGIT[byte_at(text, after_files)]:
            return UNREADABLE, pass_over(text, after_letter, IS_ALPHANUMERIC)
    if IS_DIGIT[first] or first == ord("$"):
        return NOT_A_MOVE, pass_over(text, i + 1, IS_DIGIT)
    if not IS_LETTER[first]:
        return NOT_A_MOVE, i + 1

    letters_end = pass_over(text, i, IS_LETTER)
    separator = byte_at(text, letters_end)
    # In "S:f3" a colon marks a capture. If the word ended there, the rest would pass for a pawn's move.
    is_capture = separator == ord(":") and letters_end <= i + 2 and _IS_LETTER_OF_SAN[byte_at(text, letters_end + 1)]
    rest = letters_end + 1 if is_capture or separator == ord("@") else letters_end
    end = pass_over(text, rest, IS_ALPHANUMERIC)
    is_shortened_move = end > i + 1 and pass_over(text, i, _IS_LETTER_OF_SAN) == end  # such as "ed" or "Qxd"
    if end > letters_end or is_shortened_move:
        return UNREADABLE, end
    return NOT_A_MOVE, end
