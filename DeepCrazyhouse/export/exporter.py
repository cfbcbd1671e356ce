"""What `export` does: a run or a model as ONNX, with a dynamic batch or fixed sizes, or as an MXNet pair."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.export.checked import probe_planes, write_checked
from DeepCrazyhouse.export.float16 import to_float16
from DeepCrazyhouse.export.mxnet_models import outputs_in_mxnet, write_mxnet
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.files import read_model
from DeepCrazyhouse.nets.mxnet.pair import PARAMS_SUFFIX, find_symbol, read_pair, symbol_name
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.backends.base import weights_of
from DeepCrazyhouse.training.backends.choice import choose_machine, open_backend
from DeepCrazyhouse.training.checkpoints import Checkpoint, Checkpoints, read_checkpoint
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.run import NETWORK_FILE, RUN_FILE, RunRecord


def trained_model(graph: onnx.ModelProto, checkpoint: Checkpoint, batch_size: int) -> onnx.ModelProto:
    """A graph with a checkpoint's weights, whose metadata says how they came about."""
    model, progress = models.with_weights(graph, weights_of(checkpoint.arrays)), checkpoint.progress
    counts = {"steps": str(progress.step), "samples": str(progress.step * batch_size)}
    models.set_metadata(model, **counts, validation=json.dumps(progress.best.metrics if progress.best else {}))
    return model


def best_model(run: Path) -> onnx.ModelProto:
    """The graph of a run, finished or not, with its best weights, or its latest before any validation."""
    checkpoints = Checkpoints(run)
    checkpoint = read_checkpoint(checkpoints.best)
    if checkpoint.progress.best is None:
        checkpoint = checkpoints.newest() or checkpoint
    batch_size = read_record(run / RUN_FILE, RunRecord).settings["batch_size"]
    return trained_model(read_model(run / NETWORK_FILE), checkpoint, batch_size)


def _trainers_outputs(source: Path, model: onnx.ModelProto, planes: Array) -> dict[str, Array] | None:
    if source.suffix == PARAMS_SUFFIX:
        pair = read_pair(find_symbol(source), source)
        return outputs_in_mxnet(pair, pair_to_onnx(pair), planes)
    config = TrainConfig(context=CPU, cpu_count=1)
    with open_backend(model, models.layout_of(model), config, choose_machine(config)) as backend:
        return backend.predict(planes)


def _params_name(output: Path) -> Path:
    """MXNet's name for a first epoch, unless the output has one like it."""
    if re.search(r"-\d+\.params$", output.name):
        return output
    return output.with_name(re.sub(r"(\.params|-symbol\.json)?$", "-0000.params", output.name, count=1))


def export_model(
    source: Path, output: Path, batch_sizes: Sequence[int] = (), format: str = "onnx", precision: str = "float32"
) -> dict[str, Any]:
    """Write checked files. Several batch sizes give one file each, named OUTPUT-bsize-N.onnx."""
    model = best_model(source) if (source / NETWORK_FILE).is_file() else read_model(source, "float32")
    if output.is_dir():
        raise InputError(f"{output} is a folder, but the output must be a file.")
    if format == "mxnet" and (batch_sizes or output.suffix == ".onnx" or precision != "float32"):
        raise InputError("An MXNet model is float32, takes any batch size, and is named like net or net-0000.params.")
    output = _params_name(output) if format == "mxnet" else output
    sources = [source, find_symbol(source)] if source.suffix == PARAMS_SUFFIX else [source]
    for path in (output, symbol_name(output)):
        if path.exists() and any(map(path.samefile, sources)):
            raise InputError(f"The output {path} is the model itself. Choose another name.")
    layout = models.layout_of(model)
    planes = probe_planes(layout)
    largest: float | None
    if format == "mxnet":
        paths, largest = write_mxnet(models.with_batch_size(model, None), output, planes)
    else:
        files: dict[Path, int | None] = {output: batch_sizes[0] if batch_sizes else None}
        if len(batch_sizes) > 1:
            files = {output.with_stem(f"{output.stem}-bsize-{size}"): size for size in batch_sizes}
        expected, paths = _trainers_outputs(source, model, planes), list(files)
        model = to_float16(model) if precision == "float16" else model
        found = [write_checked(models.with_batch_size(model, n), path, planes, expected) for path, n in files.items()]
        largest = max((difference for difference in found if difference is not None), default=None)
    return {"files": [str(path) for path in paths], "layout": layout.name, "max_difference": largest}
