"""One view of the folders of `train` and `rl`: a run's settings, its games and its snapshots."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from crazyengine.errors import InputError
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import MANIFEST
from DeepCrazyhouse.export.exporter import best_model, has_checkpoints
from DeepCrazyhouse.kinds.table import flops_per_position
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import is_record
from DeepCrazyhouse.rl.model_files import own_models
from DeepCrazyhouse.rl.record import RL_FILE, Generation, RLRecord, model_path
from DeepCrazyhouse.rl.resolution import RunSettings
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.checkpoints import Checkpoints
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import RUN_FILE, RunRecord

_PASSES_PER_SAMPLE = 3  # The backward pass costs as much as two forward passes.


@dataclass(frozen=True)
class Snapshot:
    """A network that a run saved on its way, and what the run had spent until then."""

    number: int  # its step, or its generation
    samples: int
    flops: int
    seconds: float
    policy_acc: float | None  # None if it was not validated
    is_best: bool
    model_file: Path  # in float32
    int8_file: Path | None = None

    def row(self) -> dict[str, object]:
        """Return the snapshot as the command `snapshots` lists it."""
        numbers = {name: getattr(self, name) for name in ("number", "samples", "flops", "seconds", "policy_acc")}
        return numbers | {"best": self.is_best, "file": str(self.model_file)}


class RecordedRun(ABC):
    """A run as its folder records it. The run need not be finished."""

    snapshot_unit: str  # what a snapshot's number counts
    settings: dict[str, Any]  # all settings by name, for display
    config: TrainConfig

    def __init__(self, folder: Path, data: Path) -> None:
        self.folder = folder
        self._data = data

    def dataset(self, replacement: Path | None = None) -> Dataset:
        """Return the run's games, or the dataset that the user named instead."""
        if replacement:
            return Dataset(replacement)
        if not self._data.exists():
            raise InputError(f"The games of {self.folder} are no longer in {self._data}. Name them with --data.")
        return Dataset(self._data)

    @abstractmethod
    def snapshots(self) -> list[Snapshot]:
        """Return the snapshots that are still on disk, oldest first."""

    @abstractmethod
    def best_model(self) -> onnx.ModelProto:
        """Return the best network so far, in float32."""


class SupervisedRun(RecordedRun):
    """The folder of `train`."""

    snapshot_unit = "step"

    def __init__(self, folder: Path) -> None:
        record = read_record(folder / RUN_FILE, RunRecord)
        super().__init__(folder, Path(record.data))
        self.settings = record.settings
        self.config = TrainConfig(**record.settings)

    def snapshots(self) -> list[Snapshot]:
        checkpoint = Checkpoints(self.folder).newest()
        best_step = checkpoint.progress.best.step if checkpoint and checkpoint.progress.best else None
        snapshots = []
        for step, path in RunFiles(self.folder).snapshots().items():
            metadata = models.metadata(read_model(path))
            snapshot = Snapshot(
                number=step,
                samples=int(metadata["samples"]),
                flops=int(metadata["flops"]),
                seconds=float(metadata["seconds"]),
                policy_acc=json.loads(metadata["validation"]).get("policy_acc"),
                is_best=step == best_step,
                model_file=path,
            )
            snapshots.append(snapshot)
        return snapshots

    def best_model(self) -> onnx.ModelProto:
        return best_model(self.folder) if has_checkpoints(self.folder) else read_model(self.folder)


class ReinforcementRun(RecordedRun):
    """The folder of `rl`. Its snapshots are the networks of its generations."""

    snapshot_unit = "generation"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, folder / "games")
        self.record = read_record(folder / RL_FILE, RLRecord)
        settings = RunSettings.of(self.record.settings, folder)
        self.config = settings.training
        self.is_continuous = settings.loop.continuous
        self.td_lambda = settings.loop.td_lambda
        self.win_discount = settings.loop.win_discount
        self.settings = settings.flat() | self.record.settings
        self._simulations = settings.selfplay.simulations

    def snapshots(self) -> list[Snapshot]:
        """Return the generations that are still on disk. Their FLOPs count a simulation as one forward pass."""
        flops_per_pass = flops_per_position(self.best_model())
        own = own_models(self.folder, self.record)
        samples = 0
        passes = 0
        seconds = 0.0
        snapshots = []
        # Generation 0 is the starting network, on which nothing was spent.
        for number, generation in enumerate([Generation(number=0), *self.record.done]):
            samples += generation.samples
            passes += _PASSES_PER_SAMPLE * generation.samples
            passes += self._simulations * generation.selfplay.get("positions", 0)
            seconds += generation.total_seconds
            model_file = model_path(self.folder, number)
            int8_file = model_path(self.folder, number, "int8")
            if model_file in own:
                snapshot = Snapshot(
                    number=number,
                    samples=samples,
                    flops=flops_per_pass * passes,
                    seconds=seconds,
                    policy_acc=generation.metrics.get("policy_acc"),
                    is_best=number == self.record.best.number,
                    model_file=model_file,
                    int8_file=int8_file if int8_file in own else None,
                )
                snapshots.append(snapshot)
        return snapshots

    def best_model(self) -> onnx.ModelProto:
        return read_model(model_path(self.folder, self.record.best.number))


def is_run(folder: Path) -> bool:
    """Tell whether the folder holds a run's record.

    An unreadable record counts too, so that opening it reports the damage. In a dataset's folder, such a file is taken
    for another tool's.
    """
    if (folder / MANIFEST).is_file():
        return is_record(folder / RUN_FILE, RunRecord) or is_record(folder / RL_FILE, RLRecord)
    return (folder / RUN_FILE).is_file() or (folder / RL_FILE).is_file()


def open_run(folder: Path) -> RecordedRun:
    if not is_run(folder):
        raise InputError(f"{folder} is not a run of `train` or `rl`.")
    # Another tool's run.json may share the folder of `rl`.
    is_supervised = is_record(folder / RUN_FILE, RunRecord) or not (folder / RL_FILE).is_file()
    return SupervisedRun(folder) if is_supervised else ReinforcementRun(folder)
