"""A fixed search, whose signature changes whenever the search or the network does."""

import time
import zlib

from crazyengine.rules.boards import move_from_chess, position_from_board
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.forest import Evaluator, Forest

_GAME = "e4 e5 Nf3 Nc6 Bc4 Nf6 Ng5 d5 exd5 Nxd5 Nxf7 Kxf7 Qf3+ Ke6 Nc3 Nb4 O-O c6 d4 Qf6"


def bench(evaluator: Evaluator, nodes: int = 1000) -> list[str]:
    board, forest = VARIANTS[evaluator.layout.variant].board_class(), Forest(evaluator)
    start, moves = position_from_board(board), []
    began, total, signature = time.perf_counter(), 0, 0
    for san in _GAME.split():
        moves.append(move_from_chess(board.parse_san(san), board))
        board.push_san(san)
        forest.set_game(0, start, moves)
        forest.begin(0, nodes)
        forest.run()
        total += forest.simulations(0)
        signature = zlib.crc32(str([(line.moves, line.visits) for line in forest.lines(0, 5)]).encode(), signature)
    speed = int(total / (time.perf_counter() - began))
    return [f"Signature: {signature:08x}", f"Nodes/second: {speed}", f"Nodes searched: {total}"]
