"""Training a contender, which is a new network that has yet to prove itself against the best one.

The training of one contender is called an update. It is an ordinary training run in a folder `update-NNNN`, so an
interrupted update continues from its checkpoint.
"""

from pathlib import Path
from typing import NamedTuple

import onnx

from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.agent import TrainerAgent
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.metrics import Metrics
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import RUN_FILE, OtherRunError, RunRecord
from DeepCrazyhouse.training.training_data import TrainingData

_UPDATE_SETTINGS = {"export_weights": True, "snapshots_per_doubling": 0}


class UpdateResult(NamedTuple):
    k_steps: int  # the count at the end of the update, from which the next update goes on
    metrics: Metrics  # the validation metrics of the contender, which has the update's best weights


def update_folder(root: Path, number: int) -> Path:
    return root / f"update-{number:04d}"


def claim_update(folder: Path) -> None:
    """Raise NameTakenError if the folder holds a run that is no update. The trainer guards its other files itself."""
    claim([folder / RUN_FILE], lambda path: is_record(path, RunRecord) and bool(read_record(path, RunRecord).is_update))


def train_contender(
    net: Path | onnx.ModelProto, train: Path | TrainingData, val: Path | TrainingData, config: TrainConfig
) -> UpdateResult:
    """Train `net` further, and leave the contender as model.onnx in `config.export_dir`."""
    config = config.model_copy(update=_UPDATE_SETTINGS)
    claim_update(config.export_dir)
    agent = TrainerAgent(net, val, config, train_data=train, warn_of_data=False, is_update=True)
    try:
        outcome = agent.train()
    except OtherRunError:
        # The folder holds an earlier update from other games, weights or settings, which is of no use now.
        RunFiles(config.export_dir).discard()
        outcome = agent.train()
    return UpdateResult(k_steps=outcome.final.k_steps, metrics=outcome.best.metrics)
