"""The scores that match runners and ChessBase write into comments. docs/data.md shows each format.

Every reader here returns NO_EVAL for text that is not in its format.
"""

from crazyengine.jit import Array, inline, kernel
from DeepCrazyhouse.data.games import NO_EVAL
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
    byte_at,
    find,
    pass_over,
)
from DeepCrazyhouse.data.pgn.comments import mate_in, read_digits, read_sign, to_centipawns

# A score states the advantage of one side, which is its point of view.
FOR_WHITE = 0
FOR_MOVER = 1
FOR_UNKNOWN_SIDE = 2

_MAX_DEPTH_DIGITS = 3  # A longer number after a slash is a year.
_CHESSBASE_MATE = 30_000  # ChessBase writes a mate as this number less the half-moves to it.
_CHESSBASE_MIN_MATE = 29_000


@inline
def _ends_field(text: Array, i: int) -> bool:
    byte = byte_at(text, i)
    return bool(IS_SPACE[byte]) or byte == COMMA or byte == CLOSE_COMMENT


@kernel
def _read_score(text: Array, i: int) -> tuple[int, int]:
    """Return a score such as -0.31, +M5 or #3, and the offset after it."""
    sign, i = read_sign(text, i)
    first = byte_at(text, i)
    if (first == ord("M") or first == HASH) and IS_DIGIT[byte_at(text, i + 1)]:
        distance, end = read_digits(text, i + 1)
        if distance == 0:
            return NO_EVAL, end
        # M counts half-moves from before the move, whereas a stored mate counts moves from after it.
        moves = distance if first == HASH else distance // 2
        return sign * mate_in(moves), end
    pawns, dot = read_digits(text, i)
    if dot == i or byte_at(text, dot) != DOT or not IS_DIGIT[byte_at(text, dot + 1)]:
        return NO_EVAL, i
    return sign * to_centipawns(text, pawns, dot), pass_over(text, dot + 1, IS_DIGIT)


@inline
def _is_duration(text: Array, i: int) -> bool:
    """Return whether the text is a time such as 12s, 0.5s or 480ms."""
    end = pass_over(text, i, IS_DIGIT)
    if byte_at(text, end) == DOT:
        end = pass_over(text, end + 1, IS_DIGIT)
    if byte_at(text, end) == ord("m"):
        end += 1
    return bool(IS_DIGIT[byte_at(text, i)]) and byte_at(text, end) == ord("s") and _ends_field(text, end + 1)


@kernel
def _read_cutechess_score(text: Array, i: int) -> tuple[int, int]:
    """Return the score in Cute Chess's and fastchess's "+0.31/12 0.5s", and its point of view."""
    score, end = _read_score(text, i)
    if score == NO_EVAL:
        return NO_EVAL, FOR_MOVER
    is_signed = byte_at(text, i) == PLUS or byte_at(text, i) == DASH
    if byte_at(text, end) != ord("/"):
        # Without a depth, only a mate such as "+M3" cannot be prose.
        is_mate = is_signed and byte_at(text, i + 1) == ord("M") and _ends_field(text, end)
        return (score if is_mate else NO_EVAL), FOR_MOVER
    depth_start = end + 1
    depth_end = pass_over(text, depth_start, IS_DIGIT)
    if not 1 <= depth_end - depth_start <= _MAX_DEPTH_DIGITS or not _ends_field(text, depth_end):
        return NO_EVAL, FOR_MOVER
    if is_signed or score == 0 or _is_duration(text, pass_over(text, depth_end, IS_SPACE)):
        return score, FOR_MOVER
    return score, FOR_UNKNOWN_SIDE  # Some programs write "0.31/12 5", and mean it for White.


@kernel
def _read_tcec_score(text: Array, start: int, end: int) -> int:
    """Read TCEC's "wv=0.42", which stands among other fields."""
    i = find(text, start, end, b"wv=")
    if i < 0 or IS_ALPHANUMERIC[byte_at(text, i - 1)]:
        return NO_EVAL
    score, score_end = _read_score(text, i + len(b"wv="))
    return score if _ends_field(text, score_end) else NO_EVAL


@kernel
def _read_chessbase_score(text: Array, start: int, end: int) -> int:
    """Read ChessBase's "[%eval 31,18]", which gives centipawns and a depth."""
    i = find(text, start, end, b"[%eval")
    if i < 0:
        return NO_EVAL
    sign, i = read_sign(text, pass_over(text, i + len(b"[%eval"), IS_SPACE))
    centipawns, comma = read_digits(text, i)
    if comma == i or byte_at(text, comma) != COMMA or centipawns >= _CHESSBASE_MIN_MATE:
        return NO_EVAL
    depth, _ = read_digits(text, pass_over(text, comma + 1, IS_SPACE))
    return sign * centipawns if depth else NO_EVAL  # A book move has the depth 0.


@kernel
def read_engine_score(text: Array, start: int, end: int, has_profile: bool) -> tuple[int, int]:
    """Return the score in the comment from `start` to `end`, and its point of view.

    `has_profile` says that the game has an [%evp].
    """
    i = pass_over(text, start + 1, IS_SPACE)
    if byte_at(text, i) == OPEN_TAG:
        # The comma in an [%eval] might be a decimal one, unless another command shows that ChessBase wrote it.
        if has_profile or find(text, i, end, b"[%emt") >= 0:
            return _read_chessbase_score(text, i, end), FOR_WHITE
        return NO_EVAL, FOR_WHITE
    score, point_of_view = _read_cutechess_score(text, i)
    if score != NO_EVAL:
        return score, point_of_view
    return _read_tcec_score(text, i, end), FOR_WHITE


@kernel
def read_profile(text: Array, i: int, evals: Array, first_move: int, plies: int) -> None:
    """Fill the gaps in a game's `evals`, which start at `first_move`, from ChessBase's evaluation profile at `i`.

    A profile such as [%evp 0,2,18,31,24] lists a first and a last half-move, and then the centipawns for White after
    each half-move from the first to the last. Half-move 0 stands for the starting position.
    """
    ply, i = read_digits(text, pass_over(text, i + len(b"[%evp"), IS_SPACE))
    if byte_at(text, i) == COMMA:
        i += 1
    last_ply, i = read_digits(text, pass_over(text, i, IS_SPACE))
    i = pass_over(text, i, IS_SPACE)
    while ply <= min(last_ply, plies) and byte_at(text, i) == COMMA:
        sign, digits_start = read_sign(text, pass_over(text, i + 1, IS_SPACE))
        value, digits_end = read_digits(text, digits_start)
        i = pass_over(text, digits_end, IS_SPACE)
        is_number = digits_end > digits_start and (byte_at(text, i) == COMMA or byte_at(text, i) == CLOSE_TAG)
        # From _CHESSBASE_MATE up, a value marks the end of the game or a position that was not analysed.
        is_score = is_number and value < _CHESSBASE_MATE
        if ply > 0 and is_score and evals[first_move + ply - 1] == NO_EVAL:
            if value >= _CHESSBASE_MIN_MATE:
                value = mate_in((_CHESSBASE_MATE - value + 1) // 2)
            evals[first_move + ply - 1] = sign * value
        ply += 1
