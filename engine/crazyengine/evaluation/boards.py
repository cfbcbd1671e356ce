"""A network's opinion of a python-chess board, for either kind of network."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import chess
import numpy as np

from crazyengine.encoding.api import board_to_planes, policy_to_moves
from crazyengine.errors import InputError
from crazyengine.inference import POLICY, VALUE, Evaluator
from crazyengine.jit import Array
from crazyengine.rules.boards import move_to_chess, position_from_board
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES

_BATCH_SIZE = 256


class BoardEvaluation(NamedTuple):
    value: float  # For the side to move.
    moves: list[chess.Move]  # The legal moves, likeliest first.
    priors: Array


def evaluate_board(network: Evaluator, board: chess.Board) -> BoardEvaluation:
    """Raises InputError if the board has no legal move, or if the network's output is not a number."""
    return next(evaluate_boards(network, [board]))


def evaluate_boards(network: Evaluator, boards: Sequence[chess.Board]) -> Iterator[BoardEvaluation]:
    # A sparse network gains nothing from a batch, and its rows differ in length.
    size = 1 if network.layout.is_sparse else _BATCH_SIZE
    for start in range(0, len(boards), size):
        batch = boards[start : start + size]
        outputs = network(
            np.stack([board_to_planes(board, layout=network.layout.name) for board in batch]), [VALUE, POLICY]
        )
        for row, board in enumerate(batch):
            yield _read_outputs(network, board, outputs[VALUE][row].item(), outputs[POLICY][row].astype(float))


def _read_outputs(network: Evaluator, board: chess.Board, value: float, logits: Array) -> BoardEvaluation:
    if not np.isfinite(logits).all():
        raise InputError("The network's output is not a number.")
    weights = np.exp(logits - logits.max())
    if not network.layout.is_sparse:
        return BoardEvaluation(value, *policy_to_moves(board, weights))

    codes = np.empty(MAX_MOVES, np.int16)
    if not legal_moves(position_from_board(board)[0], codes):
        raise InputError(f"There is no legal move in {board.fen()!r}.")
    ranking = np.argsort(-weights, kind="stable")
    moves = [move_to_chess(code, board.chess960) for code in codes[ranking].tolist()]
    return BoardEvaluation(value, moves, weights[ranking] / weights.sum())
