"""Training a contender, which is a new network that has yet to prove itself against the best one.

The training of one contender is called an update. It is an ordinary training run in a folder `update-NNNN`, so an
interrupted update continues from its checkpoint.
"""

from pathlib import Path
from typing import NamedTuple

import onnx

from crazyengine.model_paths import INT8_FILE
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


def _is_record_of_update(path: Path) -> bool:
    if not is_record(path, RunRecord):
        return False
    record = read_record(path, RunRecord)
    if record.is_update is not None:
        return record.is_update
    # A record of release 0.1.0 does not say who wrote it, so the run must have every trait of an update.
    has_update_settings = _UPDATE_SETTINGS.items() <= record.settings.items()
    began_from_a_model = {"new", "block"}.isdisjoint(record.fingerprints.values())
    is_quantized = path.with_name(INT8_FILE).exists()  # `train` ends by writing this file, and an update never does.
    return has_update_settings and began_from_a_model and not is_quantized


def claim_update(folder: Path) -> None:
    """Raises NameTakenError if the folder holds a run that is no update. The trainer guards its other files itself."""
    claim([folder / RUN_FILE], _is_record_of_update)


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
