"""Looking at PGN text, which kernels see as an array of bytes. Throughout, `i` is an offset into that text.

Only ASCII has a meaning, so every encoding that extends ASCII reads alike.
"""

import string

import numpy as np

from crazyengine.jit import Array, inline

END_OF_TEXT = 256
"""The value of `byte_at` beyond the text. Every table of bytes has an entry for it."""
END_OF_MEMBER = 0x1C
"""ASCII's file separator. It is put after a member of an archive that ends within a line."""

LF = ord("\n")
CR = ord("\r")
QUOTE = ord('"')
BACKSLASH = ord("\\")
DOT = ord(".")
COMMA = ord(",")
DASH = ord("-")
PLUS = ord("+")
HASH = ord("#")
OPEN_TAG = ord("[")
CLOSE_TAG = ord("]")
OPEN_COMMENT = ord("{")
CLOSE_COMMENT = ord("}")


def byte_class(members: bytes) -> Array:
    """Return a table that says for each byte whether it is among `members`."""
    return np.isin(np.arange(END_OF_TEXT + 1), list(members))


ALPHANUMERICS = (string.digits + string.ascii_letters).encode()
IS_DIGIT = byte_class(string.digits.encode())
IS_LETTER = byte_class(string.ascii_letters.encode())
IS_ALPHANUMERIC = byte_class(ALPHANUMERICS)
IS_SPACE = byte_class(bytes(range(ord(" ") + 1)))  # Line ends and other control characters count as spaces.
IS_BLANK = byte_class(b" \t\xa0\xc2")  # These are the spaces within a line, with the no-break one of Latin-1 and UTF-8.


@inline
def byte_at(text: Array, i: int) -> int:
    # An unsigned index spares Numba's test for a negative one.
    return int(text[np.uint64(i)]) if i < len(text) else END_OF_TEXT


@inline
def digit_at(text: Array, i: int) -> int:
    return byte_at(text, i) - ord("0")


@inline
def pass_over(text: Array, i: int, members: Array) -> int:
    """Return the first offset from `i` on whose byte is not in the class `members`."""
    while members[byte_at(text, i)]:
        i += 1
    return i


@inline
def ends_line(byte: int) -> bool:
    return byte == LF or byte == CR or byte == END_OF_TEXT


@inline
def line_end(text: Array, i: int) -> int:
    while not ends_line(byte_at(text, i)):
        i += 1
    return i


@inline
def starts_line(text: Array, i: int) -> bool:
    """Return whether only blanks stand before `i` on its line."""
    while i > 0 and IS_BLANK[text[i - 1]]:
        i -= 1
    return i == 0 or ends_line(byte_at(text, i - 1))


@inline
def starts_with(text: Array, i: int, word: bytes) -> bool:
    matched = 0
    while matched < len(word) and byte_at(text, i + matched) == word[matched]:
        matched += 1
    return matched == len(word)


@inline
def find(text: Array, start: int, end: int, word: bytes) -> int:
    """Return the first offset between `start` and `end` where `word` begins, or -1."""
    for i in range(start, end):
        if starts_with(text, i, word):
            return i
    return -1


@inline
def pass_dash(text: Array, i: int) -> int:
    """Return the offset after the hyphen at `i`, or after the dash that a word processor made of it, or else `i`."""
    if byte_at(text, i) == DASH or byte_at(text, i) == 0x96:  # the en dash of Windows-1252
        return i + 1
    if starts_with(text, i, b"\xe2\x80") and 0x90 <= byte_at(text, i + 2) <= 0x94:  # U+2010 to U+2014 in UTF-8
        return i + 3
    return i
