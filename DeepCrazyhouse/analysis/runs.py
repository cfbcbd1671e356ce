"""A run of `train` or of `rl`, as analysis sees it: settings, games, and snapshots."""

import itertools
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
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.onnx_nodes import flops_per_position
from DeepCrazyhouse.nets.provenance import metadata_of_file
from DeepCrazyhouse.ownership import is_record
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.record import RL_FILE, RLRecord, model_path
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.checkpoints import Checkpoints
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import RUN_FILE, RunRecord


@dataclass(frozen=True)
class Snapshot:
    number: int  # its step, or its generation
    samples: int
    flops: int
    seconds: float
    policy_acc: float | None  # if it was validated
    is_best: bool
    files: tuple[Path, ...]  # float32 first

    def row(self) -> dict[str, Any]:
        stamps = {name: getattr(self, name) for name in ("number", "samples", "flops", "seconds", "policy_acc")}
        return stamps | {"best": self.is_best, "file": str(self.files[0])}


class RecordedRun(ABC):
    counted_in: str  # what a snapshot's number is
    settings: dict[str, Any]
    config: TrainConfig  # how it trains

    def __init__(self, folder: Path, data: Path) -> None:
        self.folder, self._data = folder, data

    def dataset(self, other: Path | None = None) -> Dataset:
        if not (other or self._data.exists()):
            raise InputError(f"The games of {self.folder} are no longer in {self._data}. Name them with --data.")
        return Dataset(other or self._data)

    @abstractmethod
    def snapshots(self) -> list[Snapshot]:
        """In order."""

    @abstractmethod
    def best(self) -> onnx.ModelProto: ...


class SupervisedRun(RecordedRun):
    counted_in = "step"

    def __init__(self, folder: Path) -> None:
        self.record = read_record(folder / RUN_FILE, RunRecord)
        super().__init__(folder, Path(self.record.data))
        self.settings, self.config = self.record.settings, TrainConfig(**self.record.settings)

    def snapshots(self) -> list[Snapshot]:
        checkpoint, found = Checkpoints(self.folder).newest(), []
        best = checkpoint and checkpoint.progress.best
        for step, path in RunFiles(self.folder).snapshots().items():
            stamps = models.metadata(read_model(path))
            if "seconds" not in stamps or int(stamps["steps"]) != step:
                continue  # Someone has copied a model here.
            counts = int(stamps["samples"]), int(stamps["flops"]), float(stamps["seconds"])
            accuracy = json.loads(stamps["validation"]).get("policy_acc")
            found.append(Snapshot(step, *counts, accuracy, bool(best and best.step == step), (path,)))
        return found

    def best(self) -> onnx.ModelProto:
        return best_model(self.folder) if has_checkpoints(self.folder) else read_model(self.folder)


class ReinforcementRun(RecordedRun):
    counted_in = "generation"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, folder / "games")
        self.record = read_record(folder / RL_FILE, RLRecord)
        self._whole = RLConfig(**self.record.settings)
        self.config = self._whole.training()
        self.settings = self._whole.model_dump(mode="json") | self.config.model_dump(mode="json", exclude_unset=True)

    def snapshots(self) -> list[Snapshot]:
        """Self-play counts as one forward pass for each simulation."""
        done, forward = self.record.done, flops_per_position(self.best())
        costs = [
            (g.samples, 3 * g.samples + self._whole.simulations * g.selfplay["positions"], sum(g.seconds.values()))
            for g in done
        ]
        totals = itertools.accumulate(costs, lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]), initial=(0, 0, 0.0))
        accuracies, found = [None, *(g.metrics["policy_acc"] for g in done)], []
        for number, (samples, passes, seconds) in enumerate(totals):
            paths = [model_path(self.folder, number, precision) for precision in ("float32", "int8")]
            files = tuple(path for path in paths if metadata_of_file(path).get("generation") == str(number))
            if paths[0] in files:
                is_best = number == self.record.best.number
                found.append(Snapshot(number, samples, forward * passes, seconds, accuracies[number], is_best, files))
        return found

    def best(self) -> onnx.ModelProto:
        return read_model(model_path(self.folder, self.record.best.number))


def is_run(folder: Path) -> bool:
    """A record that cannot be read counts, so that its damage is named, unless the folder is a dataset."""
    if (folder / MANIFEST).is_file():
        return is_record(folder / RUN_FILE, RunRecord) or is_record(folder / RL_FILE, RLRecord)
    return (folder / RUN_FILE).is_file() or (folder / RL_FILE).is_file()


def open_run(folder: Path) -> RecordedRun:
    if not is_run(folder):
        raise InputError(f"{folder} is not a run of `train` or `rl`.")
    # Another tool's run.json may share the folder of `rl`.
    is_supervised = is_record(folder / RUN_FILE, RunRecord) or not (folder / RL_FILE).is_file()
    return SupervisedRun(folder) if is_supervised else ReinforcementRun(folder)
