"""What a network thinks of positions without a search."""

from collections.abc import Sequence
from typing import NamedTuple

import chess

from crazyengine.evaluation.boards import evaluate_boards
from crazyengine.interfaces import Evaluator
from crazyengine.player.reports import info_of_ended_game


class Evaluation(NamedTuple):
    value: float  # From -1 to 1, for the side to move. Without a legal move, it is the game's result.
    priors: dict[chess.Move, float]  # The policy over the legal moves, the likeliest first.


def evaluations_of(network: Evaluator, boards: Sequence[chess.Board]) -> list[Evaluation]:
    opinions = evaluate_boards(network, [board for board in boards if any(board.legal_moves)])
    evaluations = []
    for board in boards:
        if any(board.legal_moves):
            value, moves, priors = next(opinions)
            evaluations.append(Evaluation(value, dict(zip(moves, priors.tolist(), strict=True))))
        else:
            evaluations.append(Evaluation(info_of_ended_game(board)["q"], {}))
    return evaluations
