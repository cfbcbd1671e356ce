"""Exporting a run or a model, with a dynamic batch or fixed sizes."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.boards import positions_of_game
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.export.checked import write_checked
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.backends.base import open_backend, weights_of
from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.run import NETWORK_FILE, RUN_FILE, RunRecord


def best_model(run: Path) -> onnx.ModelProto:
    """The graph of a run, finished or not, with its best weights, or its latest before any validation."""
    if not (run / NETWORK_FILE).exists():
        raise InputError(f"{run} has no {NETWORK_FILE}: a run of your own HybridBlock cannot be exported as ONNX.")
    checkpoints = Checkpoints(run)
    checkpoint = read_checkpoint(checkpoints.best)
    if checkpoint.progress.best is None:
        checkpoint = checkpoints.newest() or checkpoint
    model = models.with_weights(models.read_model(run / NETWORK_FILE), weights_of(checkpoint.arrays))
    steps, batch_size = checkpoint.progress.step, read_record(run / RUN_FILE, RunRecord).settings["batch_size"]
    models.set_metadata(model, steps=str(steps), samples=str(steps * batch_size))
    return model


def _probe(layout: Layout) -> Array:
    """The planes of a random game."""
    rng, board = random.Random(0), VARIANTS[layout.variant].board_class()
    while len(board.move_stack) < 63 and (moves := list(board.legal_moves)):
        board.push(rng.choice(moves))
    return layout.encode(positions_of_game(board))


def export_model(source: Path, output: Path, batch_sizes: Sequence[int] = ()) -> dict[str, Any]:
    """Write a checked ONNX file. Several batch sizes give one file each, named OUTPUT-bsize-N.onnx."""
    model = best_model(source) if (source / RUN_FILE).is_file() else models.read_model(source, "float32")
    if source.is_file() and output.exists() and output.samefile(source):
        raise InputError(f"The output {output} is the model itself. Choose another name.")
    layout = models.layout_of(model)
    planes = _probe(layout)
    with open_backend(model, layout, TrainConfig(), threads=1) as backend:
        expected = backend.predict(planes)
    files: dict[Path, int | None] = {output: batch_sizes[0] if batch_sizes else None}
    if len(batch_sizes) > 1:
        files = {output.with_stem(f"{output.stem}-bsize-{size}"): size for size in batch_sizes}
    differences = [
        write_checked(models.with_batch_size(model, size), path, planes, expected) for path, size in files.items()
    ]
    return {"files": [str(path) for path in files], "layout": layout.name, "max_difference": max(differences)}
