"""Snapshots: model files of a run's weights along the way, for studying how the network learnt.

They are evenly spaced in the logarithm of the step, so a long run has only a few more than a short one.
"""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path

import onnx

from DeepCrazyhouse.backends.base import weights_of
from DeepCrazyhouse.kinds.table import flops_per_position
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.ownership import OwnFiles
from DeepCrazyhouse.training.checkpoints import Checkpoint
from DeepCrazyhouse.training.metrics import overall

SNAPSHOTS_FOLDER = "snapshots"
_FIRST_STEP = 32
_STEP_DIGITS = 9  # A snapshot is named for its step, padded with zeros.
_FORWARD_PASSES_PER_STEP = 3  # The backward pass costs as much as two forward passes.


def trained_model(graph: onnx.ModelProto, checkpoint: Checkpoint, batch_size: int) -> onnx.ModelProto:
    """Return the graph with a checkpoint's weights, and with metadata on how long they trained and how they scored."""
    progress = checkpoint.progress
    samples = progress.step * batch_size
    metrics = {}
    if progress.last and progress.last.step == progress.step:
        metrics = overall(progress.last.metrics)

    model = models.with_weights(graph, weights_of(checkpoint.arrays))
    models.set_metadata(
        model,
        steps=str(progress.step),
        samples=str(samples),
        flops=str(_FORWARD_PASSES_PER_STEP * flops_per_position(graph) * samples),
        validation=json.dumps(metrics),
    )
    return model


def snapshot_files(run: Path) -> dict[int, Path]:
    """Map steps, in ascending order, to all files that are named like a snapshot, whoever wrote them."""
    files = {}
    for path in sorted((run / SNAPSHOTS_FOLDER).glob("*.onnx")):
        if re.fullmatch(f"[0-9]{{{_STEP_DIGITS}}}", path.stem):
            files[int(path.stem)] = path
    return files


class SnapshotWriter:
    """Writes `per_doubling` snapshots while the step count doubles. With 0 it writes none."""

    def __init__(self, run: Path, per_doubling: int, model_of: Callable[[Checkpoint], onnx.ModelProto]) -> None:
        self._run = run
        self._per_doubling = per_doubling
        self._model_of = model_of

    def is_due(self, step: int) -> bool:
        """Return whether a step is the first of its interval. From the first snapshot on, every power of two is."""
        return step >= _FIRST_STEP and self._interval(step) > self._interval(step - 1)

    def write(self, checkpoint: Checkpoint) -> None:
        if not self._per_doubling:
            return
        progress = checkpoint.progress
        model = self._model_of(checkpoint)
        models.set_metadata(model, seconds=f"{progress.seconds:.2f}")
        path = self._run / SNAPSHOTS_FOLDER / f"{progress.step:0{_STEP_DIGITS}d}.onnx"
        OwnFiles(self._run, "weights").write(path, model.SerializeToString())

    def _interval(self, step: int) -> int:
        return math.floor(self._per_doubling * math.log2(step))
