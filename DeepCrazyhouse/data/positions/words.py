"""Reading the words of a line of text. Each reader returns what it found and the offset after that."""

from crazyengine.jit import Array, constant, inline, kernel
from DeepCrazyhouse.data.pgn.characters import (
    COMMA,
    DASH,
    DOT,
    IS_ALPHANUMERIC,
    IS_BLANK,
    IS_DIGIT,
    PLUS,
    byte_at,
    digit_at,
    pass_dash,
    pass_over,
    starts_with,
)
from DeepCrazyhouse.data.pgn.notation import read_move
from DeepCrazyhouse.data.pgn.tokens import NOT_A_MOVE, NULL_MOVE, UNREADABLE
from DeepCrazyhouse.data.positions.entries import NO_TOKEN, UNKNOWN_RESULT

NO_NUMBER = constant(1 << 40)
BAD_RESULT = constant(3)

_LARGEST_NUMBER = 1 << 30
_LOWER_CASE_BIT = 32
_HALF = ord("½")
_FIRST_BYTE_OF_HALF = 0xC2  # Only UTF-8 has it.


@inline
def pass_blanks(text: Array, i: int) -> int:
    return pass_over(text, i, IS_BLANK)


@inline
def is_word(text: Array, i: int, word: bytes) -> bool:
    """Return whether a lower-case word stands at `i`, in either case, and ends there."""
    matched = 0
    while matched < len(word) and byte_at(text, i + matched) | _LOWER_CASE_BIT == word[matched]:
        matched += 1
    return matched == len(word) and not IS_ALPHANUMERIC[byte_at(text, i + matched)]


@inline
def _is_decimal_mark(text: Array, i: int) -> bool:
    return (byte_at(text, i) == DOT or byte_at(text, i) == COMMA) and bool(IS_DIGIT[byte_at(text, i + 1)])


@inline
def _pass_zeros(text: Array, i: int) -> int:
    while byte_at(text, i) == ord("0"):
        i += 1
    return i


@kernel
def read_integer(text: Array, start: int) -> tuple[int, int]:
    """Read a whole number, which may have a sign and end in ".0", or else NO_NUMBER."""
    is_negative = byte_at(text, start) == DASH
    i = start + (is_negative or byte_at(text, start) == PLUS)
    if not IS_DIGIT[byte_at(text, i)]:
        return NO_NUMBER, start
    number = 0
    while IS_DIGIT[byte_at(text, i)]:
        number = min(10 * number + digit_at(text, i), _LARGEST_NUMBER)
        i += 1
    if byte_at(text, i) == DOT and IS_DIGIT[byte_at(text, i + 1)]:
        i = _pass_zeros(text, i + 1)
    if IS_ALPHANUMERIC[byte_at(text, i)] or _is_decimal_mark(text, i):
        return NO_NUMBER, start
    return -number if is_negative else number, i


@inline
def _read_points(text: Array, i: int) -> tuple[int, int]:
    """Read one side's points as 1 for a win, 0 for a draw and -1 for a loss, or else BAD_RESULT."""
    if starts_with(text, i, b"1/2"):
        return 0, i + 3
    half = i + (byte_at(text, i) == _FIRST_BYTE_OF_HALF)
    if byte_at(text, half) == _HALF:
        return 0, half + 1
    if byte_at(text, i) != ord("0") and byte_at(text, i) != ord("1"):
        return BAD_RESULT, i
    result = 2 * digit_at(text, i) - 1
    i += 1
    if _is_decimal_mark(text, i):
        i += 1
        if result < 0 and byte_at(text, i) == ord("5"):
            result = 0
            i += 1
        i = _pass_zeros(text, i)
    return BAD_RESULT if IS_ALPHANUMERIC[byte_at(text, i)] else result, i


@kernel
def read_game_result(text: Array, i: int) -> tuple[int, int]:
    """Read White's points, as in "0.5", or both sides', as in "1-0". "*" is UNKNOWN_RESULT."""
    if byte_at(text, i) == ord("*"):
        return UNKNOWN_RESULT, i + 1
    result, i = _read_points(text, i)
    if pass_dash(text, i) > i:
        result_of_black, i = _read_points(text, pass_dash(text, i))
        if result_of_black != -result:
            return BAD_RESULT, i
    return result, i


@kernel
def read_token(text: Array, i: int) -> int:
    """Return the token of the move at `i`, or NO_TOKEN if an engine has written that it has none."""
    if is_word(text, i + (byte_at(text, i) == ord("(")), b"none") or is_word(text, i, b"a1a1"):
        return NO_TOKEN
    token, _ = read_move(text, i)
    if token == NULL_MOVE:
        return NO_TOKEN
    return UNREADABLE if token == NOT_A_MOVE else token
