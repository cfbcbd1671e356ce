"""Comments in braces, and the [%eval] inside them."""

from crazyengine.jit import Array, inline, kernel
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL
from DeepCrazyhouse.data.pgn.characters import (
    CLOSE_COMMENT,
    DASH,
    DOT,
    HASH,
    IS_DIGIT,
    IS_SPACE,
    OPEN_COMMENT,
    OPEN_TAG,
    at,
    ends_line,
    has,
    skip,
)
from DeepCrazyhouse.data.pgn.limits import MAX_GAME_BYTES
from DeepCrazyhouse.data.pgn.tags import is_tag


@kernel
def _read_eval(text: Array, i: int) -> int:
    i = skip(text, i, IS_SPACE)
    mate = at(text, i) == HASH
    i += mate
    sign = -1 if at(text, i) == DASH else 1
    i += sign < 0 or at(text, i) == ord("+")
    if not IS_DIGIT[at(text, i + (at(text, i) == DOT))]:
        return NO_EVAL
    whole = 0
    while IS_DIGIT[at(text, i)]:
        whole = min(whole * 10 + at(text, i) - ord("0"), MATE - MAX_CENTIPAWNS - 1)
        i += 1
    if mate:
        return sign * (MATE - whole) if whole else NO_EVAL  # "#0" does not say who is mated
    if at(text, i) == ord(","):
        return NO_EVAL  # centipawns and a depth, or a decimal comma: the unit is in doubt
    centipawns, unit = whole * 100, 10
    while IS_DIGIT[at(text, i + 1)] and unit and (unit < 10 or at(text, i) == DOT):
        centipawns += unit * (at(text, i + 1) - ord("0"))
        i, unit = i + 1, unit // 10
    return sign * min(centipawns, MAX_CENTIPAWNS)


@kernel
def comment_is_open(text: Array, i: int) -> bool:
    """Whether `i` lies inside a comment: the next brace, within a game's length, is a closing one."""
    for k in range(i, min(i + MAX_GAME_BYTES, len(text))):
        if text[k] == OPEN_COMMENT or text[k] == CLOSE_COMMENT:
            return bool(text[k] == CLOSE_COMMENT)
    return False


@inline
def read_comment(text: Array, i: int) -> tuple[int, bool, int]:
    """For the comment that opens at `i`: where it ends, whether it was closed, and its evaluation.

    A comment may quote a tag section. One that lacks its brace ends at the next game, which is thus not lost.
    """
    score, closes = NO_EVAL, False
    while i < len(text) and text[i] != CLOSE_COMMENT:
        if text[i] == OPEN_TAG:
            if has(text, i + 1, b"%eval"):
                score = _read_eval(text, i + 6)
            elif not closes and ends_line(at(text, i - 1)) and is_tag(text, i):
                closes = comment_is_open(text, i)
                if not closes:
                    return i, False, score
        i += 1
    return min(i + 1, len(text)), i < len(text), score
