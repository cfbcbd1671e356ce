"""A run's networks along the way. They lie ever further apart, so that a long run has few more than a short one."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path

import onnx

from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.onnx_nodes import flops_per_position
from DeepCrazyhouse.storage import write_file
from DeepCrazyhouse.training.backends.base import weights_of
from DeepCrazyhouse.training.checkpoints import Checkpoint
from DeepCrazyhouse.training.metrics import overall

SNAPSHOTS_FOLDER = "snapshots"
_FIRST_STEP = 32


def trained_model(graph: onnx.ModelProto, checkpoint: Checkpoint, batch_size: int) -> onnx.ModelProto:
    """A graph with a checkpoint's weights, whose metadata says how they came about."""
    model, progress = models.with_weights(graph, weights_of(checkpoint.arrays)), checkpoint.progress
    samples, last = progress.step * batch_size, progress.last
    stamps = {"steps": progress.step, "samples": samples}
    stamps["flops"] = 3 * flops_per_position(graph) * samples  # the backward pass costs two forward ones
    metrics = overall(last.metrics) if last and last.step == progress.step else {}
    models.set_metadata(model, **{key: str(value) for key, value in stamps.items()}, validation=json.dumps(metrics))
    return model


def snapshot_files(run: Path) -> dict[int, Path]:
    """All that are named like a snapshot, whoever wrote them. By step, in order."""
    files = (path for path in (run / SNAPSHOTS_FOLDER).glob("*.onnx") if re.fullmatch("[0-9]{9}", path.stem))
    return dict(sorted((int(path.stem), path) for path in files))


class SnapshotWriter:
    def __init__(self, run: Path, per_doubling: int, model_of: Callable[[Checkpoint], onnx.ModelProto]) -> None:
        self._run, self._per_doubling, self._model_of = run, per_doubling, model_of

    def is_due(self, step: int) -> bool:
        """Every power of two is."""
        n = self._per_doubling
        return step >= _FIRST_STEP and math.floor(n * math.log2(step)) > math.floor(n * math.log2(step - 1))

    def write(self, checkpoint: Checkpoint) -> None:
        if self._per_doubling:
            path = self._run / SNAPSHOTS_FOLDER / f"{checkpoint.progress.step:09d}.onnx"
            models.set_metadata(model := self._model_of(checkpoint), seconds=f"{checkpoint.progress.seconds:.2f}")
            write_file(path, model.SerializeToString())
