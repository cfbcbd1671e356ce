"""The trainer through its Python interface."""

import sys
from pathlib import Path

import chess.engine
import chess.variant
import numpy as np
import onnx
import pytest

from crazyengine.errors import WorkFailedError
from crazyengine.inference import Network
from DeepCrazyhouse import (
    ConstantSchedule,
    InputError,
    TrainerAgent,
    TrainObjects,
    load_pgn_dataset,
)
from DeepCrazyhouse.backends.base import weights_of
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.table import Architecture, build_network
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.verify import run_model
from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from DeepCrazyhouse.training.evaluation import evaluate_model
from DeepCrazyhouse.training.presets import load_config
from DeepCrazyhouse.training.targets import make_targets
from driving import TINY, backend_for, convert, first_batch, tensorboard_events, tiny_config


def train(data, folder, net=None, objects=None, **settings):
    agent = TrainerAgent(net, data, tiny_config(folder, **settings), objects)
    agent.train()
    return agent.progress


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model_type": "resnet", "optimizer_name": "nag", "max_lr": 0.1, "use_wdl": False, "max_grad_norm": 1},
        {"model_type": "risev2", "blocks": 2, "optimizer_name": "adamw", "select_policy_from_plane": False},
        {"model_type": "risev3", "blocks": 3, "use_mlp_wdl_ply": True, "dropout_rate": 0.1, "layout": "crazyara"},
        {"mask_illegal_moves": False, "use_plys_to_end": False, "schedule": "cosine", "subsample": 0.5},
    ],
    ids=str,
)
def test_each_network_learns_and_its_file_computes_the_same(data, tmp_path, settings):
    config = tiny_config(tmp_path, total_it=80, batch_steps=40, val_positions=10**6, **settings)
    final, (best_k_steps, best) = TrainerAgent(None, data, config, TrainObjects(), use_rtpt=False).train()
    assert final == (2, best["value_loss"], best["policy_loss"], best["value_acc_sign"], best["policy_acc"])
    assert best_k_steps == 2
    exported = evaluate_model(tmp_path / "model.onnx", data)
    untrained = evaluate_model(tmp_path / "network.onnx", data)
    assert exported["policy_loss"] < untrained["policy_loss"] - 0.05
    for name in ("policy_loss", "value_loss", "policy_entropy"):
        assert exported[name] == pytest.approx(best[name], abs=1e-4)


@pytest.mark.parametrize(
    ("model_type", "convolutions", "gates", "large"), [("resnet", 42, 0, 0), ("risev2", 43, 5, 0), ("risev3", 49, 5, 4)]
)
def test_published_sizes(data, model_type, convolutions, gates, large):
    model = build_network(Architecture(model_type=model_type), Dataset(data).layout("crazyara"))
    kinds = [node.op_type for node in model.graph.node]
    arrays = models.arrays(model)
    assert (kinds.count("Conv"), kinds.count("HardSigmoid")) == (convolutions, gates)
    assert sum(array.shape[2:] == (5, 5) for array in arrays.values()) == large
    assert arrays["stem.weight"].shape == (256, 34, 3, 3)


