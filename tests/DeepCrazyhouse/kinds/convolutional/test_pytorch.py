"""The PyTorch back end and evaluator, against Gluon and ONNX Runtime. Tests with a `device` also run on a GPU."""

import copy
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
import torch
from onnx.helper import make_attribute

from crazyengine.inference import Network
from DeepCrazyhouse import InputError, TrainerAgent
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_arena
from DeepCrazyhouse.backends.base import Machine, weights_of
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.convolutional.graph import FAMILIES
from DeepCrazyhouse.kinds.convolutional.pytorch import PyTorchBackend
from DeepCrazyhouse.kinds.table import build_network
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.pytorch.evaluator import PyTorchEvaluator, padded_size
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.to_dataset import make_games
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.training.backend_choice import backend_settings
from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from DeepCrazyhouse.training.evaluation import evaluate_model
from DeepCrazyhouse.training.presets import load_config
from DeepCrazyhouse.training.targets import make_targets
from driving import ROOT, backend_for, cli, first_batch, stored_games, tiny_config, uci_moves

PLAIN = {"framework": "pytorch", "use_bf16": False, "use_compile": False}


class TrainingOutcome(NamedTuple):
    metrics: list  # one mapping for each step
    outputs: dict  # after the last step
    state: dict  # after the last step


def after_steps(data, model, config, steps=6):
    """Train for a few steps on the dataset's first batches."""
    dataset = Dataset(data)
    layout = dataset.layout()
    policy = layout.policy(not config.select_policy_from_plane)
    stream = BatchStream(dataset, dataset.parts("train")[:1], BatchMaker(layout, policy), 32)
    with backend_for(model, layout, config) as backend:
        for number, (batch, _) in enumerate(itertools.islice(stream.batches(Cursor()), steps)):
            prepared = backend.prepare(batch.planes, make_targets(batch, config))
            if number == 0:
                backend.warm_up(prepared)
            backend.step(prepared, 0.002 + 0.001 * number, 0.9 - 0.01 * number, number)
        return TrainingOutcome(backend.read_metrics(), backend.predict(batch.planes), backend.state())


def smoothed(model):
    """Replace each ReLU by Softplus. A rounding error can flip a ReLU, and adaptive optimizers amplify that."""
    model = copy.deepcopy(model)
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Relu", "Softplus")
    return model


def assert_moved_alike(ours, theirs, start):
    """Assert that the weights of two states have moved in nearly the same way from those of the model `start`."""
    initial = models.arrays(start)

    def change(state):
        weights = weights_of(state)
        return np.concatenate([(weights[name] - initial[name]).ravel() for name in weights_of(theirs)])

    assert np.linalg.norm(change(ours) - change(theirs)) < 0.1 * np.linalg.norm(change(theirs))


def assert_close(ours, theirs, share):
    """Assert that each array is off by at most a share of its norm."""
    assert ours.keys() == theirs.keys()
    for name, array in theirs.items():
        assert np.linalg.norm(ours[name] - array) <= share * np.linalg.norm(array) + 1e-5, name


def assert_same_training(ours, theirs, share):
    for own, other in zip(ours.metrics, theirs.metrics, strict=True):
        assert own == pytest.approx(other, rel=share, abs=1e-5)
    assert_close(ours.outputs, theirs.outputs, share)
    assert_close(ours.state, theirs.state, 10 * share)


@pytest.mark.usefixtures("mx")
@pytest.mark.parametrize("optimizer", ["muon", "adamw", "nag"])
@pytest.mark.parametrize("model_type", FAMILIES)
def test_both_frameworks_take_the_same_steps(data, tmp_path, model_type, optimizer):
    variety = {
        "muon": {"use_mlp_wdl_ply": True},
        "adamw": {"mask_illegal_moves": False, "use_wdl": False, "max_grad_norm": 0.5},
        # The flat policy is not tested with Adam, which blows up the rounding errors of its nearly zero gradients.
        "nag": {"select_policy_from_plane": False, "use_plys_to_end": False},
    }
    settings = {"model_type": model_type, "blocks": 2, "optimizer_name": optimizer, **variety[optimizer]}
    pytorch = tiny_config(tmp_path, framework="pytorch", **settings)
    gluon = tiny_config(tmp_path, framework="gluon", **settings)
    model = build_network(pytorch, Dataset(data).layout())
    smooth = smoothed(model)
    assert_same_training(after_steps(data, smooth, pytorch), after_steps(data, smooth, gluon), 2e-3)
    ours = after_steps(data, model, pytorch)
    theirs = after_steps(data, model, gluon)
    assert ours.metrics[-1]["loss"] == pytest.approx(theirs.metrics[-1]["loss"], rel=2e-3)
    assert_moved_alike(ours.state, theirs.state, model)


@pytest.mark.usefixtures("mx")
def test_a_run_moves_between_frameworks(data, tmp_path):
    def train(folder, framework, steps):
        settings = {"schedule": "constant", "warmup_fraction": 0, "max_lr": 0.003, "framework": framework}
        TrainerAgent(None, data, tiny_config(tmp_path / folder, total_it=steps, **settings)).train()
        return read_checkpoint(Checkpoints(tmp_path / folder).latest)

    train("moved", "gluon", 3)
    train("moved", "pytorch", 6)
    moved = train("moved", "gluon", 9)
    stayed = train("stayed", "gluon", 9)
    assert moved.progress.cursor == stayed.progress.cursor
    assert_moved_alike(moved.arrays, stayed.arrays, read_model(tmp_path / "stayed/network.onnx"))


