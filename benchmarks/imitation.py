"""How well `imitate` learns a player's moves: python benchmarks/recipes/imitation.py FOLDER PLAYER GAMES.pgn"""

import argparse
import collections
from pathlib import Path

import chess.engine

from crazyengine import Engine
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import pgn_games
from measuring import run_command, show

GAMES = 200


def first_moves_of_player(data: Path, player: str) -> list[chess.Move]:
    """The first move of each game that the player began as White from the usual position."""
    dataset = Dataset(data)
    moves = []
    for part in dataset.parts(None):
        for game in pgn_games(dataset.games(part, with_tags=True)):
            if game.headers["White"].casefold() == player.casefold() and game.board() == chess.Board():
                moves.append(game.variations[0].move)
    return moves


def first_moves_of_model(model: str) -> list[chess.Move]:
    """No option is set, so the engine plays as the model tells it to."""
    with Engine(Path(model)) as engine:
        played = [engine.play(chess.Board(), chess.engine.Limit(time=1)) for _ in range(GAMES)]
    return [each.move for each in played if each.move]


def total_variation(first: list[chess.Move], second: list[chess.Move]) -> float:
    first_counts = collections.Counter(first)
    second_counts = collections.Counter(second)
    gaps = (first_counts[move] / len(first) - second_counts[move] / len(second) for move in {*first, *second})
    return sum(map(abs, gaps)) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("player")
    parser.add_argument("games", type=Path)
    args = parser.parse_args()

    result = run_command("imitate", args.games, "--player", args.player, "-o", args.folder, "--variant", "chess")
    print(f"{result['games']:,} games, of which {result['held_out_games']:,} are held out")
    show("held-out moves that the start predicts, %", 100 * result["policy_acc_before"])
    show("held-out moves that the model predicts, %", 100 * result["policy_acc"])
    show("the gain, points", 100 * (result["policy_acc"] - result["policy_acc_before"]), at_least=3)
    own = first_moves_of_player(args.folder / "data", args.player)
    played = first_moves_of_model(result["quantized_model"])
    show(f"first moves of {GAMES} games, total variation", total_variation(own, played), at_most=0.15)


if __name__ == "__main__":
    main()
