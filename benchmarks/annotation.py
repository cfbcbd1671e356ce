"""`annotate` and Stockfish against Lichess's scores of chess games: python benchmarks/annotation.py GAMES.pgn.zst"""

import argparse
import itertools
import os
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import chess.engine
import chess.pgn
import zstandard

from crazyengine import Engine
from DeepCrazyhouse.arena.engines import start_engine
from DeepCrazyhouse.review.calibration import calibration_of
from DeepCrazyhouse.review.judgement import BLUNDER, MARKS, MISTAKE, Mark, mark_of, winning_chances
from measuring import run_command, show, use_one_core

RIVAL_NODES = 20_000
SCALES = [tenths / 10 for tenths in range(5, 31)]
MARGINS = [hundredths / 100 for hundredths in range(11)]

Scores = list[chess.engine.Score]  # For White, after each move of a game.


class Agreement(NamedTuple):
    found: int  # Lichess's blunders that are called a blunder.
    unmarked: int  # Those that get no mark at all.
    false_alarms: int  # Moves that Lichess does not mark, but that are called a mistake or a blunder.


def games_in(path: Path) -> Iterator[chess.pgn.Game]:
    with zstandard.open(path, "rt", encoding="utf-8") if path.suffix == ".zst" else path.open(encoding="utf-8") as file:
        yield from iter(lambda: chess.pgn.read_game(file), None)


def scores_of(game: chess.pgn.Game) -> Scores:
    """Return the scores up to the first move without one. python-chess gives a mating move none."""
    scores = itertools.takewhile(lambda score: score is not None, (node.eval() for node in game.mainline()))
    return [score.white() for score in scores if score]


def is_scored_chess(game: chess.pgn.Game) -> bool:
    is_chess = game.headers.get("Variant", "Standard") == "Standard" and "FEN" not in game.headers
    return is_chess and len(scores_of(game)) >= max(game.end().ply() - 1, 2)


def chances_of(scores: Scores, scale: float = 1.0) -> list[float]:
    scaled = (score if score.is_mate() else chess.engine.Cp(round(scale * (score.score() or 0))) for score in scores)
    return [winning_chances(score) for score in scaled]


def marks_by_scores(games: Sequence[Scores], scale: float = 1.0, margin: float = 0.0) -> list[Mark | None]:
    """Return the marks of all moves but each game's first, which has no score before it."""
    marks = []
    for scores in games:
        for ply, (before, after) in enumerate(itertools.pairwise(chances_of(scores, scale)), start=1):
            marks.append(mark_of((after - before if ply % 2 else before - after) - margin))
    return marks


def agreement(marks: Sequence[Mark | None], lichess: Sequence[Mark | None]) -> Agreement:
    of_blunders = [mark for mark, truth in zip(marks, lichess, strict=True) if truth == BLUNDER]
    of_sound_moves = [mark for mark, truth in zip(marks, lichess, strict=True) if truth is None]
    false_alarms = of_sound_moves.count(MISTAKE) + of_sound_moves.count(BLUNDER)
    return Agreement(of_blunders.count(BLUNDER), of_blunders.count(None), false_alarms)


def mean_error(games: Sequence[Scores], lichess: Sequence[Scores], scale: float = 1.0) -> float:
    """Return the mean distance from Lichess's winning chances."""
    ours = chances_of([*itertools.chain(*games)], scale)
    theirs = chances_of([*itertools.chain(*lichess)])
    return statistics.fmean(abs(our - their) for our, their in zip(ours, theirs, strict=True))


def scores_of_rival(games: Sequence[chess.pgn.Game]) -> tuple[list[Scores], float]:
    """Return Stockfish's scores of the positions that Lichess has scored, each searched once, and its CPU seconds."""
    began = os.times()
    limit = chess.engine.Limit(nodes=RIVAL_NODES)
    with start_engine("uci:stockfish", {}, "chess") as engine:
        print(engine.id["name"], flush=True)
        scores = []
        for game in games:
            boards = [node.board() for node in game.mainline() if node.eval()]
            scores.append([engine.analyse(board, limit, game=game)["score"].white() for board in boards])
        engine.quit()
    ended = os.times()
    return scores, ended.children_user + ended.children_system - began.children_user - began.children_system


def annotated(games: Sequence[chess.pgn.Game], flags: Sequence[str]) -> tuple[list[chess.pgn.Game], float]:
    """Return what the command makes of the bare moves, and its CPU seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        bare = Path(scratch, "bare.pgn")
        output = Path(scratch, "out.pgn")
        bare.write_text("\n\n".join(game.accept(chess.pgn.StringExporter(comments=False)) for game in games), "utf-8")
        seconds = run_command("annotate", bare, "-o", output, *flags)["cpu_seconds"]
        return list(games_in(output)), seconds


def written_marks(game: chess.pgn.Game) -> list[Mark | None]:
    return [next((mark for mark in MARKS if mark.nag in node.nags), None) for node in game.mainline()]


def show_fit(ours: Sequence[Scores], lichess: Sequence[Scores]) -> None:
    """Print the scale that comes nearest to Lichess's scores, and what each margin would then find."""
    in_use = calibration_of(Engine(), chess.Board()).scale
    scale = min(SCALES, key=lambda scale: mean_error(ours, lichess, scale / in_use))
    for each in (1.0, scale):
        show(f"mean error of the winning chances at a scale of {each}", mean_error(ours, lichess, each / in_use))
    for each, margin in [(1.0, 0.0), *((scale, margin) for margin in MARGINS)]:
        marks = marks_by_scores(ours, each / in_use, margin)
        print(f"scale {each}, margin {margin:.2f}: {agreement(marks, marks_by_scores(lichess))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to annotate.")
    parser.add_argument("pgn", type=Path)
    parser.add_argument("--games", type=int, help="Take only the first so many games that have scores.")
    parser.add_argument("--fit", action="store_true", help="Also fit the calibration of the bundled network.")
    args, flags = parser.parse_known_args()
    use_one_core()

    games = list(itertools.islice(filter(is_scored_chess, games_in(args.pgn)), args.games))
    lichess = [scores_of(game) for game in games]
    truth = marks_by_scores(lichess)
    print(f"{len(games)} games with {truth.count(BLUNDER)} blunders and {truth.count(None)} sound moves")

    rival_scores, rival_seconds = scores_of_rival(games)
    rival = agreement(marks_by_scores(rival_scores), truth)
    print(f"at {RIVAL_NODES:,} nodes: {rival}")
    show("its mean error of the winning chances", mean_error(rival_scores, lichess))
    show("its CPU seconds a game", rival_seconds / len(games))

    output, seconds = annotated(games, flags)
    pairs = [(game, len(scores)) for game, scores in zip(output, lichess, strict=True)]
    ours = agreement([mark for game, plies in pairs for mark in written_marks(game)[1:plies]], truth)
    our_scores = [scores_of(game)[:plies] for game, plies in pairs]
    show("annotate: blunders found", ours.found, at_least=rival.found)
    show("blunders without any mark", ours.unmarked)
    show("false alarms", ours.false_alarms, at_most=rival.false_alarms)
    show("mean error of the winning chances", mean_error(our_scores, lichess))
    show("CPU seconds a game", seconds / len(games), at_most=10)
    if args.fit:
        show_fit(our_scores, lichess)


if __name__ == "__main__":
    main()
