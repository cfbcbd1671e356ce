"""A UCI engine whose scores are known: a move is worth 100 if it captures, and nothing otherwise."""

import sys

import chess.variant

board = chess.variant.CrazyhouseBoard()
multipv = 1
for line in sys.stdin:
    match line.split():
        case ["uci"]:
            print("id name Greedy\noption name MultiPV type spin default 1 min 1 max 9")
            print("option name UCI_Variant type combo default chess var chess var crazyhouse\nuciok")
        case ["isready"]:
            print("readyok")
        case ["setoption", "name", "MultiPV", "value", value]:
            multipv = int(value)
        case ["position", *_]:
            start, _, moves = line.partition(" moves ")
            board.set_fen(start.partition(" fen ")[2] or board.starting_fen)
            for move in moves.split():
                board.push_uci(move)
        case ["go", *_]:
            ranked = sorted(board.legal_moves, key=lambda move: (not board.is_capture(move), move.uci()))
            for place, move in enumerate(ranked[:multipv]):
                print(f"info depth 1 multipv {place + 1} score cp {100 * board.is_capture(move)} pv {move}")
            print("bestmove", ranked[0])
    sys.stdout.flush()
