"""The `bench` command: a fixed set of searches, whose signature changes whenever the search or the network does."""

import time
import zlib

import chess

from crazyengine.interfaces import Evaluator
from crazyengine.rules.boards import move_from_chess, position_from_board
from crazyengine.rules.lookup import playable_variants
from crazyengine.search.forest import Forest

_GAME = "e2e4 e7e5 g1f3 b8c6 f1c4 g8f6 f3g5 d7d5 e4d5 f6d5 g5f7 e8f7 d1f3 f7e6 b1c3 c6b4 e1g1 c7c6 d2d4 d8f6"
_LINES_IN_SIGNATURE = 5


def _next_move(board: chess.Board, uci: str) -> chess.Move:
    """The game's move, or the first in alphabetical order where the variant does not allow that."""
    legal_moves = {move.uci(): move for move in board.legal_moves}
    return legal_moves.get(uci, legal_moves[min(legal_moves)])


def bench(evaluator: Evaluator, nodes: int = 1000) -> list[str]:
    """Search after each move of one game, and return the lines to print."""
    board = playable_variants(evaluator.layout.variant)[0].board_class()
    start = position_from_board(board)
    forest = Forest(evaluator)
    moves = []
    total_nodes = 0
    signature = 0
    began = time.perf_counter()
    for uci in _GAME.split():
        move = _next_move(board, uci)
        moves.append(move_from_chess(move, board))
        board.push(move)
        if board.is_game_over():
            break
        forest.set_game(0, start, moves)
        forest.begin(0, nodes)
        forest.run()
        total_nodes += forest.simulations(0)
        found = [(line.moves, line.visits) for line in forest.lines(0, _LINES_IN_SIGNATURE)]
        signature = zlib.crc32(str(found).encode(), signature)
    speed = int(total_nodes / (time.perf_counter() - began))
    return [f"Signature: {signature:08x}", f"Nodes/second: {speed}", f"Nodes searched: {total_nodes}"]
