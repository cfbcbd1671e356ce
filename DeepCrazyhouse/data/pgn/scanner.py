"""Splitting PGN text into games, and each game's main line into tokens. No board is involved yet."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from crazyengine.jit import Array, constant, inline, kernel
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.characters import (
    CLOSE_TAG,
    DOT,
    IN_MOVE,
    IS_ALPHANUMERIC,
    IS_BLANK,
    IS_DIGIT,
    IS_LETTER,
    IS_SPACE,
    OPEN_COMMENT,
    OPEN_TAG,
    at,
    ends_line,
    has,
    line_end,
    skip,
    starts_line,
)
from DeepCrazyhouse.data.pgn.comments import read_comment
from DeepCrazyhouse.data.pgn.limits import MAX_GAME_BYTES, MAX_NESTING, MAX_PLIES, MAX_TAG_LINE_BYTES
from DeepCrazyhouse.data.pgn.notation import DROP, NOT_A_MOVE, UNREADABLE, dash_end, read_move
from DeepCrazyhouse.data.pgn.tags import WATCHED_COUNT, is_tag, read_tag

NO_MARKER = constant(3)
_START = constant(0)


class ScannedGame(Protocol):
    """One element of an array of SCANNED_GAME. Places are byte offsets."""

    start: int
    tags_end: int
    first_token: int
    plies: int
    marker: int  # the result after the moves
    reason: int
    reason_at: int
    has_drop: int
    has_prose: int
    values: Any  # the start and end of each watched tag's value


SCANNED_GAME = np.dtype(
    [(name, np.int32, (WATCHED_COUNT, 2) if name == "values" else ()) for name in ScannedGame.__annotations__]
)


class Scan(NamedTuple):
    games: Array
    # One entry per main-line move
    tokens: Array
    places: Array
    evals: Array


@inline
def _fault(game: ScannedGame, reason: int, i: int) -> None:
    if game.reason == reasons.KEPT:
        game.reason, game.reason_at = reason, i


@inline
def _starts_line_comment(text: Array, i: int) -> bool:
    return at(text, i) == ord(";") or (at(text, i) == ord("%") and starts_line(text, i))


@kernel
def _scan_tags(text: Array, i: int, game: ScannedGame) -> int:
    while True:
        if IS_SPACE[at(text, i)] or IS_BLANK[at(text, i)]:
            i += 1
        elif _starts_line_comment(text, i):
            i = line_end(text, i)
        elif at(text, i) == OPEN_COMMENT and game.tags_end > game.start:
            end, closed, _ = read_comment(text, i)
            if not closed:
                return i  # where the scan of the moves reports it
            i = end
        elif not is_tag(text, i):
            return i
        else:
            slot, start, end = read_tag(text, i)
            if slot == 0 and game.values[0, 1]:  # a second Event tag: the first had no moves
                return i
            if slot >= 0:
                game.values[slot, 0], game.values[slot, 1] = start, end
            if end - i > MAX_TAG_LINE_BYTES:
                _fault(game, reasons.LINE_TOO_LONG, i)
            i = game.tags_end = min(end + 1, len(text))


@inline
def _half_end(text: Array, i: int) -> int:
    if has(text, i, b"1/2") or has(text, i, b"0.5"):
        return i + 3
    return i + 2 if has(text, i, b"\xc2\xbd") else i + (at(text, i) == 0xBD)


@kernel
def _read_marker(text: Array, i: int) -> tuple[int, int]:
    if at(text, i) == ord("*"):
        return NO_RESULT, i + 1
    half = _half_end(text, i)
    if half > i:
        return 0, _half_end(text, dash_end(text, half))
    second = dash_end(text, i + 1)
    if second > i + 1 and at(text, i) + at(text, second) == ord("0") + ord("1") and IS_DIGIT[at(text, second)]:
        return at(text, i) - at(text, second), second + 1
    return NO_MARKER, i


@kernel
def _read_word(text: Array, i: int) -> tuple[int, int]:
    """Pass over a word. What looks like one is UNREADABLE, since skipping it would change the game."""
    if text[i] == OPEN_TAG:
        while not ends_line(at(text, i)) and text[i] != CLOSE_TAG:
            i += 1
        return NOT_A_MOVE, i
    if text[i] >= 0xC3 and text[i] != 0xE2:  # a piece letter of another alphabet, in one byte or two
        after = i + 1 + (at(text, i + 1) >= 0x80)
        if IS_LETTER[at(text, after)] and IS_DIGIT[at(text, skip(text, after, IS_LETTER))]:
            return UNREADABLE, skip(text, after, IS_ALPHANUMERIC)
    if not IS_LETTER[text[i]]:
        return NOT_A_MOVE, skip(text, i + 1, IS_DIGIT) if IS_DIGIT[text[i]] or text[i] == ord("$") else i + 1
    letters_end = skip(text, i, IS_LETTER)
    end = skip(text, letters_end + (at(text, letters_end) == ord("@")), IS_ALPHANUMERIC)
    shortened = end > i + 1 and skip(text, i, IN_MOVE) == end  # such as "ed" or "Qxd"
    return (UNREADABLE if end > letters_end or shortened else NOT_A_MOVE), end


@kernel
def _scan_moves(text: Array, i: int, game: ScannedGame, scan: Scan) -> int:
    depth, n = 0, game.first_token + 0
    while i < len(text) and game.marker == NO_MARKER:
        byte = at(text, i)
        if byte <= ord(" ") or byte == DOT or byte == ord("+"):
            i += 1
        elif IS_DIGIT[byte] and byte != ord("0") and depth == 0 and at(text, skip(text, i, IS_DIGIT)) == DOT:
            if has(text, i, b"1.") and n > game.first_token + 1 and starts_line(text, i):
                break  # the next game has no tags
            i = skip(text, i, IS_DIGIT) + 1
        elif byte == OPEN_COMMENT:
            end, closed, score = read_comment(text, i)
            if not closed:
                _fault(game, reasons.UNCLOSED, i)
            elif score != NO_EVAL and depth == 0 and n > game.first_token:
                scan.evals[n - 1] = score
            i = end
        elif byte == ord("(") or byte == ord(")"):
            depth = depth + 1 if byte == ord("(") else max(depth - 1, 0)
            if depth > MAX_NESTING:
                _fault(game, reasons.TOO_DEEP, i)
            i += 1
        elif _starts_line_comment(text, i):
            i = line_end(text, i)
        elif is_tag(text, i):
            break
        elif depth:
            i += 1
        else:
            token, end = read_move(text, i)
            if token == NOT_A_MOVE:
                game.marker, end = _read_marker(text, i)
                if game.marker == NO_MARKER:
                    token, end = _read_word(text, i)
                    game.has_prose |= IS_LETTER[byte] and end > i + 2
            if token != NOT_A_MOVE:
                scan.tokens[n], scan.places[n], scan.evals[n] = token, i, NO_EVAL
                game.has_drop |= token >= DROP
                n += 1
            i = end
    game.plies = n - game.first_token
    if depth:
        _fault(game, reasons.UNCLOSED, game.start + 0)
    return i


@kernel
def _scan(text: Array, at_end: bool, scan: Scan) -> int:
    i, count, tokens = skip(text, _START, IS_SPACE), 0, 0
    while i < len(text) and count < len(scan.games):
        game = scan.games[count]
        game.start = game.tags_end = i
        game.first_token, game.marker, game.reason, game.has_drop, game.has_prose = tokens, NO_MARKER, 0, 0, 0
        i = _scan_moves(text, _scan_tags(text, i, game), game, scan)
        if i - game.start > MAX_GAME_BYTES or game.plies > MAX_PLIES:
            game.reason, game.reason_at = reasons.TOO_LARGE, game.start
        elif at_end and i == len(text) and game.marker == NO_MARKER and not ends_line(at(text, i - 1)):
            game.reason, game.reason_at = reasons.TRUNCATED, i - 1
        # Text without tags is a game only if it looks like one: a title may mention a move.
        if game.tags_end > game.start or (game.plies and (game.marker != NO_MARKER or not game.has_prose)):
            count, tokens = count + 1, tokens + game.plies
        i = skip(text, i, IS_SPACE)
    return count


def scan_text(text: Array, at_end: bool, most_games: int | None = None) -> Scan:
    """Scan read-only bytes that start between two games. `at_end` says that the input ends with them."""
    room = most_games or len(text) // 256 + 64
    per_move = [np.empty(len(text) // 2 + 1, kind) for kind in (np.int32, np.int32, np.int16)]
    while True:
        scan = Scan(np.zeros(room, SCANNED_GAME), *per_move)
        count = _scan(text, at_end, scan)
        if count < room or most_games:
            return scan._replace(games=scan.games[:count])
        room *= 4
