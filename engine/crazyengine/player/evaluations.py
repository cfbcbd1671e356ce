"""What a network thinks of positions without a search."""

from collections.abc import Sequence
from typing import NamedTuple

import chess
import numpy as np

from crazyengine.encoding.policy import policy_label
from crazyengine.inference import POLICY, VALUE, Evaluator
from crazyengine.jit import Array
from crazyengine.player.reports import info_of_ended_game
from crazyengine.rules.boards import move_to_chess, positions_of_game
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import Position

_BATCH_SIZE = 256


class Evaluation(NamedTuple):
    value: float  # From -1 to 1, for the side to move. Without a legal move, it is the game's result.
    priors: dict[chess.Move, float]  # The policy over the legal moves, the likeliest first.


def evaluate_boards(network: Evaluator, boards: Sequence[chess.Board]) -> list[Evaluation]:
    evaluations = []
    for start in range(0, len(boards), _BATCH_SIZE):
        batch = boards[start : start + _BATCH_SIZE]
        positions = np.concatenate([positions_of_game(board)[-1:] for board in batch])
        outputs = network(network.layout.encode(positions), [VALUE, POLICY])
        for row, board in enumerate(batch):
            priors = _priors(network, positions[row], outputs[POLICY][row], board.chess960)
            value = float(outputs[VALUE][row, 0]) if priors else info_of_ended_game(board)["q"]
            evaluations.append(Evaluation(value, priors))
    return evaluations


def _priors(network: Evaluator, position: Position, policy: Array, chess960: bool) -> dict[chess.Move, float]:
    buffer = np.empty(MAX_MOVES, np.int16)
    moves = buffer[: legal_moves(position, buffer)].tolist()
    if not moves:
        return {}
    if network.layout.is_sparse:
        # Such a network gives a logit for each legal move, in the generator's order.
        logits = policy[: len(moves)].astype(float)
    else:
        logits = policy[[network.policy.index[policy_label(position, move)] for move in moves]].astype(float)
    weights = np.exp(logits - logits.max())
    weights /= weights.sum()
    return {move_to_chess(moves[i], chess960): float(weights[i]) for i in np.argsort(-weights, kind="stable")}
