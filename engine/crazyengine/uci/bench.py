"""A fixed search, whose signature changes whenever the search or the network does."""

import time
import zlib

from crazyengine.rules.boards import move_from_chess, position_from_board
from crazyengine.rules.variants import playable_variants
from crazyengine.search.forest import Evaluator, Forest

_GAME = "e2e4 e7e5 g1f3 b8c6 f1c4 g8f6 f3g5 d7d5 e4d5 f6d5 g5f7 e8f7 d1f3 f7e6 b1c3 c6b4 e1g1 c7c6 d2d4 d8f6"


def bench(evaluator: Evaluator, nodes: int = 1000) -> list[str]:
    board, forest = playable_variants(evaluator.layout.variant)[0].board_class(), Forest(evaluator)
    start, moves = position_from_board(board), []
    began, total, signature = time.perf_counter(), 0, 0
    for uci in _GAME.split():
        # Where a variant does not allow the game's move, it goes its own way.
        move = min(board.legal_moves, key=lambda move: (move.uci() != uci, move.uci()))
        moves.append(move_from_chess(move, board))
        board.push(move)
        if board.is_game_over():
            break
        forest.set_game(0, start, moves)
        forest.begin(0, nodes)
        forest.run()
        total += forest.simulations(0)
        signature = zlib.crc32(str([(line.moves, line.visits) for line in forest.lines(0, 5)]).encode(), signature)
    speed = int(total / (time.perf_counter() - began))
    return [f"Signature: {signature:08x}", f"Nodes/second: {speed}", f"Nodes searched: {total}"]
