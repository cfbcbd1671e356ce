"""Two real processes under torchrun, over gloo on loopback."""

import json
import logging
import os
import signal
import sys

import numpy as np
import onnx
import pytest

from DeepCrazyhouse import TrainerAgent
from DeepCrazyhouse.backends.base import weights_of
from DeepCrazyhouse.backends.distributed import DistributedContext
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.table import build_network
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from driving import cli, saved_step, start, tiny_config, wait_for
from processes import children

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
TRAIN = [*TORCHRUN, "-m", "DeepCrazyhouse", "train"]
SETTINGS = ["blocks=1", "channels=16", "batch_size=32", "val_positions=128", "context=cpu", "shuffle_buffer=500"]
OPTIONS = [f"--set={setting}" for setting in SETTINGS]

# Each process stores the state that it saw last, and how many rows it was fed.
WATCHED = """
import os, sys
import numpy as np
from DeepCrazyhouse import TrainConfig, TrainerAgent
from DeepCrazyhouse.kinds.convolutional.pytorch import PyTorchBackend

data, folder, *nets = sys.argv[1:]
step = PyTorchBackend.step
for net in nets:
    def watched(self, batch, *rest):
        step(self, batch, *rest)
        np.savez(f"{net}-{os.environ['RANK']}", planes=batch[0].numpy(), **self.state())

    PyTorchBackend.step = watched
    config = TrainConfig.model_validate_json(open(f"{folder}/config.json").read())
    config.export_dir = f"{net}-run"
    TrainerAgent(net, data, config).train()
"""


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")


def test_other_ranks_are_quiet_only_while_they_train(monkeypatch, caplog):
    for name, value in {"RANK": "1", "WORLD_SIZE": "2", "LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    caplog.set_level(logging.INFO, log.name)
    distributed = DistributedContext.from_environment()
    assert (distributed.rank, distributed.batch_size_per_process(32)) == (1, 16)
    assert log.level == logging.INFO
    with distributed.quiet_unless_main():
        assert log.level == logging.ERROR
    assert log.level == logging.INFO


def weight_change(net, state):
    """Return how far training moved the weights of a model file, as one vector."""
    model = onnx.load(net)
    before = models.arrays(model)
    after = weights_of(state)
    return np.concatenate([(after[name] - before[name]).ravel() for name in models.learned_names(model)])


@pytest.mark.slow
def test_processes_stay_in_step_and_match_one_on_the_combined_batch(data, tmp_path):
    config = tiny_config(tmp_path, total_it=8, optimizer_name="nag", max_lr=0.1, framework="pytorch")
    (tmp_path / "config.json").write_text(config.model_dump_json(exclude_unset=True))
    model = build_network(config, Dataset(data).layout())
    onnx.save(model, tmp_path / "normalized.onnx")
    for node in model.graph.node:
        if node.op_type == "BatchNormalization":
            node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output, node.name))
    onnx.save(model, tmp_path / "plain.onnx")
    (tmp_path / "watched.py").write_text(WATCHED)
    # Each process normalizes its own half of a batch, so with batch normalization the results only roughly agree.
    tolerances = {tmp_path / "plain.onnx": 1e-3, tmp_path / "normalized.onnx": 0.3}
    cli(tmp_path / "watched.py", data, tmp_path, *tolerances, command=TORCHRUN)
    for net, tolerance in tolerances.items():
        first, second = (dict(np.load(f"{net}-{rank}.npz")) for rank in range(2))
        fed = [state.pop("planes") for state in (first, second)]
        assert len(fed[0]) == len(fed[1]) == 16
        assert (fed[0] != fed[1]).any()
        config.export_dir = tmp_path / f"alone-{net.stem}"
        TrainerAgent(net, data, config).train()
        for name, array in first.items():
            np.testing.assert_array_equal(array, second[name], name)
        together = weight_change(net, first)
        alone = weight_change(net, read_checkpoint(Checkpoints(config.export_dir).latest).arrays)
        assert np.linalg.norm(together - alone) < tolerance * np.linalg.norm(alone)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_distributed_run_ends_with_the_weights_of_an_unbroken_one(data, tmp_path, stop):
    command = [data, "--steps=150", *OPTIONS, "--set=checkpoint_seconds=0.05", "--set=batch_steps=60", "--json", "-o"]
    process = start(*command, tmp_path / "broken", command=TRAIN)
    wait_for(lambda: saved_step(tmp_path / "broken") >= 20, process)
    os.kill(children(process.pid)[-1], stop)
    assert process.wait(60) != 0
    assert not (tmp_path / "broken/model.onnx").exists()
    resumed = cli(*command, tmp_path / "broken", command=TRAIN)
    whole = cli(*command, tmp_path / "whole", command=TRAIN)
    assert resumed.stderr.count(b"Continuing") == 1
    assert [json.loads(whole.stdout)[key] for key in ("processes", "samples")] == [2, 150 * 32]
    assert (tmp_path / "broken/model.onnx").read_bytes() == (tmp_path / "whole/model.onnx").read_bytes()


@pytest.mark.slow
def test_a_timed_run_ends_for_all_and_goes_on_in_one_process(data, tmp_path):
    first = json.loads(cli(data, "-o", tmp_path, "--minutes=0.05", *OPTIONS, "--json", command=TRAIN).stdout)
    later = json.loads(cli("train", data, "-o", tmp_path, "--minutes=0.07", *OPTIONS, "--json").stdout)
    assert later["steps"] > first["steps"] > 0
