"""Results as they are written after the moves."""

from crazyengine.jit import Array, constant, inline, kernel
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.pgn.characters import IS_DIGIT, QUOTE, at, has
from DeepCrazyhouse.data.pgn.notation import dash_end

NO_MARKER = constant(3)
_NO_POINTS = constant(-1)


@inline
def _read_half_points(text: Array, i: int) -> tuple[int, int]:
    if has(text, i, b"1/2") or has(text, i, b"0.5"):
        return 1, i + 3
    if has(text, i, b"\xc2\xbd"):
        return 1, i + 2
    if at(text, i) == 0xBD:
        return 1, i + 1
    if at(text, i) == ord("0") or at(text, i) == ord("1"):
        return 2 * (at(text, i) - ord("0")), i + 1
    return _NO_POINTS, i


@kernel
def read_marker(text: Array, i: int) -> tuple[int, int]:
    """The result at `i` and its end, or NO_MARKER. An arbiter's 1/2-0 says nothing of the play, so it is NO_RESULT."""
    if at(text, i) == ord("*"):
        return NO_RESULT, i + 1
    white, dash = _read_half_points(text, i)
    if white == _NO_POINTS:
        return NO_MARKER, i
    second = dash_end(text, dash)
    black, end = _read_half_points(text, second) if second > dash else (_NO_POINTS, dash)
    if white + black == 2:
        return white - 1, end
    if black != _NO_POINTS and not IS_DIGIT[at(text, end)]:
        return NO_RESULT, end
    return (0, second) if white == 1 else (NO_MARKER, i)


@kernel
def repeats_value(text: Array, i: int, quote: int) -> bool:
    """Whether the text at `i` is the tag value that opens at `quote`."""
    length = 0
    while i + length < len(text) and at(text, quote + 1 + length) == at(text, i + length):
        length += 1
    return length > 1 and at(text, quote + 1 + length) == QUOTE
