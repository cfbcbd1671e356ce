"""Bytes of PGN text. Only ASCII has a meaning, so every encoding that extends ASCII reads alike."""

from typing import Any

import numpy as np

from crazyengine.jit import Array, constant, inline

END = constant(-1)
LF, CR, QUOTE, BACKSLASH, DOT, DASH, HASH = map(constant, b'\n\r"\\.-#')
COMMA, PLUS = map(constant, b",+")
END_OF_MEMBER = constant(0x1C)  # ASCII's file separator. It follows a member of an archive that ends within a line
OPEN_TAG, CLOSE_TAG, OPEN_COMMENT, CLOSE_COMMENT = map(constant, b"[]{}")


def _table(members: bytes) -> Any:
    return np.isin(np.arange(257), list(members))  # index 256 serves END


_DIGITS = b"0123456789"
_LETTERS = bytes([*range(65, 91), *range(97, 123)])
IS_DIGIT = _table(_DIGITS)
IS_LETTER = _table(_LETTERS)
IS_ALPHANUMERIC = _table(_DIGITS + _LETTERS)
IS_SPACE = _table(bytes(range(33)))
IS_BLANK = _table(b" \t\xa0\xc2")  # with the no-break space of Latin-1 and UTF-8
IN_MOVE = _table(b"KQRBNabcdefghx")
IN_WRITTEN_MOVE = _table(b"abcdefgh12345678x:-=/")  # between its piece and its promotion
IN_TAG_NAME = _table(_DIGITS + _LETTERS + b"_+#=:-")


@inline
def at(text: Array, i: int) -> int:
    """The byte at `i`, or END beyond the text."""
    byte: int = text[np.uint64(i)] if i < len(text) else END
    return byte


@inline
def skip(text: Array, i: int, table: Any) -> int:
    while table[at(text, i)]:
        i += 1
    return i


@inline
def ends_line(byte: int) -> bool:
    return byte == LF or byte == CR or byte == END


@inline
def line_end(text: Array, i: int) -> int:
    while not ends_line(at(text, i)):
        i += 1
    return i


@inline
def starts_line(text: Array, i: int) -> bool:
    """Whether only blanks stand before `i` on its line."""
    while i > 0 and IS_BLANK[text[i - 1]]:
        i -= 1
    return i == 0 or ends_line(at(text, i - 1))


@inline
def has(text: Array, i: int, word: bytes) -> bool:
    k = 0
    while k < len(word) and at(text, i + k) == word[k]:
        k += 1
    return k == len(word)


@inline
def find(text: Array, start: int, end: int, word: bytes) -> int:
    """Where `word` first begins between `start` and `end`, or -1."""
    for i in range(start, end):
        if has(text, i, word):
            return i
    return -1
