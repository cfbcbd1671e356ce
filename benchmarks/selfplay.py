"""One generation of self-play on all cores, beside bare ONNX Runtime: python benchmarks/selfplay.py MODEL"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from crazyengine.cores import usable_cores
from crazyengine.inference import Network
from crazyengine.interfaces import INPUT, POLICY, VALUE, WDL
from DeepCrazyhouse.nets.verify import probe_inputs
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from measuring import show

# isort: split
import onnxruntime  # It comes last, so that its telemetry has been turned off.

BARE_BATCHES = 2000


def bare_speed(path: Path, planes: np.ndarray[tuple[int, ...], np.dtype[np.float32]]) -> float:
    """The positions per second with a separate call on each core, which is faster than one call on all cores."""
    options = onnxruntime.SessionOptions()
    cores = usable_cores()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run_batch(_: int) -> None:
        session.run([VALUE, POLICY, WDL], {INPUT: planes})

    with ThreadPoolExecutor(cores) as pool:
        began = time.perf_counter()
        list(pool.map(run_batch, range(cores * BARE_BATCHES)))
    return cores * BARE_BATCHES * len(planes) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    path = parser.parse_args().model
    config = RLConfig(context="cpu")
    network = Network(path, threads=1)
    games = config.games_per_generation
    player = SelfPlay(config, network.layout.variant)
    probe = probe_inputs(network.layout)
    planes = np.resize(probe, (config.chosen_runtime().games_per_thread, *probe.shape[1:]))
    player.play(network, GameRequest(name="", seed=[], store=len, games=1))  # This loads the kernels.
    before = bare_speed(path, planes)
    began = time.perf_counter()
    player.evaluations = 0
    player.play(network, GameRequest(name="", seed=[1], store=len, games=games))
    seconds = time.perf_counter() - began
    bare = (before + bare_speed(path, planes)) / 2
    show(f"bare, batches of {len(planes)}, before and after, positions/s", bare)
    show("self-play, games/s", games / seconds)
    show("self-play, evaluations as % of bare", 100 * player.evaluations / seconds / bare, at_least=85)


if __name__ == "__main__":
    main()
