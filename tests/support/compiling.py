"""Fill an empty kernel cache in two processes, which compile half each. Otherwise each test process compiles all."""

import multiprocessing
import tempfile
from pathlib import Path


def data_kernels():
    from DeepCrazyhouse import load_pgn_dataset, planes_to_board
    from DeepCrazyhouse.training.evaluation import evaluate_model
    from driving import bundled_text, convert, invoke

    with tempfile.TemporaryDirectory() as scratch:
        pgn = Path(scratch, "games.pgn")
        pgn.write_bytes(b"[Event " + bundled_text().split(b"[Event ")[1])
        data = Path(scratch, "data")
        convert(pgn, data)
        evaluate_model(Path("bundled"), data)
        invoke("train", data, "-o", Path(scratch, "run"), "--config=sparse", "--steps=1", "--set=width=32")
        planes_to_board(load_pgn_dataset(data_dir=data).x[0])


def search_kernels():
    from crazyengine.convolutional.constant import ConstantEvaluator
    from crazyengine.evaluation.loading import open_network
    from crazyengine.kinds import find_layout
    from crazyengine.player.compilation import compile_search
    from DeepCrazyhouse.kinds.table import to_int8
    from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
    from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
    from evaluators import Material, lively_model

    compile_search(ConstantEvaluator(find_layout(None, "chess")))
    compile_search(open_network(to_int8(lively_model(first_release=True), None).SerializeToString()))
    player = SelfPlay(SelfPlayConfig(simulations=2, cpu_count=1), "crazyhouse")
    player.play(Material("crazyhouse"), GameRequest(name="", seed=[], store=len, games=1))


if __name__ == "__main__":
    halves = [multiprocessing.Process(target=half) for half in (data_kernels, search_kernels)]
    for half in halves:
        half.start()
    for half in halves:
        half.join()
