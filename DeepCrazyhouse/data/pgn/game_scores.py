"""Which of the scores in its comments a game keeps.

The scores of a game's moves should come from one engine. If any move has an [%eval] in pawns, only those are kept.
Otherwise the game keeps the scores of `engine_scores`, and ChessBase's evaluation profile fills their gaps.
"""

from crazyengine.jit import Array, inline, kernel
from DeepCrazyhouse.data.games import NO_EVAL
from DeepCrazyhouse.data.pgn.characters import IS_BLANK, IS_SPACE, byte_at, find, pass_over, starts_with
from DeepCrazyhouse.data.pgn.engine_scores import FOR_MOVER, FOR_UNKNOWN_SIDE, read_engine_score, read_profile
from DeepCrazyhouse.data.pgn.main_lines import NO_PROFILE, PROFILE_UNKNOWN, MainLines, ScannedGame
from DeepCrazyhouse.data.pgn.tags import FEN_TAG


@inline
def _black_moves_first(text: Array, game: ScannedGame) -> bool:
    """Return whether the first lone "w" or "b" in the FEN tag is a "b"."""
    for i in range(game.tag_starts[FEN_TAG] + 1, game.tag_ends[FEN_TAG]):
        is_side = text[i] == ord("w") or text[i] == ord("b")
        if is_side and IS_BLANK[text[i - 1]] and IS_BLANK[byte_at(text, i + 1)]:
            return bool(text[i] == ord("b"))
    return False


@inline
def _has_profile(text: Array, game: ScannedGame, lines: MainLines) -> bool:
    """Return whether an [%evp] stands before the first move. The text is searched only once for each game."""
    if game.profile_offset == PROFILE_UNKNOWN:
        game.profile_offset = find(text, game.tags_end, lines.offsets[game.first_move], b"[%evp")
    return game.profile_offset != NO_PROFILE


@kernel
def _clear_scores(evals: Array, start: int, end: int) -> None:
    for move in range(start, end):
        evals[move] = NO_EVAL


@inline
def store_eval(game: ScannedGame, lines: MainLines, move: int, score: int) -> None:
    """Give the score of an [%eval] to the move with this index, and drop any other kind of score before it."""
    if not game.has_eval:
        _clear_scores(lines.evals, game.first_move, move)
        game.has_eval = True
    lines.evals[move] = score


@kernel
def store_engine_score(text: Array, start: int, end: int, game: ScannedGame, lines: MainLines, move: int) -> None:
    """Give the score in the comment from `start` to `end`, if there is one, to the move with this index."""
    if starts_with(text, pass_over(text, start + 1, IS_SPACE), b"[%clk"):
        return  # This is the commonest comment by far.
    score, point_of_view = read_engine_score(text, start, end, _has_profile(text, game, lines))
    if score == NO_EVAL:
        return
    if point_of_view == FOR_UNKNOWN_SIDE:
        game.has_ambiguous_score = True
    black_moved = (move - game.first_move + _black_moves_first(text, game)) % 2 == 1
    lines.evals[move] = -score if point_of_view == FOR_MOVER and black_moved else score


@inline
def finish_scores(text: Array, game: ScannedGame, lines: MainLines) -> None:
    """Settle the scores of a game whose moves have all been scanned."""
    if game.has_eval:
        return
    if game.has_ambiguous_score:
        # The negative scores of such a program look like Cute Chess's, so no score of the game can be trusted.
        _clear_scores(lines.evals, game.first_move, game.first_move + game.plies)
    if _has_profile(text, game, lines):
        read_profile(text, game.profile_offset, lines.evals, game.first_move, game.plies)
