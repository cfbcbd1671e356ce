"""Search speed on one core, alone and beside bare ONNX Runtime: python benchmarks/search.py MODEL..."""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import onnxruntime

from crazyengine.encoding.layouts import find_layout
from crazyengine.inference import INPUT, POLICY, VALUE, Network
from crazyengine.search.forest import ConstantEvaluator, Evaluator, Forest, compile_search
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.openings import sampled_openings
from measuring import show, use_one_core

ROUNDS, PLIES = 9, 30


def search_speeds(evaluator: Evaluator, games: list[Game], leaves: int, simulations: int) -> tuple[float, float]:
    """Simulations and evaluations per second, in a forest whose memory has been used once."""
    forest = Forest(evaluator, len(games), 256 << 20, leaves)
    for _ in range(2):
        forest.clear()
        began, forest.evaluations = time.perf_counter(), 0
        for t, game in enumerate(games):
            forest.set_game(t, game.start, game.moves)
            forest.begin(t, simulations)
        forest.run()
    seconds = time.perf_counter() - began
    return sum(map(forest.simulations, range(len(games)))) / seconds, forest.evaluations / seconds


def bare_speed(
    session: onnxruntime.InferenceSession, planes: np.ndarray[tuple[int, ...], np.dtype[np.float32]]
) -> float:
    began, batches = time.perf_counter(), 4096 // len(planes)
    for _ in range(batches):
        session.run([VALUE, POLICY], {INPUT: planes})
    return batches * len(planes) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="*")
    use_one_core()
    compile_search()
    for variant in ("chess", "crazyhouse"):
        evaluator = ConstantEvaluator(find_layout(None, variant))
        games = [Game(board) for board in sampled_openings(128, variant, None, PLIES, 0)]
        speed = statistics.median(search_speeds(evaluator, games, 1, 400)[0] for _ in range(ROUNDS))
        show(f"constant evaluator, {variant}, 128 trees of 400, simulations/s", speed, 400_000)
        speed = statistics.median(search_speeds(evaluator, [game], 16, 50_000)[0] for game in games[:ROUNDS])
        show(f"constant evaluator, {variant}, one tree of 50,000, simulations/s", speed, 400_000)
    for path in parser.parse_args().models:
        network, options = Network(path, threads=1), onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        games = [Game(board) for board in sampled_openings(32, network.layout.variant, network, PLIES, 0)]
        for trees, leaves in ((1, 16), (32, 1)):
            planes = network.layout.encode(np.repeat(games[0].start, trees * leaves))
            rounds = [
                (
                    bare_speed(session, planes),
                    search_speeds(network, (games[i:] + games)[:trees], leaves, 4096 // trees)[1],
                )
                for i in range(ROUNDS)
            ]
            name = f"{path.name}, {trees} tree(s), batches of {len(planes)}"
            show(f"{name}: bare, positions/s", statistics.median(bare for bare, _ in rounds))
            show(f"{name}: in search, % of that", 100 * statistics.median(ours / bare for bare, ours in rounds), 85)


if __name__ == "__main__":
    main()
