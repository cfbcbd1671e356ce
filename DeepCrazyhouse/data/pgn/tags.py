"""Tag pairs such as [White "Name"], with or without the escapes and quotes that the standard asks for."""

import re

import numpy as np

from crazyengine.jit import Array, inline, kernel
from DeepCrazyhouse.data.pgn.characters import (
    ALPHANUMERICS,
    BACKSLASH,
    CLOSE_TAG,
    IS_ALPHANUMERIC,
    IS_BLANK,
    OPEN_TAG,
    QUOTE,
    byte_at,
    byte_class,
    ends_line,
    pass_over,
    starts_line,
)
from DeepCrazyhouse.text import decode_text

INDEXED_TAGS = (
    "Event",
    "White",
    "Black",
    "Result",
    "Date",
    "UTCDate",
    "WhiteElo",
    "BlackElo",
    "Variant",
    "FEN",
    "Termination",
    "TimeControl",
)
"""The scanner records where the values of these tags lie, so that filters need not parse the tags again."""
EVENT_TAG = INDEXED_TAGS.index("Event")
RESULT_TAG = INDEXED_TAGS.index("Result")
FEN_TAG = INDEXED_TAGS.index("FEN")
OTHER_TAG = -1

_STANDARD_SPELLINGS = {name.lower(): name for name in INDEXED_TAGS}
_IS_IN_NAME = byte_class(ALPHANUMERICS + b"_+#=:-")
_IS_PLAIN_IN_VALUE = byte_class(bytes(set(range(256)) - set(b'"]\\\r\n')))
_OUTER_QUOTE = re.compile(r'^["“”]|["“”]$')
_ESCAPE = re.compile(r'\\(["\\])')

_HASH_FACTOR = 31
_LETTER_BITS = 0b11111  # These bits of a letter are the same in either case.


def _hash_name(name: str) -> int:
    """Return the hash that `read_tag` computes for a tag's name."""
    name_hash = 0
    for byte in name.encode():
        name_hash = name_hash * _HASH_FACTOR + (byte & _LETTER_BITS)
    return name_hash


_NAME_HASHES = np.array([_hash_name(name) for name in INDEXED_TAGS], np.int64)


@inline
def is_tag(text: Array, i: int) -> bool:
    """Return whether a tag opens at `i`. A tag without quotes counts only at the start of a line."""
    if byte_at(text, i) != OPEN_TAG:
        return False
    name_start = pass_over(text, i + 1, IS_BLANK)
    name_end = pass_over(text, name_start, _IS_IN_NAME)
    is_quoted = byte_at(text, pass_over(text, name_end, IS_BLANK)) == QUOTE
    return bool(IS_ALPHANUMERIC[byte_at(text, name_start)]) and (is_quoted or starts_line(text, i))


@inline
def _name_end(text: Array, i: int) -> int:
    """Return where a name ends. It is one word, or two before a quoted value, as in [White Elo "2000"]."""
    first_end = pass_over(text, i, _IS_IN_NAME)
    second_start = pass_over(text, first_end, IS_BLANK)
    if not _IS_IN_NAME[byte_at(text, second_start)]:
        return first_end
    second_end = pass_over(text, second_start, _IS_IN_NAME)
    is_quoted = byte_at(text, pass_over(text, second_end, IS_BLANK)) == QUOTE
    return second_end if is_quoted else first_end


@inline
def _value_end(text: Array, i: int) -> int:
    """Return where a value ends: at the first bracket after a quote, else the line's last bracket or its end."""
    last_bracket = -1
    while True:
        i = pass_over(text, i, _IS_PLAIN_IN_VALUE)
        byte = byte_at(text, i)
        if ends_line(byte):
            return i if last_bracket < 0 else last_bracket
        if byte == QUOTE:
            after_quote = pass_over(text, i + 1, IS_BLANK)
            if byte_at(text, after_quote) == CLOSE_TAG:
                return after_quote
        elif byte == CLOSE_TAG:
            last_bracket = i
        elif byte_at(text, i + 1) == QUOTE or byte_at(text, i + 1) == BACKSLASH:
            i += 1  # The byte is a backslash, which escapes the next one.
        i += 1


@kernel
def read_tag(text: Array, i: int) -> tuple[int, int, int]:
    """Return the tag's index in INDEXED_TAGS or OTHER_TAG, and the start and end of its value.

    The value starts right after the name, so it includes the quotes and the blanks around them.
    """
    name_start = pass_over(text, i + 1, IS_BLANK)
    name_end = _name_end(text, name_start)
    name_hash = 0
    for offset in range(name_start, name_end):
        byte = byte_at(text, offset)
        if _IS_IN_NAME[byte]:
            name_hash = name_hash * _HASH_FACTOR + (byte & _LETTER_BITS)
    tag = OTHER_TAG
    for index in range(len(_NAME_HASHES)):
        if _NAME_HASHES[index] == name_hash:
            tag = index
    return tag, name_end, _value_end(text, name_end)


def tag_value(raw: bytes) -> str:
    """Decode a value as `read_tag` delimits it, and remove its quotes and escapes."""
    unquoted = _OUTER_QUOTE.sub("", decode_text(raw).strip())
    return _ESCAPE.sub(lambda match: match[1], unquoted).strip()


def parse_tags(section: bytes) -> dict[str, str]:
    """Return all tags of a game's tag section. The names in INDEXED_TAGS get their standard spelling."""
    text = np.frombuffer(section, np.uint8)
    tags = {}
    i = section.find(b"[")
    while i >= 0:
        if is_tag(text, i):
            _, start, end = read_tag(text, i)
            name = re.sub(rb"[^\w+#=:-]", b"", section[i + 1 : start]).decode()
            tags[_STANDARD_SPELLINGS.get(name.lower(), name)] = tag_value(section[start:end])
            i = end
        i = section.find(b"[", i + 1)
    return tags
