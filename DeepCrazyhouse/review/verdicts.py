"""Writing an engine's scores, verdicts and better lines into a game, in place of its earlier ones.

Lichess and other tools use the same words and marks. So each of our comments and lines is signed, and a mark is ours
only if a signed comment beside it has its word.
"""

import re
from collections import Counter

import chess.engine
import chess.pgn

from DeepCrazyhouse.data.pgn.documents import comments_of, set_comments
from DeepCrazyhouse.review.game_review import GameReview
from DeepCrazyhouse.review.judgement import MARKS, Mark

COUNTS = ("moves", "inaccuracies", "mistakes", "blunders")
_BETTER_LINE_PLIES = 6
_MOVE_ASSESSMENT_NAGS = set(range(chess.pgn.NAG_GOOD_MOVE, chess.pgn.NAG_DUBIOUS_MOVE + 1))
_MARK_OF_WORD = {mark.word: mark for mark in MARKS}


def _phrase(pattern: str) -> re.Pattern[str]:
    """Compile words that another program may have wrapped over lines, with the blank before them."""
    return re.compile(r"\s?" + pattern.replace(" ", r"\s+"))


_LINE_SIGNATURE = "DeepCrazyhouse's line"
_WORD = rf"(?P<word>{'|'.join(_MARK_OF_WORD)})"
_VERDICT_WORD = re.compile(rf"\b{_WORD}\b")
_SIGNED_VERDICT = _phrase(rf"DeepCrazyhouse: ({_WORD}\. )?\S+ was best\.")
_UNSIGNED_VERDICT = _phrase(rf"{_WORD}\. (?P<san>\S+) was best\.")
_SIDE_COUNTS = r"inaccuracies (\d{1,4}), mistakes (\d{1,4}), blunders (\d{1,4})\."
_ACCURACY = r"(?: Accuracy:(?: (?:White|Black) \d+%[,.]){1,2})?"
_SUMMARY = _phrase(rf"DeepCrazyhouse, at \d+ nodes a move\. White: {_SIDE_COUNTS} Black: {_SIDE_COUNTS}{_ACCURACY}")
_SCORE = _phrase(r"\[%eval\b[^][]*\]")


def write_review(game: chess.pgn.Game, review: GameReview) -> dict[str, Counter[str]]:
    """Write the review of a game's main line into it, and return the COUNTS of "White" and "Black"."""
    _sign_unsigned_annotations(game)
    counts: dict[str, Counter[str]] = {"White": Counter(), "Black": Counter()}
    board = game.board()
    for ply, node in enumerate(game.mainline()):
        counts_of_mover = counts["White" if board.turn else "Black"]
        counts_of_mover["moves"] += 1
        _remove_annotations(node)
        _add_score(node, review.positions[ply + 1].score.white())
        if mark := review.moves[ply].mark:
            better_line = review.positions[ply].moves
            counts_of_mover[mark.plural] += 1
            _add_verdict(node, mark, board.san(better_line[0]))
            _add_better_line(node.parent, better_line)
        board.push(node.move)
    _write_summary(game, review, counts)
    return counts


def _write_summary(game: chess.pgn.Game, review: GameReview, counts: dict[str, Counter[str]]) -> None:
    summary = f"DeepCrazyhouse, at {review.nodes} nodes a move."
    for side, of_side in counts.items():
        summary += f" {side}: {', '.join(f'{kind} {of_side[kind]}' for kind in COUNTS[1:])}."
    percents = {"White": review.accuracy[chess.WHITE], "Black": review.accuracy[chess.BLACK]}
    if accuracies := [f"{side} {percent:.0f}%" for side, percent in percents.items() if percent is not None]:
        summary += f" Accuracy: {', '.join(accuracies)}."
    _remove_text(game, _SUMMARY)
    _add_comment(game, summary)


def _add_score(node: chess.pgn.ChildNode, score: chess.engine.Score) -> None:
    """Write a score for White, unless the move has won. `set_eval` would walk back through the game each time."""
    centipawns = score.score()
    if centipawns is not None:
        _add_comment(node, f"[%eval {centipawns / 100:.2f}]")
    elif score.mate():
        _add_comment(node, f"[%eval #{score.mate()}]")


def _add_verdict(node: chess.pgn.ChildNode, mark: Mark, better_san: str) -> None:
    """Name the better move. Our mark and its word are left out where they might contradict someone else's."""
    other_words = set(_VERDICT_WORD.findall(_text_of(node))) - {mark.word}
    if other_words or node.nags & _MOVE_ASSESSMENT_NAGS:
        _add_comment(node, f"DeepCrazyhouse: {better_san} was best.")
    else:
        node.nags.add(mark.nag)
        _add_comment(node, f"DeepCrazyhouse: {mark.word}. {better_san} was best.")


def _add_better_line(parent: chess.pgn.GameNode, line: list[chess.Move]) -> None:
    if not parent.has_variation(line[0]):
        parent.add_line(line[:_BETTER_LINE_PLIES], comment=_LINE_SIGNATURE)


def _remove_annotations(node: chess.pgn.ChildNode) -> None:
    """Remove any score of a move, and our verdict. Our better line goes too, unless someone has added to it."""
    for found in _SIGNED_VERDICT.finditer(_text_of(node)):
        if found["word"]:
            node.nags.discard(_MARK_OF_WORD[found["word"]].nag)
    _remove_text(node, _SIGNED_VERDICT)
    _remove_text(node, _SCORE)
    sidelines = node.parent.variations[1:]
    node.parent.variations[1:] = [line for line in sidelines if not _is_bare_line(line, _LINE_SIGNATURE)]


def _is_bare_line(first: chess.pgn.ChildNode, last_comment: str) -> bool:
    """Return whether a variation is no longer than ours, and has nothing but moves and that comment at its end."""
    line = [first, *first.mainline()]
    starting_comments = getattr(first, "starting_comments", None) or getattr(first, "starting_comment", None)
    return (
        len(line) <= _BETTER_LINE_PLIES
        and not starting_comments
        and not any(node.nags or len(node.variations) > 1 for node in line)
        and not any(map(comments_of, line[:-1]))
        and _text_of(line[-1]).split() == last_comment.split()
    )


def _sign_unsigned_annotations(game: chess.pgn.Game) -> None:
    """Sign the verdicts and lines of release 0.1.0. They are known by being exactly as many as its summary counts."""
    summary = _SUMMARY.search(_text_of(game))
    if not summary or any(_SIGNED_VERDICT.search(_text_of(node)) for node in game.mainline()):
        return
    verdicts = [(node, found) for node in game.mainline() for found in _UNSIGNED_VERDICT.finditer(_text_of(node))]
    if len(verdicts) != sum(map(int, summary.groups())):
        return
    found_at = dict(verdicts)
    board = game.board()
    for node in game.mainline():
        if found := found_at.get(node):
            _remove_text(node, _UNSIGNED_VERDICT)
            _add_comment(node, f"DeepCrazyhouse: {found[0]}")
            for line in node.parent.variations[1:]:
                if _is_bare_line(line, "") and board.san(line.move) == found["san"]:
                    _add_comment(line.end(), _LINE_SIGNATURE)
        board.push(node.move)


def _text_of(node: chess.pgn.GameNode) -> str:
    return " ".join(comments_of(node))


def _add_comment(node: chess.pgn.GameNode, comment: str) -> None:
    set_comments(node, [*comments_of(node), comment])


def _remove_text(node: chess.pgn.GameNode, pattern: re.Pattern[str]) -> None:
    comments = [pattern.sub("", comment).strip() for comment in comments_of(node)]
    set_comments(node, [comment for comment in comments if comment])
