"""Fill an empty kernel cache on two cores, each with its own half. Otherwise both test processes compile it all."""

import multiprocessing
import tempfile
from pathlib import Path


def data_kernels():
    from driving import bundled_text, convert, first_batch

    with tempfile.TemporaryDirectory() as scratch:
        (pgn := Path(scratch, "games.pgn")).write_bytes(b"[Event " + bundled_text().split(b"[Event ")[1])
        convert(pgn, Path(scratch, "data"))
        first_batch(Path(scratch, "data"))


def search_kernels():
    from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
    from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
    from evaluators import Material

    SelfPlay(SelfPlayConfig(simulations=2, cpu_count=1), "crazyhouse").play(
        Material("crazyhouse"), GameRequest("", [], len, 1)
    )


if __name__ == "__main__":
    halves = [multiprocessing.Process(target=half) for half in (data_kernels, search_kernels)]
    for half in halves:
        half.start()
    for half in halves:
        half.join()
