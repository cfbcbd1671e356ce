"""Comments in braces, and the [%eval] that Lichess and python-chess write into them."""

from crazyengine.jit import Array, inline, kernel
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL
from DeepCrazyhouse.data.pgn.characters import (
    CLOSE_COMMENT,
    COMMA,
    DASH,
    DOT,
    HASH,
    IS_DIGIT,
    IS_SPACE,
    OPEN_COMMENT,
    OPEN_TAG,
    PLUS,
    byte_at,
    digit_at,
    ends_line,
    pass_over,
    starts_with,
)
from DeepCrazyhouse.data.pgn.limits import MAX_GAME_BYTES
from DeepCrazyhouse.data.pgn.tags import is_tag

_MAX_MATE_MOVES = MATE - MAX_CENTIPAWNS - 1
_MAX_NUMBER = 1_000_000


@inline
def read_sign(text: Array, i: int) -> tuple[int, int]:
    """Return 1 or -1, and the offset after the sign if there is one."""
    if byte_at(text, i) == DASH:
        return -1, i + 1
    if byte_at(text, i) == PLUS:
        return 1, i + 1
    return 1, i


@kernel
def read_digits(text: Array, i: int) -> tuple[int, int]:
    """Return a whole number, which is capped so that it cannot overflow, and the offset after its digits."""
    value = 0
    while IS_DIGIT[byte_at(text, i)]:
        value = min(value * 10 + digit_at(text, i), _MAX_NUMBER)
        i += 1
    return value, i


@inline
def to_centipawns(text: Array, pawns: int, dot: int) -> int:
    """Add to whole `pawns` the first two decimals, if the text has a decimal point at `dot`."""
    centipawns = 100 * pawns
    if byte_at(text, dot) == DOT and IS_DIGIT[byte_at(text, dot + 1)]:
        centipawns += 10 * digit_at(text, dot + 1)
        if IS_DIGIT[byte_at(text, dot + 2)]:
            centipawns += digit_at(text, dot + 2)
    return min(centipawns, MAX_CENTIPAWNS)


@inline
def mate_in(moves: int) -> int:
    """Return the stored score of a mate in so many moves."""
    return MATE - min(moves, _MAX_MATE_MOVES)


@kernel
def _read_eval(text: Array, i: int) -> int:
    """Read the argument of an [%eval], such as "0.31" or "#-3". Return it for White, or else NO_EVAL."""
    i = pass_over(text, i, IS_SPACE)
    is_mate = byte_at(text, i) == HASH
    if is_mate:
        i += 1
    sign, i = read_sign(text, i)
    first_digit = i + 1 if byte_at(text, i) == DOT else i
    if not IS_DIGIT[byte_at(text, first_digit)]:
        return NO_EVAL
    number, i = read_digits(text, i)
    if is_mate:
        return sign * mate_in(number) if number else NO_EVAL  # "#0" does not say who is mated.
    if byte_at(text, i) == COMMA:
        return NO_EVAL  # This may be centipawns and a depth, or pawns with a decimal comma.
    return sign * to_centipawns(text, number, i)


@kernel
def comment_is_open(text: Array, i: int) -> bool:
    """Return whether `i` lies inside a comment: the next brace, within a game's length, is a closing one."""
    for offset in range(i, min(i + MAX_GAME_BYTES, len(text))):
        if text[offset] == OPEN_COMMENT or text[offset] == CLOSE_COMMENT:
            return bool(text[offset] == CLOSE_COMMENT)
    return False


@inline
def read_comment(text: Array, i: int) -> tuple[int, bool, int]:
    """Return where the comment that opens at `i` ends, whether it is closed, and its [%eval] or NO_EVAL.

    A comment may quote a tag section. A comment that lacks its closing brace ends at the next game's tags, so that the
    next game is not lost.
    """
    score = NO_EVAL
    will_close = False
    while i < len(text) and byte_at(text, i) != CLOSE_COMMENT:
        if byte_at(text, i) == OPEN_TAG:
            if starts_with(text, i, b"[%eval"):
                score = _read_eval(text, i + len(b"[%eval"))
            elif not will_close and ends_line(byte_at(text, i - 1)) and is_tag(text, i):
                will_close = comment_is_open(text, i)
                if not will_close:
                    return i, False, score
        i += 1
    is_closed = i < len(text)
    return min(i + 1, len(text)), is_closed, score
