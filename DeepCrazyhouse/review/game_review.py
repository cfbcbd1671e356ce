"""Reviewing one game with an engine, for `annotate` and for the page."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import chess

from crazyengine.errors import InputError
from DeepCrazyhouse.review.calibration import calibration_of, usual_nodes
from DeepCrazyhouse.review.judgement import Mark, accuracies, mark_of
from DeepCrazyhouse.review.scoring import Analyser, GameScorer, ScoredLine

_NODE_FACTOR_FOR_ONE_MOVE = 4  # A review gives about as many to the moves that it marks.


class MoveReview(NamedTuple):
    move: chess.Move
    loss: float  # The winning chances that it gave away, from 0 to 2.
    mark: Mark | None


class GameReview(NamedTuple):
    """`moves[i]` was played in `positions[i]`, so there is one more position than there are moves."""

    positions: list[ScoredLine]  # The best line of each. That of a marked move's position begins with a better move.
    moves: list[MoveReview]
    accuracy: dict[chess.Color, float | None]  # In percent. A side that made no move has None.
    nodes: int  # The budget for each position.


def review_game(
    start: chess.Board,
    moves: Sequence[chess.Move],
    engine: Analyser,
    nodes: int | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
) -> GameReview:
    """Score each position of a game and judge each move. No earlier search affects the result.

    `nodes` is the most that a position gets on average, by default what is usual for the engine. `on_progress` is
    called after each search with the share that is done, and may raise to cancel. An illegal move raises InputError.
    """
    _check_legal(start, moves)
    usual = usual_nodes(engine, start, len(moves) + 1)  # This raises CannotPlayError for a variant that it lacks.
    nodes = nodes or usual
    margin = calibration_of(engine, start).margin
    choices, last_line = GameScorer(start, moves, engine, nodes).run(on_progress)
    positions = [*(choice.best for choice in choices), last_line]
    return GameReview(
        positions=positions,
        moves=[MoveReview(choice.played.moves[0], choice.loss, mark_of(choice.loss - margin)) for choice in choices],
        accuracy=accuracies([position.score for position in positions], start.turn),
        nodes=nodes,
    )


def is_good_move(board: chess.Board, move: chess.Move, engine: Analyser, nodes: int | None = None) -> bool:
    """Return whether a move is about as good as the best, so that a review with these `nodes` would not mark it."""
    nodes = _NODE_FACTOR_FOR_ONE_MOVE * (nodes or usual_nodes(engine, board, positions=1))
    return review_game(board, [move], engine, nodes).moves[0].mark is None


def _check_legal(start: chess.Board, moves: Sequence[chess.Move]) -> None:
    board = start.copy(stack=False)
    for move in moves:
        if move not in list(board.legal_moves):
            raise InputError(f"Illegal move {move} in {board.fen()!r}.")
        board.push(move)
