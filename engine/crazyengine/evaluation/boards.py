"""A network's opinion of a python-chess board, for either kind of network."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import chess
import numpy as np

from crazyengine.errors import WorkFailedError
from crazyengine.evaluation.crazyara import board_to_planes
from crazyengine.interfaces import POLICY, VALUE, Evaluator
from crazyengine.jit import Array


class BoardEvaluation(NamedTuple):
    value: float  # For the side to move.
    moves: list[chess.Move]  # The legal moves, likeliest first.
    priors: Array


def evaluate_board(network: Evaluator, board: chess.Board) -> BoardEvaluation:
    """Return the value and the priors. Raises InputError without a legal move, and WorkFailedError for NaN."""
    return next(evaluate_boards(network, [board]))


def evaluate_boards(network: Evaluator, boards: Sequence[chess.Board]) -> Iterator[BoardEvaluation]:
    size = network.layout.kind.boards_per_call
    for start in range(0, len(boards), size):
        batch = boards[start : start + size]
        outputs = network(
            np.stack([board_to_planes(board, layout=network.layout.name) for board in batch]), [VALUE, POLICY]
        )
        for row, board in enumerate(batch):
            yield _read_outputs(network, board, outputs[VALUE][row].item(), outputs[POLICY][row].astype(float))


def _read_outputs(network: Evaluator, board: chess.Board, value: float, logits: Array) -> BoardEvaluation:
    if not np.isfinite(logits).all():
        raise WorkFailedError("The network's output is not a number.")
    moves, logits = network.layout.kind.move_logits(network, board, logits)
    weights = np.exp(logits - logits.max())
    ranking = np.argsort(-weights, kind="stable")
    return BoardEvaluation(value, [moves[i] for i in ranking], weights[ranking] / weights.sum())
