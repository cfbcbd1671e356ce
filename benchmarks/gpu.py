"""Every GPU check and figure, from games that it makes itself: python benchmarks/gpu.py

It needs the extra `dev`. `--device cpu --small` runs the same code on a toy network.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnx
import torch

from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.convolutional.layout import as_plane_layout
from crazyengine.kinds import find_layout
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_match
from DeepCrazyhouse.backends.base import Machine, Targets
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.records import Batch
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.devices import find_device
from DeepCrazyhouse.export.exporter import export_model
from DeepCrazyhouse.kinds.convolutional.loss import loss_and_metrics
from DeepCrazyhouse.kinds.convolutional.pytorch import PyTorchBackend, gather
from DeepCrazyhouse.kinds.table import build_network
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.pytorch.cuda_graphs import CudaGraph
from DeepCrazyhouse.nets.pytorch.evaluator import PyTorchEvaluator
from DeepCrazyhouse.nets.pytorch.graph import TorchGraph
from DeepCrazyhouse.nets.pytorch.library import pytorch_set_up
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.training.agent import TrainerAgent
from DeepCrazyhouse.training.backend_choice import backend_settings
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.presets import load_config
from DeepCrazyhouse.training.targets import make_targets
from measuring import show

LAYOUT = as_plane_layout(find_layout(None, "crazyhouse"))
SMALL = ["blocks=2", "channels=16", "batch_size=64", "val_positions=256", "use_compile=false"]


def calls_per_second(call: Callable[[], object], device: str, seconds: float) -> float:
    wait = torch.get_device_module(device).synchronize
    for _ in range(5):
        call()
    wait()
    began = time.perf_counter()
    calls = 0
    while time.perf_counter() - began < seconds:
        for _ in range(10):
            call()
        wait()
        calls += 10
    return calls / (time.perf_counter() - began)


def generate_games(folder: Path, count: int) -> None:
    config = SelfPlayConfig(context="cpu", simulations=2, max_plies=120, games_per_part=1000)
    with open_store(folder, LAYOUT.variant, 0.05) as store:
        request = GameRequest(name="random", seed=[], store=lambda games: store.add("random", games), games=count)
        SelfPlay(config, LAYOUT.variant).play(ConstantEvaluator(LAYOUT), request)


def plain_step(model: onnx.ModelProto, batch: Batch, config: TrainConfig) -> Callable[[], None]:
    """Eager float32 with PyTorch's own defaults and AdamW, on a batch that is already on the device."""
    device = torch.device(config.context)
    graph = TorchGraph(model, device)
    graph.memory_format = torch.contiguous_format
    weights = [graph.arrays[name].requires_grad_() for name in models.learned_names(model)]
    planes = torch.tensor(batch.planes, device=device)
    targets = [torch.tensor(array, device=device) for array in make_targets(batch, config)]
    optimizer = torch.optim.AdamW(weights)

    def step() -> None:
        optimizer.zero_grad()
        outputs = graph(planes, {}, training=True)
        loss_and_metrics(torch, gather, outputs, Targets(*targets), backend_settings(config))["loss"].backward()
        optimizer.step()

    return step


def measure_training(data: Path, batch: Batch, config: TrainConfig, seconds: float) -> None:
    device = config.context
    model = build_network(config, LAYOUT)
    plain = config.batch_size * calls_per_second(plain_step(model, batch, config), device, seconds)
    show("plain float32 eager PyTorch, samples/s", plain)
    with pytorch_set_up(device, torch.get_num_threads()):
        backend = PyTorchBackend(
            model, LAYOUT, backend_settings(config), Machine(framework="pytorch", device=device, threads=1)
        )
        inputs = backend.on_device(backend.prepare(batch.planes, make_targets(batch, config)))
        schedule = torch.tensor([1e-4, 0.9], device=device)
        bare = config.batch_size * calls_per_second(lambda: backend.learn(inputs, schedule), device, seconds)
    show("the bare step on one batch, samples/s", bare)
    config.minutes = 8 * seconds / 60
    config.snapshots_per_doubling = 0  # Most snapshots fall into the first seconds, which is all this run has.
    agent = TrainerAgent(None, data, config)
    agent.train()
    ours = agent.progress.step * config.batch_size / agent.progress.seconds
    show("training end to end, samples/s", ours)
    show("  as % of the bare step", 100 * ours / bare, at_least=90)
    show("  over plain PyTorch", ours / plain, at_least=2)


def measure_playing(run: Path, batch: Batch, config: SelfPlayConfig, seconds: float) -> None:
    device = config.context
    runtime = config.chosen_runtime()
    evaluator = PyTorchEvaluator(read_model(run), device)
    parallel_games = runtime.games_per_thread
    planes = torch.tensor(batch.planes[:parallel_games], device=device)
    forward = CudaGraph(evaluator.forward, evaluator.device)
    bare = parallel_games * calls_per_second(lambda: forward(planes), device, seconds)
    show(f"bare inference, batches of {parallel_games}, positions/s", bare)
    player = SelfPlay(config, LAYOUT.variant)
    part_sizes: list[int] = []
    began = time.perf_counter()
    request = GameRequest(
        name="",
        seed=[],
        store=lambda part: part_sizes.append(len(part)),
        goes_on=lambda: time.perf_counter() < began + 8 * seconds,
    )
    player.play(evaluator, request)
    taken = time.perf_counter() - began
    show("self-play, to the end of its last game, games/s", sum(part_sizes) / taken)
    show("  evaluations as % of bare inference", 100 * player.evaluations / taken / bare, at_least=70)
    began = time.perf_counter()
    spec = PlayerSpec(str(run), 16, runtime=runtime)
    result = run_match(spec, spec, MatchSettings(games=parallel_games, opening_plies=4))
    show("arena at 16 nodes, games/s", result["games"] / (time.perf_counter() - began))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true")
    args = parser.parse_args()
    began = time.perf_counter()
    device = find_device(args.device)
    seconds = 0.2 if args.small else 4
    print(torch.__version__, "on", torch.cuda.get_device_name(device) if "cuda" in device else device, flush=True)
    test_workers = "0" if args.small else "4"
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-m",
        "gpu",
        "-n",
        test_workers,
        "tests/DeepCrazyhouse/kinds/convolutional/test_pytorch.py",
    ]
    # The tests must find the installed package, and not the checkout's folder of that name, which lacks the presets.
    environment = os.environ | {"PYTHONSAFEPATH": "1"}
    # The checks share the time in which games are made and kernels compile, and end before anything is timed.
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(tests, cwd=Path(__file__).parents[1], env=environment) as checks,
    ):
        data = Path(scratch, "data")
        run = Path(scratch, "run")
        generate_games(data, 50 if args.small else 15_000)
        settings = [f"context={device}", "framework=pytorch", f"export_dir={run}"]
        if args.small:
            settings += SMALL
        config = load_config("gpu", settings)
        samples = Dataset(data).sample_positions("train", 4096)
        batch = next(BatchMaker(LAYOUT, LAYOUT.policy()).in_order(samples, config.batch_size))
        failed = checks.wait()
        measure_training(data, batch, config, seconds)
        half = export_model(run, Path(scratch, "half.onnx"), precision="float16")
        print(f"float16 ONNX differs from the trainer by at most {half['max_difference']:.2g}.")
        selfplay_config = SelfPlayConfig(context=device, runtime="pytorch", max_plies=20 if args.small else 100)
        measure_playing(run, batch, selfplay_config, seconds)
    show("minutes in all", (time.perf_counter() - began) / 60, at_most=8)
    sys.exit("The checks failed." if failed else 0)


if __name__ == "__main__":
    main()
