"""Convolutional networks as a kind."""

import chess

from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.convolutional.simulations import BatchedSimulations
from crazyengine.encoding.policy import legal_entries
from crazyengine.interfaces import Evaluator, NetworkKind
from crazyengine.jit import Array
from crazyengine.tunables import SearchSettings


def _move_logits(network: Evaluator, board: chess.Board, logits: Array) -> tuple[list[chess.Move], Array]:
    moves, entries = legal_entries(board, network.policy)
    return moves, logits[entries]


CONVOLUTIONAL = NetworkKind(
    name="convolutional",
    fastest_form=lambda network: network,
    stand_in=lambda network: ConstantEvaluator(network.layout),
    move_logits=_move_logits,
    boards_per_call=256,
    runs_on_gpu=True,
    simulations=BatchedSimulations,
    cache_share=0.2,
    search_settings=SearchSettings(),
    analysis_nodes=400,
    tuning_nodes=100,
    last_doubling_depth=9,
)
