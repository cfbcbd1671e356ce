"""Puzzles from a reviewed game, as rows of Lichess's CSV."""

import csv
import hashlib
import io
import re
from collections.abc import Iterable, Iterator

import chess.engine
import chess.pgn

from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.arena.books.puzzle_files import LICHESS_COLUMNS, VARIANT_COLUMN
from DeepCrazyhouse.review.game_review import GameReview
from DeepCrazyhouse.review.judgement import MISTAKE
from DeepCrazyhouse.review.scoring import Analyser, LineFinder, ScoredLine

PuzzleRow = dict[str, str]  # By the name of the column.

_MIN_LEAD = 0.5  # In winning chances, of the solution over the second best move.
_MAX_SOLVERS_MOVES = 4
_ID_LENGTH = 10
_GAME_URL = re.compile(r"https?://[\w./-]+", re.ASCII)


def find_puzzles(game: chess.pgn.Game, review: GameReview, engine: Analyser, site: str = "") -> Iterator[PuzzleRow]:
    """Yield the positions just before and just after a mistake or blunder that have one clearly best move.

    Such a move elsewhere is mostly a plain recapture. A puzzle begins with the opponent's move, so a game's first
    position gives none. `site` is the game's address, if it has one.
    """
    board = game.board()
    finder = LineFinder(engine, board)
    losses = [*(move.loss for move in review.moves), 0.0]
    for ply, move in enumerate(game.mainline_moves(), 1):
        # With file letters, nobody has to guess that the castling rights are those of Chess960.
        fen = board.shredder_fen() if board.chess960 else board.fen()
        board.push(move)
        if max(losses[ply - 1], losses[ply]) < MISTAKE.min_loss:
            continue
        if solution := _solution(board.copy(), review.positions[ply], finder, review.nodes):
            yield _row(fen, board, solution, _themes(review, ply, solution[0]), site)


def _solution(board: chess.Board, best: ScoredLine | None, finder: LineFinder, nodes: int) -> list[chess.Move]:
    """Return the solver's moves with the replies between them, for as long as each is clearly best."""
    moves: list[chess.Move] = []
    while best and best.moves:
        # Any move that wins at once solves a puzzle, so its last move may have equals.
        ends_solution = moves and _wins_at_once(best)
        if not ends_solution and not _is_clearly_better(best, finder.best(board, nodes, without=best.moves[0])):
            break
        if len(best.moves) == 1 or len(moves) // 2 + 1 == _MAX_SOLVERS_MOVES:
            return [*moves, best.moves[0]]
        for move in best.moves[:2]:
            board.push(move)
            moves.append(move)
        best = finder.best(board, nodes)
    return moves[:-1]


def _wins_at_once(line: ScoredLine) -> bool:
    return line.score.relative == chess.engine.Mate(1)


def _is_clearly_better(best: ScoredLine, second: ScoredLine | None) -> bool:
    if second is None:
        return False
    is_only_mate = _wins_at_once(best) and not second.score.is_mate()
    return is_only_mate or best.chances - second.chances >= _MIN_LEAD


def _themes(review: GameReview, ply: int, answer: chess.Move) -> list[str]:
    """Return whether the player found or missed the answer, if the game went on, and whether it forces mate."""
    themes = ["found" if played.move == answer else "missed" for played in review.moves[ply : ply + 1]]
    if review.positions[ply].score.is_mate():
        themes.append("mate")
    return themes


def _row(fen: str, board: chess.Board, solution: list[chess.Move], themes: list[str], site: str) -> PuzzleRow:
    variant = variant_of(board).name
    return {
        "PuzzleId": hashlib.sha256(f"{variant} {board.epd()}".encode()).hexdigest()[:_ID_LENGTH],
        "FEN": fen,
        "Moves": " ".join(move.uci() for move in [board.peek(), *solution]),
        "Themes": " ".join(themes),
        "GameUrl": f"{site}#{board.ply()}" if _GAME_URL.fullmatch(site) else "",
        VARIANT_COLUMN: variant,
    }


def puzzles_csv(rows: Iterable[PuzzleRow]) -> str:
    """Return the header and the rows. The columns of ratings and popularity stay empty."""
    text = io.StringIO()
    writer = csv.DictWriter(text, [*LICHESS_COLUMNS, VARIANT_COLUMN], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
