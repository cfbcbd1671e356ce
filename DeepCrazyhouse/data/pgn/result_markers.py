"""The result that is written after the moves, such as "1-0". The PGN standard calls it the game termination marker."""

from crazyengine.jit import Array, inline, kernel
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.pgn.characters import (
    DASH,
    DOT,
    IS_BLANK,
    IS_DIGIT,
    IS_SPACE,
    PLUS,
    QUOTE,
    byte_at,
    pass_dash,
    pass_over,
    starts_with,
)
from DeepCrazyhouse.data.pgn.main_lines import MainLines, ScannedGame
from DeepCrazyhouse.data.pgn.tags import RESULT_TAG
from DeepCrazyhouse.data.pgn.tokens import CASTLE_SHORT, NULL_MOVE

NO_MARKER = 3
"""No result is written at all, whereas NO_RESULT stands for a marker such as "*"."""
_DRAW = 0
_NO_POINTS = -1


@inline
def _read_half_points(text: Array, i: int) -> tuple[int, int]:
    """Return one player's score in half points or _NO_POINTS, and the offset after it."""
    if starts_with(text, i, b"1/2") or starts_with(text, i, b"0.5"):
        return 1, i + 3
    if starts_with(text, i, b"\xc2\xbd"):  # "½" in UTF-8
        return 1, i + 2
    if byte_at(text, i) == 0xBD:  # "½" in Latin-1
        return 1, i + 1
    if byte_at(text, i) == ord("0"):
        return 0, i + 1
    if byte_at(text, i) == ord("1"):
        return 2, i + 1
    return _NO_POINTS, i


@kernel
def read_result_marker(text: Array, i: int) -> tuple[int, int]:
    """Return the result for White or NO_MARKER, and the offset after it."""
    if byte_at(text, i) == ord("*"):
        return NO_RESULT, i + 1
    white, white_end = _read_half_points(text, i)
    if white == _NO_POINTS:
        return NO_MARKER, i
    black_start = pass_dash(text, white_end)
    if black_start > white_end:
        black, end = _read_half_points(text, black_start)
        if white + black == 2:
            return white - 1, end
        if black != _NO_POINTS and not IS_DIGIT[byte_at(text, end)]:
            return NO_RESULT, end  # An arbiter's result, such as 1/2-0, says nothing about the play.
    if white == 1:
        return _DRAW, black_start  # A lone "1/2" is short for a draw.
    return NO_MARKER, i


@inline
def result_tag_agrees(text: Array, game: ScannedGame) -> bool:
    """Return whether the Result tag has the usual form, [Result "1-0"], and repeats the game's marker.

    This spares Python a look at the tag of nearly every game.
    """
    result, end = read_result_marker(text, game.tag_starts[RESULT_TAG] + len(b' "'))
    return result != NO_MARKER and result == game.result_marker and end + 1 == game.tag_ends[RESULT_TAG]


@kernel
def _repeats_tag_value(text: Array, i: int, opening_quote: int) -> bool:
    value_start = opening_quote + 1
    length = 0
    while i + length < len(text) and byte_at(text, value_start + length) == byte_at(text, i + length):
        length += 1
    return length > 1 and byte_at(text, value_start + length) == QUOTE


@kernel
def take_forfeit_as_marker(text: Array, game: ScannedGame, lines: MainLines) -> None:
    """Treat a last "0-0" or "+--" as a forfeit, not as castling or a null move, if the Result tag says the same."""
    last_move = game.first_move + game.plies - 1
    token = lines.tokens[last_move]
    if (token != CASTLE_SHORT and token != NULL_MOVE) or not game.tag_ends[RESULT_TAG]:
        return
    start = int(lines.offsets[last_move])
    before = start - 1
    while before > 0 and IS_SPACE[text[before]]:
        before -= 1
    if byte_at(text, before) == DOT:
        return  # Only a move has a move number.
    if byte_at(text, start - 1) == DASH or byte_at(text, start - 1) == PLUS:
        start -= 1
    if _repeats_tag_value(text, start, pass_over(text, game.tag_starts[RESULT_TAG], IS_BLANK)):
        game.result_marker = NO_RESULT
        game.plies -= 1
