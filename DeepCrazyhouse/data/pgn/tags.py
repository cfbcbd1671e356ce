"""Tag pairs such as [White "Name"], with or without the escapes and quotes that the standard asks for."""

import functools
import re
from typing import Any

import numpy as np

from crazyengine.jit import Array, inline, kernel
from DeepCrazyhouse.data.pgn.characters import (
    BACKSLASH,
    CLOSE_TAG,
    IN_TAG_NAME,
    IS_ALPHANUMERIC,
    IS_BLANK,
    OPEN_TAG,
    QUOTE,
    at,
    ends_line,
    skip,
    starts_line,
)
from DeepCrazyhouse.text import decode_text

WATCHED = (
    *("Event", "White", "Black", "Result", "Date", "UTCDate"),
    *("WhiteElo", "BlackElo", "Variant", "FEN", "Termination", "TimeControl"),
)
"""The tags whose places the scanner records."""
WATCHED_COUNT = len(WATCHED)
RESULT_SLOT = WATCHED.index("Result")
FEN_SLOT = WATCHED.index("FEN")

_HASHES: Any = np.array([functools.reduce(lambda h, c: h * 31 + (c & 31), name.encode(), 0) for name in WATCHED])


@inline
def is_tag(text: Array, i: int) -> bool:
    if at(text, i) != OPEN_TAG:
        return False
    name = skip(text, i + 1, IS_BLANK)
    after = skip(text, name, IN_TAG_NAME)
    quoted = at(text, skip(text, after, IS_BLANK)) == QUOTE
    return bool(IS_ALPHANUMERIC[at(text, name)]) and (quoted or starts_line(text, i))


@inline
def _name_end(text: Array, i: int) -> int:
    """A name is one word, or two if a quoted value follows them, as in [White Elo "2000"]."""
    end = skip(text, i, IN_TAG_NAME)
    second = skip(text, end, IS_BLANK)
    if not IN_TAG_NAME[at(text, second)]:
        return end
    second_end = skip(text, second, IN_TAG_NAME)
    return second_end if at(text, skip(text, second_end, IS_BLANK)) == QUOTE else end


@kernel
def read_tag(text: Array, i: int) -> tuple[int, int, int]:
    """For the tag at `i`: its place in WATCHED or -1, and the start and end of its value with the quotes."""
    i = skip(text, i + 1, IS_BLANK)
    name_hash, name_end = 0, _name_end(text, i)
    while i < name_end:
        if IN_TAG_NAME[text[i]]:
            name_hash = name_hash * 31 + (at(text, i) & 31)  # the same for either case
        i += 1
    slot = WATCHED_COUNT - 1
    while slot >= 0 and _HASHES[slot] != name_hash:
        slot -= 1
    start, last_bracket = i, -1
    while not ends_line(at(text, i)):
        if text[i] == QUOTE and at(text, skip(text, i + 1, IS_BLANK)) == CLOSE_TAG:
            return slot, start, skip(text, i + 1, IS_BLANK)
        if text[i] == CLOSE_TAG:
            last_bracket = i
        elif text[i] == BACKSLASH and (at(text, i + 1) == QUOTE or at(text, i + 1) == BACKSLASH):
            i += 1
        i += 1
    return slot, start, i if last_bracket < 0 else last_bracket


def tag_value(raw: bytes) -> str:
    value = re.sub(r'^["“”]|["“”]$', "", decode_text(raw).strip())
    return re.sub(r'\\(["\\])', r"\1", value).strip()


def parse_tags(section: bytes) -> dict[str, str]:
    text, tags = np.frombuffer(section, np.uint8), {}
    spelling = {name.lower(): name for name in WATCHED}
    i = section.find(b"[")
    while i >= 0:
        end = i
        if is_tag(text, i):
            _, start, end = read_tag(text, i)
            name = re.sub(rb"[^\w+#=:-]", b"", section[i + 1 : start]).decode()
            tags[spelling.get(name.lower(), name)] = tag_value(section[start:end])
        i = section.find(b"[", end + 1)
    return tags
