"""Stockfish's plain text: for each position the lines `fen`, `move`, `score`, `ply` and `result`, and then `e`."""

import re

import numpy as np

from crazyengine.jit import Array, as_int64, inline, kernel
from crazyengine.rules.position import Position
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.characters import IS_SPACE, byte_at, ends_line, line_end, pass_over
from DeepCrazyhouse.data.positions.entries import (
    MAX_SCORE,
    READ,
    Entries,
    ScoredEntry,
    add_entry,
    begin_entry,
    for_white,
)
from DeepCrazyhouse.data.positions.fen import MALFORMED, read_fen
from DeepCrazyhouse.data.positions.words import NO_NUMBER, is_word, pass_blanks, read_integer, read_token

_END_OF_ENTRY = re.compile(rb"[\r\n][ \t]*e[ \t]*(?:\r\n|\r|\n)")
_MAX_ENTRY_BYTES = 4096
_PLY = re.compile(rb"ply[ \t]+(\d{1,9})")


@inline
def _read_field(text: Array, i: int, entry: ScoredEntry, position: Position) -> bool:
    """Read a line of an entry. Return False if its value makes no sense. An unknown line is passed over."""
    is_score = is_word(text, i, b"score")
    if is_word(text, i, b"move"):
        entry.token = read_token(text, pass_blanks(text, i + len(b"move")))
    elif is_score or is_word(text, i, b"result"):
        number, end = read_integer(text, pass_blanks(text, i + (len(b"score") if is_score else len(b"result"))))
        if number == NO_NUMBER or not ends_line(byte_at(text, pass_blanks(text, end))):
            return False
        if is_score:
            entry.score = for_white(position, min(max(number, -MAX_SCORE), MAX_SCORE))
        elif abs(number) <= 1:
            entry.result = for_white(position, number)
        else:
            return False
    return True


@kernel
def _read_entries(text: Array, entries: Entries) -> None:
    position = entries.boards[READ]
    i = pass_over(text, as_int64(0), IS_SPACE)
    while i < len(text):
        if not is_word(text, i, b"fen"):
            i = pass_over(text, line_end(text, i), IS_SPACE)
            continue
        entry = entries.rows[entries.tally[0].entries]
        begin_entry(entry, i)
        if read_fen(text, pass_blanks(text, i + len(b"fen")), position, entries.assumed_variant) == MALFORMED:
            entry.reason = reasons.BAD_FEN
        is_sound = True
        while True:
            i = pass_over(text, line_end(text, i), IS_SPACE)
            if i >= len(text) or is_word(text, i, b"e") or is_word(text, i, b"fen"):
                break
            is_sound &= _read_field(text, i, entry, position)
        if not is_sound or not is_word(text, i, b"e"):
            entry.reason = reasons.UNREADABLE
        add_entry(entries)


def read_plain(text: bytes, entries: Entries) -> None:
    _read_entries(np.frombuffer(text, np.uint8), entries)


def end_of_a_game(text: bytes) -> int | None:
    """Return the first offset between two entries at which the ply does not rise, or else the first between any."""
    ends = _END_OF_ENTRY.finditer(text)
    first_end = next(ends, None)
    if not first_end:
        return None
    start = first_end.end()
    last_ply = -1
    for end in ends:
        ply = _PLY.search(text, start, end.end())
        if not ply or int(ply[1]) <= last_ply:
            return start
        last_ply = int(ply[1])
        start = end.end()
    return first_end.end()


def start_of_unfinished_entry(text: bytes) -> int | None:
    """Return where the entry begins that the text ends within, if there is one."""
    tail_start = max(len(text) - _MAX_ENTRY_BYTES, 0)
    ends = [end.end() for end in _END_OF_ENTRY.finditer(text[tail_start:] + b"\n")]
    start = tail_start + max(ends, default=0)
    rest = text[start:].strip()[:3].lower()
    return start if rest and b"fen".startswith(rest) else None
