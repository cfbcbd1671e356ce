"""Text with one position a line: bullet's `FEN | SCORE | RESULT`, which speaks for White, or EPD."""

import re

import numpy as np

from crazyengine.jit import Array, as_int64, inline, kernel
from crazyengine.rules.position import MAX_COUNTER, Position
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.characters import (
    HASH,
    IS_ALPHANUMERIC,
    IS_BLANK,
    IS_SPACE,
    QUOTE,
    byte_at,
    byte_class,
    ends_line,
    line_end,
    pass_over,
)
from DeepCrazyhouse.data.positions.entries import (
    DO_NOT_LEARN,
    MAX_SCORE,
    NO_TOKEN,
    READ,
    Entries,
    ScoredEntry,
    add_entry,
    begin_entry,
    for_white,
)
from DeepCrazyhouse.data.positions.fen import MALFORMED, read_fen
from DeepCrazyhouse.data.positions.words import (
    BAD_RESULT,
    NO_NUMBER,
    is_word,
    pass_blanks,
    read_game_result,
    read_integer,
    read_token,
)

_BAR = ord("|")
_SEMICOLON = ord(";")
_IS_BEFORE_OPCODE = IS_BLANK | byte_class(b";-")  # Some suites have a dash too many after the position.
_IS_BEFORE_OPERAND = IS_BLANK | byte_class(b'"')
_EPD_MATE = 32_767  # `ce` is this less the plies to a mate, if it is over 32,000.
_MAX_MATE_PLIES = MATE - MAX_CENTIPAWNS - 1
_LINE_END = re.compile(rb"\r\n|\r|\n")


@inline
def _score_of_mate(plies: int) -> int:
    """Return a score in Stockfish's way, for a mate in so many plies. A negative number means being mated."""
    score = MATE - min(abs(plies), _MAX_MATE_PLIES)
    return score if plies > 0 else -score


@inline
def _read_columns(text: Array, i: int, entry: ScoredEntry) -> bool:
    """Read bullet's score and result, from the first bar on. Return False if either makes no sense."""
    score, i = read_integer(text, pass_blanks(text, i + 1))
    i = pass_blanks(text, i)
    if score == NO_NUMBER or byte_at(text, i) != _BAR:
        return False
    result, i = read_game_result(text, pass_blanks(text, i + 1))
    after = byte_at(text, pass_blanks(text, i))
    if result == BAD_RESULT or not (ends_line(after) or after == _BAR):
        return False
    entry.score = min(max(score, -MAX_SCORE), MAX_SCORE)
    entry.result = result
    return True


@inline
def _end_of_operation(text: Array, i: int) -> int:
    is_quoted = False
    while not ends_line(byte_at(text, i)) and (is_quoted or byte_at(text, i) != _SEMICOLON):
        is_quoted ^= byte_at(text, i) == QUOTE
        i += 1
    return i


@inline
def _score_of_ce(number: int) -> int:
    if abs(number) <= MATE or abs(number) == DO_NOT_LEARN:
        return number
    plies = max(_EPD_MATE - abs(number), 1)
    return _score_of_mate(plies if number > 0 else -plies)


@inline
def _read_operations(text: Array, i: int, entry: ScoredEntry, position: Position) -> bool:
    """Read EPD's operations. Return False if a number that matters makes no sense."""
    has_mate = False
    i = pass_over(text, i, _IS_BEFORE_OPCODE)
    while not ends_line(byte_at(text, i)):
        operand = pass_over(text, pass_over(text, i, IS_ALPHANUMERIC), _IS_BEFORE_OPERAND)
        number, _ = read_integer(text, operand)
        is_mate = is_word(text, i, b"dm")
        is_other_move = is_word(text, i, b"sm") or is_word(text, i, b"pv")
        if is_word(text, i, b"bm") or (is_other_move and entry.token == NO_TOKEN):
            entry.token = read_token(text, operand)
        elif is_word(text, i, b"c9"):
            result, _ = read_game_result(text, operand)
            if result != BAD_RESULT:  # By the standard it is a comment like any other.
                entry.result = result
        elif is_mate or is_word(text, i, b"ce"):
            if number == NO_NUMBER:
                return False
            if is_mate:
                entry.score = for_white(position, _score_of_mate(2 * number - (number > 0)))
            elif not has_mate:
                entry.score = for_white(position, _score_of_ce(number))
            has_mate |= is_mate
        elif is_word(text, i, b"hmvc") and number != NO_NUMBER:
            position.halfmove_clock = min(max(number, 0), MAX_COUNTER)
        elif is_word(text, i, b"fmvn") and number != NO_NUMBER:
            position.fullmove_number = min(max(number, 1), MAX_COUNTER)
        i = pass_over(text, _end_of_operation(text, i), _IS_BEFORE_OPCODE)
    return True


@kernel
def _read_entries(text: Array, entries: Entries) -> None:
    position = entries.boards[READ]
    i = pass_over(text, as_int64(0), IS_SPACE)
    while i < len(text):
        if byte_at(text, i) != HASH:
            entry = entries.rows[entries.tally[0].entries]
            begin_entry(entry, i)
            after_fen = read_fen(text, i, position, entries.assumed_variant)
            if after_fen == MALFORMED:
                entry.reason = reasons.UNREADABLE
            else:
                i = pass_blanks(text, after_fen)
                is_bullet = byte_at(text, i) == _BAR
                is_sound = _read_columns(text, i, entry) if is_bullet else _read_operations(text, i, entry, position)
                entry.reason = reasons.KEPT if is_sound else reasons.UNREADABLE
            add_entry(entries)
        i = pass_over(text, line_end(text, i), IS_SPACE)


def read_lines(text: bytes, entries: Entries) -> None:
    _read_entries(np.frombuffer(text, np.uint8), entries)


def end_of_a_line(text: bytes) -> int | None:
    found = _LINE_END.search(text)
    return found.end() if found else None


def start_of_last_line(text: bytes) -> int:
    return max(text.rfind(b"\n"), text.rfind(b"\r")) + 1


def start_of_unfinished_line(text: bytes) -> int | None:
    """Return where the last line begins, if it has no line end and seems to lack more than that."""
    start = start_of_last_line(text)
    line = text[start:].strip()
    if not line or line.startswith(b"#"):
        return None
    line_before = text[start_of_last_line(text[:start].rstrip()) : start].strip()
    if b"|" in line + line_before:
        result = b"".join(line.split(b"|")[2:]).strip()
        result_before = line_before.rpartition(b"|")[2].strip()
        # A 0 may be all that is left of 0.5, but only where results are written with a fraction.
        is_unfinished = result in (b"", b"0.", b"1.") or (result == b"0" and b"." in result_before)
    else:
        is_unfinished = line_before.endswith(b";") and not line.endswith(b";")
        is_unfinished &= not line.endswith(b'"') or line.count(b'"') % 2 == 1
    return start if is_unfinished else None
