"""The scores that match runners and ChessBase write into comments. Each reader gives NO_EVAL for anything else."""

from crazyengine.jit import Array, constant, inline, kernel
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL
from DeepCrazyhouse.data.pgn.characters import (
    CLOSE_COMMENT,
    CLOSE_TAG,
    COMMA,
    DASH,
    DOT,
    HASH,
    IS_ALPHANUMERIC,
    IS_DIGIT,
    IS_SPACE,
    OPEN_TAG,
    PLUS,
    at,
    find,
    skip,
)

FOR_WHITE, FOR_MOVER, FOR_EITHER = map(constant, range(3))
"""Whose advantage a score states."""

_LONGEST_MATE = MATE - MAX_CENTIPAWNS - 1
_MAX_DEPTH_DIGITS = 3  # more make it a year
_CHESSBASE_MATE = 30_000  # less the half-moves to it
_CHESSBASE_MATES_FROM = 29_000


@inline
def _read_sign(text: Array, i: int) -> tuple[int, int]:
    if at(text, i) == DASH:
        return -1, i + 1
    return 1, i + (at(text, i) == PLUS)


@kernel
def _read_digits(text: Array, i: int) -> tuple[int, int]:
    value = 0
    while IS_DIGIT[at(text, i)]:
        value = min(value * 10 + at(text, i) - ord("0"), 1_000_000)
        i += 1
    return value, i


@inline
def _ends_field(text: Array, i: int) -> bool:
    return bool(IS_SPACE[at(text, i)]) or at(text, i) == COMMA or at(text, i) == CLOSE_COMMENT


@kernel
def _read_score(text: Array, i: int) -> tuple[int, int]:
    """A score such as -0.31 or +M5, and its end."""
    sign, i = _read_sign(text, i)
    if (at(text, i) == ord("M") or at(text, i) == HASH) and IS_DIGIT[at(text, i + 1)]:
        distance, end = _read_digits(text, i + 1)
        # M counts half-moves from before the move, whereas a stored mate counts moves from after it.
        moves = distance if at(text, i) == HASH else distance // 2
        return (sign * (MATE - min(moves, _LONGEST_MATE)) if distance else NO_EVAL), end
    pawns, dot = _read_digits(text, i)
    if dot == i or at(text, dot) != DOT or not IS_DIGIT[at(text, dot + 1)]:
        return NO_EVAL, i
    centipawns = 100 * pawns + 10 * (at(text, dot + 1) - ord("0"))
    if IS_DIGIT[at(text, dot + 2)]:
        centipawns += at(text, dot + 2) - ord("0")
    return sign * min(centipawns, MAX_CENTIPAWNS), skip(text, dot + 1, IS_DIGIT)


@inline
def _is_duration(text: Array, i: int) -> bool:
    """Such as 12s, 0.5s or 480ms."""
    end = skip(text, i, IS_DIGIT)
    if at(text, end) == DOT:
        end = skip(text, end + 1, IS_DIGIT)
    end += at(text, end) == ord("m")
    return bool(IS_DIGIT[at(text, i)]) and at(text, end) == ord("s") and _ends_field(text, end + 1)


@kernel
def _read_score_and_depth(text: Array, i: int) -> tuple[int, int]:
    """Cute Chess's and fastchess's "+0.31/12 0.5s", and whose score it is."""
    score, end = _read_score(text, i)
    if score == NO_EVAL:
        return NO_EVAL, FOR_MOVER
    is_signed = at(text, i) == PLUS or at(text, i) == DASH
    if at(text, end) != ord("/"):
        is_mate = is_signed and at(text, i + 1) == ord("M") and _ends_field(text, end)
        return (score if is_mate else NO_EVAL), FOR_MOVER
    depth_end = skip(text, end + 1, IS_DIGIT)
    if not 1 <= depth_end - end - 1 <= _MAX_DEPTH_DIGITS or not _ends_field(text, depth_end):
        return NO_EVAL, FOR_MOVER
    if is_signed or score == 0 or _is_duration(text, skip(text, depth_end, IS_SPACE)):
        return score, FOR_MOVER
    return score, FOR_EITHER  # some programs write "0.31/12 5", and mean it for White


@kernel
def _read_white_value(text: Array, start: int, end: int) -> int:
    """TCEC's "wv=0.42", which stands among other fields."""
    i = find(text, start, end, b"wv=")
    if i < 0 or IS_ALPHANUMERIC[at(text, i - 1)]:
        return NO_EVAL
    score, after = _read_score(text, i + 3)
    return score if _ends_field(text, after) else NO_EVAL


@kernel
def _read_centipawns_and_depth(text: Array, start: int, end: int) -> int:
    """ChessBase's "[%eval 31,18]"."""
    i = find(text, start, end, b"[%eval")
    if i < 0:
        return NO_EVAL
    sign, i = _read_sign(text, skip(text, i + 6, IS_SPACE))
    centipawns, comma = _read_digits(text, i)
    if comma == i or at(text, comma) != COMMA or centipawns >= _CHESSBASE_MATES_FROM:
        return NO_EVAL
    depth, _ = _read_digits(text, skip(text, comma + 1, IS_SPACE))
    return sign * centipawns if depth else NO_EVAL  # a book move has the depth 0


@kernel
def read_engine_score(text: Array, start: int, end: int, has_profile: bool) -> tuple[int, int]:
    """The score in the comment from `start` to `end`, and whose it is. `has_profile` says that the game has [%evp]."""
    i = skip(text, start + 1, IS_SPACE)
    if at(text, i) == OPEN_TAG:
        # The comma might be a decimal one, unless a command of ChessBase's own shows who wrote it.
        if not (has_profile or find(text, i, end, b"[%emt") >= 0):
            return NO_EVAL, FOR_WHITE
        return _read_centipawns_and_depth(text, i, end), FOR_WHITE
    score, whose = _read_score_and_depth(text, i)
    if score != NO_EVAL:
        return score, whose
    return _read_white_value(text, i, end), FOR_WHITE


@kernel
def read_profile(text: Array, i: int, evals: Array, first: int, plies: int) -> None:
    """Fill the gaps in a game's `evals`, which start at `first`, from ChessBase's [%evp] at `i`.

    It lists a first and a last half-move, and then centipawns for White after each. Half-move 0 is the start.
    """
    ply, i = _read_digits(text, skip(text, i + len(b"[%evp"), IS_SPACE))
    last, i = _read_digits(text, skip(text, i + (at(text, i) == COMMA), IS_SPACE))
    i = skip(text, i, IS_SPACE)
    while ply <= min(last, plies) and at(text, i) == COMMA:
        sign, digits = _read_sign(text, skip(text, i + 1, IS_SPACE))
        value, end = _read_digits(text, digits)
        i = skip(text, end, IS_SPACE)
        is_number = end > digits and (at(text, i) == COMMA or at(text, i) == CLOSE_TAG)
        # From _CHESSBASE_MATE up, a value marks the end of the game or a position that was not analysed.
        if ply and is_number and value < _CHESSBASE_MATE and evals[first + ply - 1] == NO_EVAL:
            if value >= _CHESSBASE_MATES_FROM:
                value = MATE - (_CHESSBASE_MATE - value + 1) // 2
            evals[first + ply - 1] = sign * value
        ply += 1
