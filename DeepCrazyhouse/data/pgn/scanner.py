"""Splitting PGN text into games, and each game's main line into tokens. No board is involved yet."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from crazyengine.jit import Array, constant, inline, kernel
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.characters import (
    CLOSE_TAG,
    DASH,
    DOT,
    END_OF_MEMBER,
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
    find,
    has,
    line_end,
    skip,
    starts_line,
)
from DeepCrazyhouse.data.pgn.comments import read_comment
from DeepCrazyhouse.data.pgn.engine_scores import FOR_EITHER, FOR_MOVER, read_engine_score, read_profile
from DeepCrazyhouse.data.pgn.limits import MAX_GAME_BYTES, MAX_NESTING, MAX_PLIES, MAX_TAG_LINE_BYTES
from DeepCrazyhouse.data.pgn.markers import NO_MARKER, read_marker, repeats_value
from DeepCrazyhouse.data.pgn.notation import CASTLE_SHORT, DROP, NOT_A_MOVE, PASS, PIECE_SHIFT, UNREADABLE, read_move
from DeepCrazyhouse.data.pgn.tags import FEN_SLOT, RESULT_SLOT, WATCHED_COUNT, is_tag, read_tag

_START = constant(0)
_NOT_SOUGHT = constant(-2)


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
    has_eval: int  # a move has an [%eval] in pawns
    pieces: int  # a bit for each piece that a move names by its letter
    tag_agrees: int  # the Result tag is known to say the same as the marker
    cut_at: int  # where its file ends, if that is within a line and before a marker; else 0
    sides_in_doubt: int  # a comment has a score that may be White's or the mover's
    profile_at: int  # where its [%evp] is, or -1
    # Known once it has been played
    legal_plies: int
    on_board: int  # the result that the last position shows, or NO_RESULT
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
    # In "S:f3" a colon marks a capture. Were the word to end there, the rest would pass for a pawn's move.
    captures = at(text, letters_end) == ord(":") and IN_MOVE[at(text, letters_end + 1)] and letters_end <= i + 2
    end = skip(text, letters_end + (captures or at(text, letters_end) == ord("@")), IS_ALPHANUMERIC)
    shortened = end > i + 1 and skip(text, i, IN_MOVE) == end  # such as "ed" or "Qxd"
    return (UNREADABLE if end > letters_end or shortened else NOT_A_MOVE), end


@inline
def _black_starts(text: Array, game: ScannedGame) -> bool:
    for i in range(game.values[FEN_SLOT, 0] + 1, game.values[FEN_SLOT, 1]):
        if IS_BLANK[text[i - 1]] and (text[i] == ord("w") or text[i] == ord("b")) and IS_BLANK[at(text, i + 1)]:
            return bool(text[i] == ord("b"))
    return False


@inline
def _find_profile(text: Array, game: ScannedGame, scan: Scan) -> int:
    """Where [%evp] stands before the first move, or -1."""
    return find(text, game.tags_end, scan.places[game.first_token], b"[%evp")


@kernel
def _forget_scores(scan: Scan, start: int, end: int) -> None:
    for n in range(start, end):
        scan.evals[n] = NO_EVAL


@kernel
def _note_engine_score(text: Array, start: int, end: int, game: ScannedGame, scan: Scan, n: int) -> None:
    """Give the move `n` the score of the comment from `start` to `end`, for White."""
    if has(text, skip(text, start + 1, IS_SPACE), b"[%clk"):
        return  # the commonest comment by far
    if game.profile_at == _NOT_SOUGHT:
        game.profile_at = _find_profile(text, game, scan)
    has_profile = game.profile_at >= 0
    score, whose = read_engine_score(text, start, end, has_profile)
    if score == NO_EVAL:
        return
    game.sides_in_doubt |= whose == FOR_EITHER
    black_moved = (n - game.first_token + _black_starts(text, game)) % 2 == 1
    scan.evals[n] = -score if whose == FOR_MOVER and black_moved else score


@kernel
def _take_forfeit_as_marker(text: Array, game: ScannedGame, scan: Scan) -> None:
    """A last "0-0" or "+--" is no castling or pass if the Result tag says the same."""
    last = game.first_token + game.plies - 1
    place = scan.places[last]
    if (scan.tokens[last] != CASTLE_SHORT and scan.tokens[last] != PASS) or not game.values[RESULT_SLOT, 1]:
        return
    before = place - 1
    while before > 0 and IS_SPACE[text[before]]:
        before -= 1
    if at(text, before) == DOT:
        return  # it has a move number
    if at(text, place - 1) == DASH or at(text, place - 1) == ord("+"):
        place -= 1
    if repeats_value(text, place, skip(text, game.values[RESULT_SLOT, 0], IS_BLANK)):
        game.marker = NO_RESULT
        game.plies -= 1


@inline
def _tag_agrees(text: Array, game: ScannedGame) -> bool:
    """For the usual spelling, [Result "1-0"]. This spares the reader a look at the tag of nearly every game."""
    result, end = read_marker(text, game.values[RESULT_SLOT, 0] + 2)
    return result != NO_MARKER and result == game.marker and end + 1 == game.values[RESULT_SLOT, 1]


@kernel
def _cut_at(text: Array, i: int, at_end: bool) -> int:
    """For a game that reaches to `i` without a marker: where its file ends within a line, or 0."""
    if at_end and i == len(text) and not ends_line(at(text, i - 1)):
        return max(i - 1, 1)
    while i > 1 and IS_SPACE[text[i - 1]]:
        i -= 1
        if text[i] == END_OF_MEMBER:
            return i
    return 0


@kernel
def _scan_moves(text: Array, i: int, game: ScannedGame, scan: Scan) -> int:
    depth = 0
    n = game.first_token
    move_one = n  # the token that "1." belongs to
    while i < len(text) and game.marker == NO_MARKER:
        byte = at(text, i)
        if byte <= ord(" ") or byte == DOT or byte == ord("+"):
            i += 1
        elif IS_DIGIT[byte] and byte != ord("0") and depth == 0 and at(text, skip(text, i, IS_DIGIT)) == DOT:
            if has(text, i, b"1.") and n > move_one + 1 and starts_line(text, i):
                break  # the next game has no tags
            i = skip(text, i, IS_DIGIT) + 1
        elif byte == OPEN_COMMENT:
            end, closed, score = read_comment(text, i)
            if not closed:
                _fault(game, reasons.UNCLOSED, i)
            elif depth == 0 and n > game.first_token:
                if score != NO_EVAL:
                    if not game.has_eval:  # [%eval] outranks the others, and a game keeps one judge's scores
                        _forget_scores(scan, game.first_token, n)
                    scan.evals[n - 1] = score
                    game.has_eval = True
                elif not game.has_eval:
                    _note_engine_score(text, i, end, game, scan, n - 1)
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
                if n == game.first_token and has(text, i, b"0."):
                    move_one = n + 2
                game.marker, end = read_marker(text, i)
                if game.marker == NO_MARKER:
                    token, end = _read_word(text, i)
                    game.has_prose |= IS_LETTER[byte] and end > i + 2
            if token != NOT_A_MOVE:
                slot = np.uint64(n)  # an unsigned index spares the test for a negative one
                scan.tokens[slot] = token
                scan.places[slot] = i
                scan.evals[slot] = NO_EVAL
                n += 1
            i = end
    game.plies = n - game.first_token
    if depth:
        _fault(game, reasons.UNCLOSED, game.start)
    return i


@kernel
def _note_pieces(game: ScannedGame, tokens: Array) -> None:
    """In a loop of its own, which the compiler vectorizes."""
    pieces = largest = 0
    for n in range(game.first_token, game.first_token + game.plies):
        token = tokens[np.uint64(n)]
        pieces |= 1 << (token >> PIECE_SHIFT & 15)
        largest = max(largest, token)
    game.pieces = pieces
    game.has_drop = largest >= DROP


@inline
def _finish_scores(text: Array, game: ScannedGame, scan: Scan) -> None:
    if game.has_eval:
        return
    if game.sides_in_doubt:
        # Such a program's negative scores look like Cute Chess's, so none of the game's can be trusted.
        _forget_scores(scan, game.first_token, game.first_token + game.plies)
    profile_at = _find_profile(text, game, scan)
    if profile_at >= 0:
        read_profile(text, profile_at, scan.evals, game.first_token, game.plies)


@kernel
def _scan(text: Array, at_end: bool, scan: Scan) -> int:
    i, count, tokens = skip(text, _START, IS_SPACE), 0, 0
    while i < len(text) and count < len(scan.games):
        game = scan.games[count]
        game.start = game.tags_end = i
        game.first_token = tokens
        game.marker = NO_MARKER
        game.profile_at = _NOT_SOUGHT
        game.reason = game.has_prose = game.has_eval = game.sides_in_doubt = 0
        i = _scan_moves(text, _scan_tags(text, i, game), game, scan)
        _note_pieces(game, scan.tokens)
        if game.plies:
            _finish_scores(text, game, scan)
            if game.marker == NO_MARKER:
                _take_forfeit_as_marker(text, game, scan)
        game.tag_agrees = _tag_agrees(text, game)
        game.cut_at = _cut_at(text, i, at_end) if game.marker == NO_MARKER else 0
        if i - game.start > MAX_GAME_BYTES or game.plies > MAX_PLIES:
            game.reason = reasons.TOO_LARGE
            game.reason_at = game.start
            game.cut_at = 0
        elif game.cut_at and (game.reason != reasons.KEPT or not game.plies):
            game.reason = reasons.TRUNCATED
            game.reason_at = game.cut_at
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