@pytest.mark.parametrize("masked", [True, False])
def test_the_loss_equals_a_plain_computation(data, run, tmp_path, masked, framework):
    layout, batch = first_batch(data)
    batch.results[:20] = NO_RESULT
    config = tiny_config(
        tmp_path, mask_illegal_moves=masked, discount=0.9, q_value_ratio=0, wdl_loss_factor=3, framework=framework
    )
    model = read_model(run)
    # Without momentum, the running statistics after a step are those of the batch.
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "momentum":
                attribute.f = 0
    with backend_for(model, layout, config) as backend:
        prepared = backend.prepare(batch.planes, make_targets(batch, config))
        backend.step(prepared, learning_rate=0, momentum=0.9, step_number=0)
        (reported,) = backend.read_metrics()
        out = run_model(models.with_weights(model, weights_of(backend.state())), batch.planes)
    expected = dict.fromkeys(["policy_loss", "value_loss", "wdl_loss", "plys_to_end_loss"], 0)
    for row, result in enumerate(batch.results):
        logits = out["policy_out"][row]
        moves = batch.policy_indices[row, : batch.move_counts[row]]
        played = logits[moves[batch.targets[row].argmax()]]
        expected["policy_loss"] += (np.logaddexp.reduce(logits[moves] if masked else logits) - played) / 64
        if row >= 20:
            wdl = out["wdl_out"][row]
            left = int(batch.plies_left[row])
            expected["value_loss"] += (out["value_out"][row, 0] - result * 0.9**left) ** 2 / 44
            expected["wdl_loss"] += (np.logaddexp.reduce(wdl) - wdl[result + 1]) / 44
            expected["plys_to_end_loss"] += (out["plys_to_end_out"][row, 0] - min(left, 100) / 100) ** 2 / 44
    expected["loss"] = (
        expected["policy_loss"]
        + config.val_loss_factor * expected["value_loss"]
        + 3 * expected["wdl_loss"]
        + config.plys_to_end_loss_factor * expected["plys_to_end_loss"]
    )
    assert {name: reported[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_sparse_labels_keep_only_the_likeliest_move(data, tmp_path):
    _, batch = first_batch(data, 2)
    batch.targets[:] = 0
    batch.targets[:, :2] = [0.25, 0.75]
    sparse = make_targets(batch, tiny_config(tmp_path, sparse_policy_label=True))
    dense = make_targets(batch, tiny_config(tmp_path, sparse_policy_label=False))
    assert sparse.policy[0, :2].tolist() == [0, 1]
    assert dense.policy[0, :2].tolist() == [0.25, 0.75]


def test_one_short_game_without_validation_trains(tmp_path, caplog):
    (tmp_path / "a.pgn").write_text("1. e4 e5 *\n")
    convert(tmp_path / "a.pgn", tmp_path / "d", keep_unfinished=True, format="planes", layout="chess-v3")
    best = train(tmp_path / "d", tmp_path / "run", total_it=40).best.metrics
    assert (best["policy_acc"], best["value_loss"]) == (1, 0)
    assert "no validation games" in caplog.text
    assert Network(tmp_path / "run").layout.name == "chess-v3"


def test_a_dataset_without_training_games_says_so(tmp_path, pgn_file):
    convert(pgn_file, tmp_path, dataset_type="val", max_games=1)
    with pytest.raises(InputError, match=r"no train games \(its splits: val\)"):
        train(tmp_path, tmp_path / "run")


@pytest.mark.parametrize("bad_rate", [30.0, float("nan")])
def test_a_spike_or_nan_goes_back_to_the_best_weights(data, tmp_path, bad_rate, framework):
    objects = TrainObjects(lambda i: bad_rate if i == 25 else 0.005, ConstantSchedule(0.9))
    progress = train(data, tmp_path, objects=objects, total_it=50, batch_steps=10, framework=framework)
    assert (progress.spikes, progress.best.step) == (1, 50)


@pytest.mark.parametrize("recovery", [True, False])
@pytest.mark.parametrize("rate", [100, 1e9])
def test_a_hopeless_run_fails_and_leaves_its_folder_free(data, tmp_path, rate, recovery):
    with pytest.raises(WorkFailedError, match="diverged"):
        train(data, tmp_path, max_lr=rate, min_lr=rate, use_spike_recovery=recovery)
    assert not (tmp_path / "model.onnx").exists()
    assert train(data, tmp_path).spikes == 0


def test_early_stopping_keeps_the_best(data, tmp_path):
    objects = TrainObjects(lambda i: 0.01 if i < 20 else -0.002, ConstantSchedule(0.5))
    progress = train(data, tmp_path, objects=objects, total_it=500, batch_steps=20, early_stopping=2, spike_thresh=99)
    assert (progress.step, progress.best.step) == (60, 20)
    best = read_checkpoint(Checkpoints(tmp_path).best).arrays["weights/stem.weight"]
    np.testing.assert_array_equal(models.arrays(onnx.load(tmp_path / "model.onnx"))["stem.weight"], best)


def test_a_timed_run_counts_its_time_once(data, tmp_path):
    first = train(data, tmp_path, total_it=None, minutes=0.01)
    assert first.seconds >= 0.6
    assert train(data, tmp_path, total_it=None, minutes=0.01) == first


def test_changed_settings_are_applied_or_refused(data, tmp_path, pgn_file):
    train(data, tmp_path)
    assert train(data, tmp_path, total_it=15).step == 15
    with pytest.raises(InputError, match="batch_size was 32 and is now 16"):
        train(data, tmp_path, batch_size=16)
    convert(pgn_file, tmp_path / "other", max_games=5)
    with pytest.raises(InputError, match="the training games changed"):
        train(tmp_path / "other", tmp_path)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(data, tmp_path, caplog):
    train(data, tmp_path, batch_steps=5)
    model = (tmp_path / "model.onnx").read_bytes()
    latest = Checkpoints(tmp_path).latest
    latest.write_bytes(latest.read_bytes()[:-4] + b"oops")
    assert train(data, tmp_path, batch_steps=5).step == 12
    assert "latest.safetensors is damaged" in caplog.text
    assert (tmp_path / "model.onnx").read_bytes() == model


def test_fine_tuning_starts_from_the_models_weights(data, run, tmp_path):
    tuned = train(data, tmp_path / "a", run, policy_head="from_to", total_it=1, val_positions=10**6).best.metrics
    assert tuned["policy_loss"] == pytest.approx(evaluate_model(run, data)["policy_loss"], abs=0.02)
    with pytest.raises(InputError, match="has channels 16, but the settings say 24"):
        train(data, tmp_path / "b", run, channels=24)
    without_wdl = build_network(tiny_config(tmp_path, use_wdl=False), Network(run).layout)
    with pytest.raises(InputError, match="has use_wdl False, but the settings say True"):
        train(data, tmp_path / "b", without_wdl, use_wdl=True)
    with pytest.raises(InputError, match="is int8"):
        train(data, tmp_path / "c", run / "model-int8.onnx")


def test_the_crazyara_preset_trains(data, tmp_path):
    small = ["blocks=2", "channels=16", "batch_size=32", "total_it=3", "val_positions=64", "cpu_count=1"]
    TrainerAgent(None, data, load_config("crazyara", [*small, f"export_dir={tmp_path}"])).train()
    assert Network(tmp_path).layout.name == "crazyhouse-v1"


@pytest.mark.slow
def test_a_users_own_block_and_validation_batches(data, tmp_path, mx):
    class Block(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.policy = mx.gluon.nn.Conv2D(81, 3, padding=1)
            self.value = mx.gluon.nn.Dense(1, "tanh")

        def hybrid_forward(self, f, x):
            return self.value(x), f.flatten(self.policy(x))

    loaded = load_pgn_dataset("val", normalize=True, data_dir=data)
    arrays = mx.gluon.data.ArrayDataset(loaded.x[:200], loaded.y_value[:200], loaded.y_policy[:200])

    def final_policy_loss(block, steps):
        config = tiny_config(tmp_path, total_it=steps)
        agent = TrainerAgent(block, mx.gluon.data.DataLoader(arrays, 50), config, train_data=data)
        (_, _, policy_loss, _, _), _ = agent.train()
        return policy_loss

    early_loss = final_policy_loss(Block(), steps=5)
    continued = Block()  # This block gets the weights of the first from the run's checkpoint.
    assert final_policy_loss(continued, steps=60) < early_loss - 0.1
    best = read_checkpoint(Checkpoints(tmp_path).best).arrays["weights/0"]
    np.testing.assert_array_equal(continued.policy.weight.data().asnumpy(), best)
    value, policy = (output.asnumpy() for output in continued(mx.nd.array(loaded.x[:9])))
    exported = Network(tmp_path)(loaded.x[:9])
    np.testing.assert_allclose(exported["value_out"], value, atol=1e-4)
    np.testing.assert_allclose(exported["policy_out"], policy, atol=1e-4)
    engine = [sys.executable, "-m", "crazyengine.uci", "--model", str(tmp_path / "model.onnx")]
    with chess.engine.SimpleEngine.popen_uci(engine, timeout=300) as player:
        board = chess.variant.CrazyhouseBoard()
        assert board.is_legal(player.play(board, chess.engine.Limit(nodes=20)).move)


def test_tensorboard_gets_scalars_graph_and_histograms(data, tmp_path, framework):
    train(data, tmp_path, framework=framework, log_metrics_to_tensorboard=True, export_grad_histograms=True)
    events = list(tensorboard_events(tmp_path))
    assert any(b"block0.conv1" in event.graph_def for event in events)
    tags = {value.tag for event in events for value in event.summary.value}
    for name in ("loss", "policy_acc", "learning_rate", "momentum", "samples_per_second", "update_ratio"):
        assert f"train/{name}" in tags
    assert {"val/policy_entropy", "val/value_loss", "gradients/stem.weight"} <= tags


class GamesInMemory:
    """A source of games that is no Dataset and reads no file while the run trains."""

    stores_planes = False

    def __init__(self, dataset):
        self.folder = Path("nowhere")
        self.variant = dataset.variant
        self.layout = dataset.layout
        self.parts = dataset.parts
        self.first_split = dataset.first_split
        self._games = {part.file: dataset.games(part) for part in dataset.parts()}
        self._val_samples = dataset.sample_positions("val", TINY["val_positions"])

    def games(self, part):
        return self._games[part.file]

    def samples(self, part):
        return samples_of(self.games(part))

    def sample_positions(self, split, most):
        return self._val_samples


def test_games_in_memory_continue_a_run_as_their_dataset_would(data, tmp_path):
    settings = {"shuffle_buffer": 500, "schedule": "constant", "warmup_fraction": 0}
    whole = train(data, tmp_path / "whole", total_it=12, **settings)
    train(data, tmp_path / "mixed", total_it=6, **settings)
    mixed = train(GamesInMemory(Dataset(data)), tmp_path / "mixed", total_it=12, **settings)
    assert mixed.cursor == whole.cursor
    assert mixed.last == whole.last
