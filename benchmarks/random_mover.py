"""A UCI engine that plays any legal crazyhouse move."""

import random
import sys

import chess.variant


def main() -> None:
    board = chess.variant.CrazyhouseBoard()
    for line in sys.stdin:
        match line.split():
            case ["uci"]:
                print("option name UCI_Variant type combo default crazyhouse var crazyhouse\nuciok", flush=True)
            case ["isready"]:
                print("readyok", flush=True)
            case ["position", *_]:
                start, _, moves = line.partition(" moves ")
                board.set_fen(start.partition(" fen ")[2] or board.starting_fen)
                for move in moves.split():
                    board.push(chess.Move.from_uci(move))
            case ["go", *_]:
                print("bestmove", random.Random(line + board.fen()).choice(list(board.legal_moves)), flush=True)
            case ["quit"]:
                return


if __name__ == "__main__":
    main()
