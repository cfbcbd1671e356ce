"""What `export` does: a run or a model as ONNX, with a dynamic batch or fixed sizes, or as an MXNet pair."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.inference import POLICY, VALUE
from crazyengine.jit import Array
from crazyengine.model_paths import model_file
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.export.claims import claim_onnx, claim_pair
from DeepCrazyhouse.export.crazyara import crazyara_files
from DeepCrazyhouse.export.float16 import to_float16
from DeepCrazyhouse.export.mxnet_models import outputs_in_mxnet, write_mxnet
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import check_distinct, read_model, with_layout
from DeepCrazyhouse.nets.mxnet.pair import PARAMS_SUFFIX, find_symbol, params_name, read_pair
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.nets.verify import TOLERANCES, probe_planes, write_checked
from DeepCrazyhouse.ownership import is_record
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath, read_record
from DeepCrazyhouse.training.backends.choice import choose_machine, open_backend
from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.run_record import NETWORK_FILE, RUN_FILE, RunRecord
from DeepCrazyhouse.training.snapshots import trained_model

_FORMATS = ("onnx", "mxnet", "crazyara")

Predictor = Callable[[Array], dict[str, Array] | None]


def has_checkpoints(run: Path) -> bool:
    """Whether `best_model` can be had. A finished run may have been cut down to its model."""
    return (run / NETWORK_FILE).is_file() and any(path.exists() for path in Checkpoints(run).files)


def best_model(run: Path) -> onnx.ModelProto:
    """The graph of a run, finished or not, with its best weights, or its latest before any validation."""
    checkpoints = Checkpoints(run)
    checkpoint = read_checkpoint(checkpoints.best)
    if checkpoint.progress.best is None:
        checkpoint = checkpoints.newest() or checkpoint
    batch_size = read_record(run / RUN_FILE, RunRecord).settings["batch_size"]
    return trained_model(read_model(run / NETWORK_FILE), checkpoint, batch_size)


def _read_source(source: Path, layout: str | None) -> tuple[onnx.ModelProto, Predictor]:
    """The model, and what its own framework computes for some planes, where that is installed."""
    if source.suffix == PARAMS_SUFFIX:
        pair = read_pair(find_symbol(source), source)
        converted = pair_to_onnx(pair)
        return with_layout(converted.model, source.name, layout), functools.partial(outputs_in_mxnet, pair, converted)
    model = best_model(source) if has_checkpoints(source) else read_model(source, "float32", layout)

    def trainers_outputs(planes: Array) -> dict[str, Array]:
        config = TrainConfig(context=CPU, cpu_count=1)
        with open_backend(model, models.layout_of(model), config, choose_machine(config)) as backend:
            return backend.predict(planes)

    return model, trainers_outputs


def _trained_on_legal_moves_only(source: Path) -> bool:
    """As far as can be told: only a run's record says so."""
    record = source / RUN_FILE
    return is_record(record, RunRecord) and bool(read_record(record, RunRecord).settings.get("mask_illegal_moves"))


def _files(output: Path, layout: Layout, batch_sizes: Sequence[int], format: str) -> dict[Path, int | None]:
    if format == "crazyara":
        return crazyara_files(output, layout, batch_sizes)
    if output.is_dir():
        raise InputError(f"{output} is a folder, but the output must be a file.")
    if len(batch_sizes) > 1:
        return {output.with_stem(f"{output.stem}-bsize-{size}"): size for size in batch_sizes}
    return {params_name(output) if format == "mxnet" else output: batch_sizes[0] if batch_sizes else None}


def export_model(
    source: StrPath,
    output: StrPath,
    batch_sizes: Sequence[int] = (),
    format: str = "onnx",
    precision: str = "float32",
    layout: str | None = None,
) -> dict[str, Any]:
    """Write a run's best network, or a model, as files that are checked against the trainer's outputs.

    `format` is "onnx", "mxnet" or "crazyara", and `precision` "float32" or "float16". Several `batch_sizes` give one
    file each, named OUTPUT-bsize-N.onnx. `layout` is for a model that does not state its own. Returns the `files`.
    """
    source, output = Path(source).expanduser(), Path(output).expanduser()
    for kind, name, known in (("format", format, _FORMATS), ("precision", precision, TOLERANCES)):
        if name not in known:
            raise unknown_name(kind, name, known)
    if format == "mxnet" and (batch_sizes or output.suffix == ".onnx" or precision != "float32"):
        raise InputError("An MXNet model is float32, takes any batch size, and is named like net or net-0000.params.")
    model, own_outputs = _read_source(source, layout)
    chosen = models.layout_of(model)
    files, planes = _files(output, chosen, batch_sizes, format), probe_planes(chosen)
    if not has_checkpoints(source):  # else the checkpoint remains
        check_distinct(model_file(source), files)
    if format == "mxnet":
        claim_pair(next(iter(files)))
    else:
        claim_onnx(files, output, source, precision)
    if format == "crazyara" and _trained_on_legal_moves_only(source):
        log.warning("CrazyAra's engine may play this network badly. Train for it with mask_illegal_moves=false.")
    largest: float | None
    if format == "mxnet":
        paths, largest = write_mxnet(models.with_batch_size(model, None), next(iter(files)), planes)
    else:
        expected, paths = own_outputs(planes), list(files)
        model = models.with_outputs(model, [VALUE, POLICY]) if format == "crazyara" else model
        model = to_float16(model) if precision == "float16" else model
        found = [write_checked(models.with_batch_size(model, n), path, planes, expected) for path, n in files.items()]
        largest = max((difference for difference in found if difference is not None), default=None)
    return {"files": [str(path) for path in paths], "layout": chosen.name, "max_difference": largest}
