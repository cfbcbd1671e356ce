"""Writing an engine's scores, verdicts and better lines into a game, in place of its earlier ones.

Lichess and other tools use the same words and marks. So each of our comments and lines is signed, and a mark is ours
only if a signed comment beside it has its word.
"""

import re
from collections import Counter
from typing import NamedTuple

import chess.engine
import chess.pgn

from crazyengine.player.engine import Engine
from crazyengine.player.reports import MoveInfo
from DeepCrazyhouse.data.pgn.documents import comments_of, set_comments

COUNTS = ("moves", "inaccuracies", "mistakes", "blunders")
_BETTER_LINE_PLIES = 6
_MOVE_ASSESSMENT_NAGS = set(range(chess.pgn.NAG_GOOD_MOVE, chess.pgn.NAG_DUBIOUS_MOVE + 1))


class _Verdict(NamedTuple):
    word: str
    plural: str
    min_loss: float  # Of winning chances, which run from -1 to 1. These are Lichess's limits.
    nag: int


_VERDICTS = (
    _Verdict("Blunder", "blunders", 0.3, chess.pgn.NAG_BLUNDER),
    _Verdict("Mistake", "mistakes", 0.2, chess.pgn.NAG_MISTAKE),
    _Verdict("Inaccuracy", "inaccuracies", 0.1, chess.pgn.NAG_DUBIOUS_MOVE),
)
_VERDICT_OF_WORD = {verdict.word: verdict for verdict in _VERDICTS}


def _phrase(pattern: str) -> re.Pattern[str]:
    """Compile words that another program may have wrapped over lines, with the blank before them."""
    return re.compile(r"\s?" + pattern.replace(" ", r"\s+"))


_LINE_SIGNATURE = "DeepCrazyhouse's line"
_WORD = rf"(?P<word>{'|'.join(_VERDICT_OF_WORD)})"
_VERDICT_WORD = re.compile(rf"\b{_WORD}\b")
_SIGNED_VERDICT = _phrase(rf"DeepCrazyhouse: ({_WORD}\. )?\S+ was best\.")
_UNSIGNED_VERDICT = _phrase(rf"{_WORD}\. (?P<san>\S+) was best\.")
_SIDE_COUNTS = r"inaccuracies (\d{1,4}), mistakes (\d{1,4}), blunders (\d{1,4})\."
_SUMMARY = _phrase(rf"DeepCrazyhouse, at \d+ nodes a move\. White: {_SIDE_COUNTS} Black: {_SIDE_COUNTS}")
_SCORE = _phrase(r"\[%eval\b[^][]*\]")


def annotate_game(game: chess.pgn.Game, engine: Engine, nodes: int) -> dict[str, Counter[str]]:
    """Annotate the main line, and return the COUNTS of "White" and "Black". No earlier search affects the result."""
    _sign_unsigned_annotations(game)
    counts: dict[str, Counter[str]] = {"White": Counter(), "Black": Counter()}
    limit = chess.engine.Limit(nodes=nodes)
    board = game.board()
    before = engine.analyse(board, limit, game=game)
    for node in game.mainline():
        counts_of_mover = counts["White" if board.turn else "Black"]
        better_san = board.san(before["pv"][0])
        board.push(node.move)
        after = engine.analyse(board, limit, game=game)
        _remove_annotations(node)
        _add_score(node, after["score"].white())
        counts_of_mover["moves"] += 1

        # A table's result can only be compared with the result that the search had expected.
        q_before = round(before["q"]) if "tbhits" in after else before["q"]
        lost_chances = q_before + after["q"]  # Each is for the side to move.
        verdict = next((verdict for verdict in _VERDICTS if lost_chances >= verdict.min_loss), None)
        if verdict and before["pv"][0] != node.move:
            counts_of_mover[verdict.plural] += 1
            _add_verdict(node, verdict, better_san)
            _add_better_line(node.parent, before)
        before = after

    summary = f"DeepCrazyhouse, at {nodes} nodes a move."
    for side, of_side in counts.items():
        summary += f" {side}: {', '.join(f'{kind} {of_side[kind]}' for kind in COUNTS[1:])}."
    _remove_text(game, _SUMMARY)
    _add_comment(game, summary)
    return counts


def _add_score(node: chess.pgn.ChildNode, score: chess.engine.Score) -> None:
    """Write a score for White, unless the move has won. `set_eval` would walk back through the game each time."""
    centipawns = score.score()
    if centipawns is not None:
        _add_comment(node, f"[%eval {centipawns / 100:.2f}]")
    elif score.mate():
        _add_comment(node, f"[%eval #{score.mate()}]")


def _add_verdict(node: chess.pgn.ChildNode, verdict: _Verdict, better_san: str) -> None:
    """Name the better move. Our mark and its word are left out where they might contradict someone else's."""
    other_words = set(_VERDICT_WORD.findall(_text_of(node))) - {verdict.word}
    if other_words or node.nags & _MOVE_ASSESSMENT_NAGS:
        _add_comment(node, f"DeepCrazyhouse: {better_san} was best.")
    else:
        node.nags.add(verdict.nag)
        _add_comment(node, f"DeepCrazyhouse: {verdict.word}. {better_san} was best.")


def _add_better_line(parent: chess.pgn.GameNode, info: MoveInfo) -> None:
    if not parent.has_variation(info["pv"][0]):
        parent.add_line(info["pv"][:_BETTER_LINE_PLIES], comment=_LINE_SIGNATURE)


def _remove_annotations(node: chess.pgn.ChildNode) -> None:
    """Remove any score of a move, and our verdict. Our better line goes too, unless someone has added to it."""
    for found in _SIGNED_VERDICT.finditer(_text_of(node)):
        if found["word"]:
            node.nags.discard(_VERDICT_OF_WORD[found["word"]].nag)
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
