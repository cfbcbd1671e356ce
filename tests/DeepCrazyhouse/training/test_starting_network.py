"""Training on from a model: its defaults, its start as a rival, frozen layers, and a user's own metrics and loss."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from DeepCrazyhouse import InputError, TrainConfig, TrainerAgent, TrainObjects
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.training.logger import read_points
from driving import TINY, convert, export_by_tracing, invoke, settings_of, tiny_config

SMALL = settings_of(batch_size=32, val_positions=64, cpu_count=1, context="cpu")


def validated_steps(run):
    return [point["step"] for point in read_points(run) if "val/loss" in point]


@pytest.mark.slow
def test_a_ruinous_rate_leaves_the_model_as_it_was(data, tmp_path, caplog):
    result = invoke("train", data, "-o", tmp_path, "--init=bundled", "--steps=4", *SMALL, "--set=max_lr=0.3")
    assert result["best_step"] == 0
    assert "Nothing beat" in caplog.text
    before, after = (models.arrays(read_model(model)) for model in ("bundled", tmp_path))
    assert all(np.array_equal(before[name], after[name]) for name in before)
    invoke("report", tmp_path)


def test_little_data_gets_a_gentle_rate_unless_the_run_began_with_another(data, tmp_path):
    def rate_of_run(folder, **settings):
        config = TrainConfig(export_dir=folder, total_it=1, val_positions=32, export_weights=False, **settings)
        TrainerAgent(Path("bundled:crazyhouse"), data, config).train()
        return json.loads((folder / "run.json").read_text())["settings"]["max_lr"]

    assert rate_of_run(tmp_path / "gentle") == rate_of_run(tmp_path / "gentle") == 0.001
    assert rate_of_run(tmp_path / "usual", max_lr=0.004) == rate_of_run(tmp_path / "usual") == 0.004


def test_a_run_whose_start_has_been_replaced_goes_on_without_naming_it(data, tmp_path):
    def train(steps, *more):
        return invoke("train", data, "-o", tmp_path / "run", f"--steps={steps}", *SMALL, *more)

    start = read_model("bundled:crazyhouse")
    models.set_metadata(start, generation="1")
    (tmp_path / "earlier.onnx").write_bytes(start.SerializeToString())
    train(1, "--init", tmp_path / "earlier.onnx")
    with pytest.raises(InputError, match=r"network to start from changed.*without --init"):
        train(2, "--init=bundled:crazyhouse")
    assert train(2)["steps"] == 2


@pytest.mark.slow
def test_a_short_run_validates_often_unless_it_is_told_when(data, tmp_path):
    for name, settings in {"free": {}, "told": {"batch_steps": 1000}}.items():
        TrainerAgent(None, data, tiny_config(tmp_path / name, total_it=100, val_positions=32, **settings)).train()
    assert validated_steps(tmp_path / "free") == list(range(10, 101, 10))
    assert validated_steps(tmp_path / "told") == [100]


def test_a_timed_run_ends_after_max_epochs(data, tmp_path):
    agent = TrainerAgent(None, data, tiny_config(tmp_path, total_it=None, minutes=60, max_epochs=0.01))
    agent.train()
    positions = invoke("info", data)["splits"]["train"]["positions"]
    assert agent.progress.step == np.ceil(0.01 * positions / 32)


def test_another_shape_points_to_distill(data, tmp_path):
    with pytest.raises(InputError, match="distill"):
        invoke("train", data, "-o", tmp_path, "--init=bundled", "--set=channels=16")


def changed_arrays(run):
    start, end = (models.arrays(read_model(run / name)) for name in ("network.onnx", "model.onnx"))
    return {name for name in start if not np.array_equal(start[name], end[name])}


def test_frozen_layers_keep_their_weights_and_statistics(data, tmp_path, framework):
    for name, freeze in {"all": (), "some": "stem,*.bias"}.items():
        TrainerAgent(None, data, tiny_config(tmp_path / name, framework=framework, freeze=freeze, total_it=3)).train()
    trainable = changed_arrays(tmp_path / "all")
    assert any("stem" in name and "mean" in name for name in trainable)
    expected = {name for name in trainable if not name.startswith("stem") and not name.endswith(".bias")}
    assert changed_arrays(tmp_path / "some") == expected


def test_a_sparse_network_can_be_frozen_too(data, tmp_path):
    settings = settings_of(width=32, freeze="position")
    invoke("train", data, "-o", tmp_path, "--config=sparse", "--steps=3", *SMALL, *settings)
    assert {name.partition(".")[0] for name in changed_arrays(tmp_path)} == {"move", "policy", "value"}


@pytest.mark.parametrize(("freeze", "message"), [("stam", "layers are: .*stem"), ("*", "Nothing would be trained")])
def test_freeze_must_name_some_layers(data, tmp_path, freeze, message):
    with pytest.raises(InputError, match=message):
        TrainerAgent(None, data, tiny_config(tmp_path, freeze=freeze)).train()
    assert not list(tmp_path.iterdir())


def test_an_own_metric_is_measured_and_an_own_loss_is_learnt(data, tmp_path, framework):
    def squared_error(outputs, batch):
        return (outputs["value_out"][:, 0] - batch.results) ** 2

    objects = TrainObjects(
        metrics={"squared_error": squared_error, "mean_value": lambda outputs, batch: outputs["value_out"]},
        loss=lambda ops, outputs, targets: 10 * ops.square(outputs["value_out"] - 0.8),
    )
    config = tiny_config(tmp_path, framework=framework, total_it=60, batch_steps=60)
    metrics = TrainerAgent(None, data, config, objects).train().best.metrics
    assert metrics["squared_error"] == pytest.approx(metrics["value_loss"], rel=1e-4)
    assert metrics["mean_value"] > 0.5
    own_losses = [point["train/own_loss"] for point in read_points(tmp_path) if "train/own_loss" in point]
    assert own_losses[-1] < own_losses[0] / 3


class Mixer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Linear(34, 8)
        self.norm = torch.nn.LayerNorm(8)
        self.policy = torch.nn.Linear(8, 81)
        self.value = torch.nn.Linear(8, 1)

    def forward(self, planes):
        squares = torch.nn.functional.gelu(self.norm(self.embed(planes.flatten(2).transpose(1, 2))))
        summary = torch.nn.functional.gelu(squares.mean(1), approximate="tanh")
        return self.value(summary).tanh(), self.policy(squares).transpose(1, 2).flatten(1)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("opset", [14, 17, 20])
def test_an_imported_graph_may_hold_layer_norm_and_gelu(data, tmp_path, framework, opset):
    if opset == 20 and torch.__version__ < "2.4":
        pytest.skip("this PyTorch cannot write the opset")
    file = tmp_path / "mixer.onnx"
    torch.manual_seed(0)
    export_by_tracing(Mixer(), (torch.zeros(1, 34, 8, 8),), file, opset_version=opset)
    settings = {key: value for key, value in TINY.items() if key not in ("blocks", "channels")}
    options = settings_of(**settings, framework=framework, layout="crazyhouse-v1", max_lr=0.01)
    # Training checks the exported model against the back end, and so the two against each other.
    invoke("train", data, "-o", tmp_path / "run", "--init", file, "--steps=8", *options)
    assert "norm.weight" in changed_arrays(tmp_path / "run")


@pytest.mark.slow
def test_one_players_games_improve_the_bundled_network_without_any_setting(corpus, tmp_path):
    convert(corpus / "games/crazyhouse-fics-train.pgn.zst", tmp_path / "data", dataset_type="auto", players=["sregorg"])
    result = invoke("train", tmp_path / "data", "-o", tmp_path / "run", "--init=bundled", "--set=cpu_count=1")
    assert result["policy_loss"] <= 1.65


def test_a_block_may_hold_layer_norm_and_gelu(data, tmp_path, mx):
    class Block(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.trunk = mx.gluon.nn.HybridSequential()
            self.trunk.add(mx.gluon.nn.Dense(8), mx.gluon.nn.LayerNorm(), mx.gluon.nn.GELU())
            self.value = mx.gluon.nn.Dense(1, activation="tanh")
            self.policy = mx.gluon.nn.Dense(5184)

        def hybrid_forward(self, _, planes):
            hidden = self.trunk(planes)
            return self.value(hidden), self.policy(hidden)

    # Training checks the exported model against MXNet's own outputs.
    TrainerAgent(Block(), data, tiny_config(tmp_path, total_it=2)).train()
    assert {"Erf", "Sqrt"} <= {node.op_type for node in read_model(tmp_path).graph.node}
