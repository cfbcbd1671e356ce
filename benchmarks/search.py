"""Search speed on one core, alone and beside bare ONNX Runtime: python benchmarks/search.py MODEL..."""

import argparse
import statistics
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.inference import Network
from crazyengine.interfaces import INPUT, POLICY, VALUE, Evaluator
from crazyengine.kinds import find_layout
from crazyengine.player.compilation import compile_search
from crazyengine.search.forest import Forest
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.openings import sampled_openings
from measuring import show, use_one_core

# isort: split
import onnxruntime  # It comes last, so that its telemetry has been turned off.

ROUNDS = 9
PLIES = 30


class SearchSpeed(NamedTuple):
    simulations_per_second: float
    evaluations_per_second: float


def search_speed(evaluator: Evaluator, games: list[Game], *, leaves: int, simulations: int) -> SearchSpeed:
    """Only the second search is timed, so that the forest's memory has been touched before."""
    forest = Forest(evaluator, len(games), 256 << 20, leaves)
    for _ in range(2):
        forest.clear()
        began = time.perf_counter()
        evaluations_before = forest.evaluations
        for tree, game in enumerate(games):
            forest.set_game(tree, game.start, game.moves)
            forest.begin(tree, simulations)
        forest.run()
    seconds = time.perf_counter() - began
    total_simulations = sum(forest.simulations(tree) for tree in range(len(games)))
    evaluations = forest.evaluations - evaluations_before
    return SearchSpeed(simulations_per_second=total_simulations / seconds, evaluations_per_second=evaluations / seconds)


def bare_speed(
    session: onnxruntime.InferenceSession, planes: np.ndarray[tuple[int, ...], np.dtype[np.float32]]
) -> float:
    began = time.perf_counter()
    batches = 4096 // len(planes)
    for _ in range(batches):
        session.run([VALUE, POLICY], {INPUT: planes})
    return batches * len(planes) / (time.perf_counter() - began)


def measure_search_alone(variant: str) -> None:
    evaluator = ConstantEvaluator(find_layout(None, variant))
    games = [Game(board) for board in sampled_openings(128, variant, None, PLIES, seed=0)]
    cases = {
        "128 trees of 400": [search_speed(evaluator, games, leaves=1, simulations=400) for _ in range(ROUNDS)],
        "one tree of 50,000": [
            search_speed(evaluator, [game], leaves=16, simulations=50_000) for game in games[:ROUNDS]
        ],
    }
    for name, speeds in cases.items():
        median = statistics.median(speed.simulations_per_second for speed in speeds)
        show(f"constant evaluator, {variant}, {name}, simulations/s", median, at_least=400_000)


def measure_with_model(path: Path, *, trees: int, leaves: int) -> None:
    network = Network(path, threads=1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    games = [Game(board) for board in sampled_openings(32, network.layout.variant, network, PLIES, seed=0)]
    planes = network.layout.encode(np.repeat(games[0].start, trees * leaves))
    bare_speeds = []
    ratios = []
    for i in range(ROUNDS):
        bare = bare_speed(session, planes)
        roots = (games[i:] + games)[:trees]
        speed = search_speed(network, roots, leaves=leaves, simulations=4096 // trees)
        bare_speeds.append(bare)
        ratios.append(speed.evaluations_per_second / bare)
    name = f"{path.name}, {trees} tree(s), batches of {len(planes)}"
    show(f"{name}: bare, positions/s", statistics.median(bare_speeds))
    show(f"{name}: in search, % of that", 100 * statistics.median(ratios), at_least=85)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="*")
    models = parser.parse_args().models
    use_one_core()
    compile_search(ConstantEvaluator(find_layout(None, "chess")))
    for variant in ("chess", "crazyhouse"):
        measure_search_alone(variant)
    for path in models:
        measure_with_model(path, trees=1, leaves=16)
        measure_with_model(path, trees=32, leaves=1)


if __name__ == "__main__":
    main()