@pytest.mark.parametrize("compiles", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_replayed_padded_and_compiled_steps_equal_plain_ones(data, run, tmp_path, device, compiles):
    model = smoothed(read_model(run))
    fast = PLAIN | {"context": device, "use_compile": compiles}
    ours = after_steps(data, model, tiny_config(tmp_path, **fast))
    theirs = after_steps(data, model, tiny_config(tmp_path, **PLAIN))
    assert_same_training(ours, theirs, 2e-3)


def test_bfloat16_stays_near_float32(data, run, tmp_path, device):
    model = read_model(run)

    def losses(settings):
        outcome = after_steps(data, model, tiny_config(tmp_path, **settings), steps=3)
        return [metrics["loss"] for metrics in outcome.metrics]

    bfloat16 = losses(PLAIN | {"context": device, "use_bf16": True})
    float32 = losses(PLAIN)
    assert bfloat16 != float32
    assert bfloat16 == pytest.approx(float32, rel=0.02)


@pytest.mark.parametrize("optimizer", ["muon", "nag"])
def test_a_step_never_asks_the_device_for_a_value(data, run, tmp_path, optimizer):
    """PyTorch's meta device has no values, and refuses tensors that were left on the CPU."""
    layout, batch = first_batch(data)
    config = tiny_config(tmp_path, optimizer_name=optimizer, max_grad_norm=1)
    backend = PyTorchBackend(
        read_model(run), layout, backend_settings(config), Machine(framework="pytorch", device="meta", threads=1)
    )
    backend.step(backend.prepare(batch.planes, make_targets(batch, config)), 0.01, 0.9, 0)
    with pytest.raises(NotImplementedError, match="meta"):
        backend.read_metrics()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_a_step_on_cuda_never_synchronizes(data, run, tmp_path):
    layout, batch = first_batch(data)
    config = tiny_config(tmp_path, context="cuda", use_compile=False)
    with backend_for(read_model(run), layout, config) as backend:
        try:
            for number in range(10):
                torch.cuda.set_sync_debug_mode("error" if number > 4 else "default")
                backend.step(backend.prepare(batch.planes, make_targets(batch, config)), 0.01, 0.9, number)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert len(backend.read_metrics()) == 10


def test_the_gpu_preset_learns_continues_and_exports(data, tmp_path, device):
    small = ["blocks=2", "channels=16", "batch_size=32", "val_positions=256", "dropout_rate=0.05"]
    for steps in (30, 70):
        overrides = [f"total_it={steps}", f"export_dir={tmp_path}", f"context={device}", "framework=pytorch"]
        agent = TrainerAgent(None, data, load_config("gpu", [*small, *overrides, "use_compile=false", "cpu_count=1"]))
        agent.train()
    assert agent.progress.step == 70
    assert agent.machine.device.partition(":")[0] == device
    trained = evaluate_model(tmp_path / "model.onnx", data)
    untrained = evaluate_model(tmp_path / "network.onnx", data)
    assert trained["policy_loss"] < untrained["policy_loss"] - 0.05


def test_the_evaluator_gives_each_thread_its_own_results(data, run, device):
    planes = first_batch(data, 100)[1].planes
    evaluator = Runtime(device, "pytorch").load(run)
    expected = Network(run)(planes)
    pieces = [slice(start, start + 3 + start % 40) for start in range(50)]
    with ThreadPoolExecutor(4) as pool:
        for rows, outputs in zip(pieces, pool.map(lambda rows: evaluator(planes[rows]), pieces), strict=True):
            for name, values in expected.items():
                np.testing.assert_allclose(outputs[name], values[rows], atol=0.05 if device == "cuda" else 1e-4)


def test_an_attribute_that_would_be_ignored_is_refused(run):
    model = read_model(run)
    gemm = next(node for node in model.graph.node if node.op_type == "Gemm")
    gemm.attribute.append(make_attribute("alpha", 0.5))
    with pytest.raises(InputError, match=r"Gemm .* no counterpart"):
        Runtime("cpu", "pytorch").load(model)


def test_batches_are_padded_to_few_sizes_with_little_waste():
    assert all(rows <= padded_size(rows) <= max(1.25 * rows, rows + 15) for rows in range(1, 5000))
    assert len({padded_size(rows) for rows in range(1, 513)}) <= 16


def test_self_play_and_matches_run_on_the_device(run, tmp_path, device, monkeypatch):
    batch_sizes = []
    evaluate = PyTorchEvaluator.__call__

    def recording(evaluator, planes, outputs=None):
        batch_sizes.append(len(planes))
        return evaluate(evaluator, planes, outputs)

    monkeypatch.setattr(PyTorchEvaluator, "__call__", recording)
    config = SelfPlayConfig(context=device, runtime="pytorch", parallel_games=100, cpu_count=2, simulations=2)
    config = config.model_copy(update={"max_plies": 30})
    assert make_games(run, tmp_path, config, 200, None)["games"] == 200
    assert max(batch_sizes) == 100
    assert len({uci_moves(game) for game in stored_games(tmp_path)}) == 200
    batch_sizes.clear()
    players = [
        PlayerSpec(str(run / name), 4, runtime=config.chosen_runtime()) for name in ("model.onnx", "network.onnx")
    ]
    result = run_arena(players, MatchSettings(games=16, workers=1))
    assert result["wins"] > result["losses"]
    assert max(batch_sizes) > 4
    with pytest.raises(InputError, match="only float32"):
        config.chosen_runtime().load(run / "model-int8.onnx")


@pytest.mark.slow
def test_the_gpu_benchmark_runs_on_a_cpu():
    script = ROOT / "benchmarks/gpu.py"
    assert cli("--device=cpu", "--small", command=[sys.executable, script]).stdout.count(b"target:") == 4
