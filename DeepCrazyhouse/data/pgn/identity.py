"""Hashing who played a game and when. With the moves, that tells a second copy from another game."""

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.bitboards import mix_bits
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn.characters import IS_ALPHANUMERIC, byte_at, starts_with
from DeepCrazyhouse.data.pgn.tags import INDEXED_TAGS, is_tag, read_tag
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.text import decode_text, fold

_WHITE_TAG = INDEXED_TAGS.index("White")
_BLACK_TAG = INDEXED_TAGS.index("Black")
_DATE_TAG = INDEXED_TAGS.index("Date")
_UTC_DATE_TAG = INDEXED_TAGS.index("UTCDate")
_FIRST_BYTE_BEYOND_ASCII = 128
_LOWER_CASE_BIT = 32
_HASH_FACTOR = 257


@inline
def _hash_value(text: Array, start: int, end: int) -> int:
    """Hash letters and digits in either case. Without the other signs, "?" is no name and 2024-03-09 is 2024.03.09."""
    value_hash = 0
    for i in range(start, end):
        byte = byte_at(text, i)
        if IS_ALPHANUMERIC[byte]:
            value_hash = value_hash * _HASH_FACTOR + (byte | _LOWER_CASE_BIT)
        elif byte >= _FIRST_BYTE_BEYOND_ASCII:
            value_hash = value_hash * _HASH_FACTOR + byte
    return value_hash


@kernel
def _hash_section(text: Array) -> int:
    white = 0
    black = 0
    date = 0
    utc_date = 0
    i = 0
    while i < len(text) and not (white and black and date):  # Most tags come after these three.
        if not is_tag(text, i):
            i += 1
            continue
        tag, start, end = read_tag(text, i)
        if tag == _WHITE_TAG or starts_with(text, i, b"[Red "):
            white = _hash_value(text, start, end)
        elif tag == _BLACK_TAG:
            black = _hash_value(text, start, end)
        elif tag == _DATE_TAG:
            date = _hash_value(text, start, end)
        elif tag == _UTC_DATE_TAG:
            utc_date = _hash_value(text, start, end)
        i = end
    return mix_bits(mix_bits(mix_bits(white) + black) + (date if date else utc_date))


@kernel
def _hash_sections(text: Array, lengths: Array, hashes: Array) -> None:
    start = 0
    for row in range(len(lengths)):
        hashes[row] = _hash_section(text[start : start + lengths[row]])
        start += lengths[row]


def _hashes_of(text: Array, lengths: Array) -> Array:
    hashes = np.zeros(len(lengths), np.int64)
    _hash_sections(np.require(text, requirements="W"), lengths.astype(np.int64), hashes)
    return hashes


def hash_players_and_date(games: Games) -> Array:
    """Return a hash of each game's players and date, whatever their encoding, case and punctuation."""
    hashes = _hashes_of(games.tags, games.tag_lengths)
    # Beyond ASCII a name has several spellings in bytes, so those games are hashed again in one spelling.
    starts = starts_of(games.tag_lengths)
    offsets = np.flatnonzero(games.tags >= _FIRST_BYTE_BEYOND_ASCII)
    rows = np.unique(np.searchsorted(starts, offsets, side="right") - 1)
    spans = zip(starts[rows].tolist(), games.tag_lengths[rows].tolist(), strict=True)
    sections = [decode_text(games.tags[start : start + length].tobytes()) for start, length in spans]
    folded = [fold(section).replace("[red ", "[white ").encode() for section in sections]
    lengths = np.array([len(section) for section in folded], np.int64)
    hashes[rows] = _hashes_of(np.frombuffer(b"".join(folded), np.uint8), lengths)
    return hashes
