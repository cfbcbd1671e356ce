"""Make the bundled crazyhouse games by letting Fairy-Stockfish play itself.

    python scripts/make_demo_games.py DeepCrazyhouse/demo/crazyhouse-engine-games.pgn.zst

Each game depends only on its number and the engine's build, so a rerun gives the same file.
"""

import argparse
import math
import os
import random
import shutil
from pathlib import Path

import chess.engine
import chess.pgn
import zstandard
from chess.variant import CrazyhouseBoard
from tqdm import trange

MAX_PLIES = 300
OPENING_CANDIDATES = 6
OPENING_TEMPERATURE = 80  # centipawns


def choose(lines: list[chess.engine.InfoDict], rng: random.Random) -> chess.Move:
    """Draw one of the engine's candidate moves, the better ones more often."""
    scores = [line["score"].relative.score(mate_score=10_000) for line in lines]
    weights = [math.exp((score - max(scores)) / OPENING_TEMPERATURE) for score in scores]
    return rng.choices(lines, weights)[0]["pv"][0]


def play(engine: chess.engine.SimpleEngine, number: int, nodes: int) -> chess.pgn.Game:
    rng = random.Random(number)
    opening_plies = rng.randint(6, 12)
    board = CrazyhouseBoard()
    game = chess.pgn.Game.from_board(board)
    node: chess.pgn.GameNode = game
    while not (board.is_game_over() or board.is_repetition() or board.ply() >= MAX_PLIES):
        candidates = OPENING_CANDIDATES if board.ply() < opening_plies else 1
        lines = engine.analyse(board, chess.engine.Limit(nodes=nodes), multipv=candidates, game=number)
        if node is not game:
            node.set_eval(lines[0]["score"])  # PGN puts a position's score after the move that led to it
        move = choose([line for line in lines if "pv" in line], rng)
        board.push(move)
        node = node.add_variation(move)
    game.headers.update(
        Event=f"Engine-made, {nodes} nodes a move",
        Round=str(number),
        White=engine.id["name"],
        Black=engine.id["name"],
        Result=board.result() if board.is_game_over() else "1/2-1/2",
    )
    return game


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--games", type=int, default=3000)
    parser.add_argument("--nodes", type=int, default=3000)
    parser.add_argument("--engine", default="fairy-stockfish")
    args = parser.parse_args()
    # Debian installs the engine in a folder that is often not on the PATH.
    command = shutil.which(args.engine, path=os.pathsep.join([*os.get_exec_path(), "/usr/games"]))
    if command is None:
        parser.error(f"{args.engine} was not found; on Debian, install the package fairy-stockfish")
    with chess.engine.SimpleEngine.popen_uci(command) as engine:
        engine.configure({"Hash": 4, "Contempt": 0})
        games = [str(play(engine, number, args.nodes)) for number in trange(1, args.games + 1, unit="game")]
    args.output.write_bytes(zstandard.compress(("\n\n".join(games) + "\n").encode(), 19))


if __name__ == "__main__":
    main()
