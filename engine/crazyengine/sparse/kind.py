"""Sparse networks as a kind."""

from typing import Any, cast

import chess
import numpy as np

from crazyengine.errors import InputError
from crazyengine.interfaces import Evaluator, NetworkKind
from crazyengine.jit import Array
from crazyengine.rules.boards import move_to_chess, position_from_board
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.sparse.network import SparseNetwork
from crazyengine.sparse.simulations import SparseSimulations
from crazyengine.tunables import SearchSettings


def _fastest_form(network: Evaluator) -> SparseNetwork:
    """Hand a model's arrays to the kernels. They are far faster than ONNX Runtime, and only they serve the search."""
    if isinstance(network, SparseNetwork):
        return network
    import onnx  # This takes a while, and a convolutional network does without it.

    model = cast(Any, network)
    tensors = onnx.load_model_from_string(model.content).graph.initializer
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    return SparseNetwork(model.layout, arrays, metadata=model.metadata, name=model.name)


def _move_logits(network: Evaluator, board: chess.Board, logits: Array) -> tuple[list[chess.Move], Array]:
    codes = np.empty(MAX_MOVES, np.int16)
    count = legal_moves(position_from_board(board)[0], codes)
    if not count:
        raise InputError(f"There is no legal move in {board.fen()!r}.")
    return [move_to_chess(code, board.chess960) for code in codes[:count].tolist()], logits


SPARSE = NetworkKind(
    name="sparse",
    fastest_form=_fastest_form,
    stand_in=_fastest_form,  # Several threads may use one network.
    move_logits=_move_logits,
    boards_per_call=1,  # A batch gains nothing, and the rows differ in length.
    runs_on_gpu=False,
    simulations=SparseSimulations,
    cache_share=0.0,
    # The policy knows less, and the searches are far larger. So they look wider, and learn as they go.
    search_settings=SearchSettings(
        cpuct=1.75,
        fpu_reduction=0.33,
        policy_temperature=1.85,
        check_prior_floor=0.03,
        lcb_margin=0.8,
        history_weight=8.0,
        bias_weight=0.75,
        transpositions=1.0,
        volatility_weight=0.94,
    ),
    analysis_nodes=50_000,
    tuning_nodes=2000,
    last_doubling_depth=16,
)
