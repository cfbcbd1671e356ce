"""The trainer beside a bare Gluon loop on one fixed batch: python benchmarks/training.py DATA"""

import argparse
import statistics
import tempfile
import time
import warnings
from pathlib import Path

from crazyengine.convolutional.layout import as_plane_layout
from crazyengine.cores import usable_cores
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.convolutional.gluon import GluonBackend
from DeepCrazyhouse.kinds.table import build_network
from DeepCrazyhouse.nets.mxnet.library import import_mxnet, mxnet_threads
from DeepCrazyhouse.training.agent import TrainerAgent
from DeepCrazyhouse.training.backend_choice import backend_settings
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.targets import make_targets
from measuring import show

ROUNDS = 7
STEPS = 100


def bare_speed(dataset: Dataset, config: TrainConfig) -> float:
    """The same hybridized network and loss, with Gluon's own Trainer and nothing else."""
    mx = import_mxnet()
    layout = as_plane_layout(dataset.layout())
    batch, _ = next(BatchStream(dataset, dataset.parts("train"), BatchMaker(layout, layout.policy())).batches(Cursor()))
    with mxnet_threads(usable_cores()), warnings.catch_warnings(action="ignore"):
        backend = GluonBackend(build_network(config, layout), layout, backend_settings(config))
        planes = mx.nd.array(batch.planes)
        targets = backend.loss_inputs(make_targets(batch, config))
        trainer = mx.gluon.Trainer(backend.block.collect_params(), "nag", {"learning_rate": 0.01, "momentum": 0.9})
        # The first pass warms up, and only the second is timed.
        for steps in (3, STEPS):
            began = time.perf_counter()
            for _ in range(steps):
                with mx.autograd.record():
                    loss, _ = backend.loss(*backend.block(planes), *targets)
                loss.backward()
                trainer.step(1)
            mx.nd.waitall()
    return STEPS * config.batch_size / (time.perf_counter() - began)


def trainer_speed(dataset: Dataset, config: TrainConfig) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        config.export_dir = Path(scratch)
        agent = TrainerAgent(None, dataset.folder, config)
        agent.train()
    return STEPS * config.batch_size / agent.progress.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    dataset = Dataset(parser.parse_args().data)
    config = TrainConfig(framework="gluon", total_it=STEPS, val_positions=256, export_weights=False)
    pairs = [(bare_speed(dataset, config), trainer_speed(dataset, config)) for _ in range(ROUNDS)]
    show("bare Gluon loop, samples/s", statistics.median(bare for bare, _ in pairs))
    show("trainer, default preset, between validations, samples/s", statistics.median(ours for _, ours in pairs))
    show("median ratio of the rounds, %", 100 * statistics.median(ours / bare for bare, ours in pairs), at_least=90)


if __name__ == "__main__":
    main()
