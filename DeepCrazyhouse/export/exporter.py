"""The command `export`: it writes a run or a model as ONNX files, as an MXNet pair, or for CrazyAra's engine."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypedDict

import onnx

from crazyengine.convolutional.layout import as_plane_layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.jit import Array
from crazyengine.model_paths import model_file
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.export.claims import check_source_is_kept, claim_onnx
from DeepCrazyhouse.export.crazyara import crazyara_files, crazyara_graph, warn_of_wrong_version
from DeepCrazyhouse.export.float16 import to_float16
from DeepCrazyhouse.export.mxnet_models import write_mxnet
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.kinds.table import kind_of_model, read_float32_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model, with_layout
from DeepCrazyhouse.nets.mxnet.gluon_blocks import outputs_in_mxnet
from DeepCrazyhouse.nets.mxnet.pair import PARAMS_SUFFIX, find_symbol, params_name, read_pair, symbol_name
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.nets.verify import probe_inputs, write_checked
from DeepCrazyhouse.ownership import is_record
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath, read_record
from DeepCrazyhouse.training.backend_choice import choose_machine, open_backend
from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.run_record import NETWORK_FILE, RUN_FILE, RunRecord
from DeepCrazyhouse.training.snapshots import trained_model

_FORMATS = ("onnx", "mxnet", "crazyara")
_PRECISIONS = ("float32", "float16")
_CAPABILITIES = {
    "crazyara": Capability.CRAZYARA_EXPORT,
    "mxnet": Capability.MXNET_EXPORT,
    "float16": Capability.FLOAT16,
}


class ExportResult(TypedDict):
    """What `export_model` returns."""

    files: list[str]
    layout: str
    max_difference: float | None  # from the reference outputs, or None if there were none to compare with


class _ExportSource(NamedTuple):
    """The model to export, and the reference that the written files must match."""

    path: Path
    model: onnx.ModelProto
    # This computes the outputs in the framework that trains the model. It gives None if that is not installed.
    reference_outputs: Callable[[Array], Mapping[str, Array] | None]


def export_model(
    source: StrPath,
    output: StrPath,
    batch_sizes: Sequence[int] = (),
    format: str = "onnx",
    precision: str = "float32",
    layout: str | None = None,
) -> ExportResult:
    """Write a run's best network, or a model, as files that are checked against the trainer's outputs.

    `format` is "onnx", "mxnet" or "crazyara", and `precision` is "float32" or "float16". Without `batch_sizes` the file
    takes any number of positions. Several sizes give one file each, named OUTPUT-bsize-N.onnx. `layout` is for a model
    that does not state its own.
    """
    output = Path(output).expanduser()
    if format not in _FORMATS:
        raise unknown_name("format", format, _FORMATS)
    if precision not in _PRECISIONS:
        raise unknown_name("precision", precision, _PRECISIONS)
    if format == "mxnet" and (batch_sizes or output.suffix == ".onnx" or precision != "float32"):
        raise InputError("An MXNet model is float32, takes any batch size, and is named like net or net-0000.params.")

    loaded = _read_source(Path(source).expanduser(), layout)
    for option in (format, precision):
        if option in _CAPABILITIES:
            kind_of_model(loaded.model).require(_CAPABILITIES[option])
    if format != "crazyara" and output.is_dir():
        raise InputError(f"{output} is a folder, but the output must be a file.")
    if format == "mxnet":
        return _export_pair(loaded, output)
    return _export_onnx(loaded, output, batch_sizes, precision, for_crazyara=format == "crazyara")


def has_checkpoints(run: Path) -> bool:
    """Tell whether `best_model` can read a run. A user may have deleted all of a finished run but its model."""
    return (run / NETWORK_FILE).is_file() and any(path.exists() for path in Checkpoints(run).files)


def best_model(run: Path) -> onnx.ModelProto:
    """Return a run's network with its best weights so far, or with its latest if none have been validated yet."""
    checkpoints = Checkpoints(run)
    checkpoint = read_checkpoint(checkpoints.best)
    if checkpoint.progress.best is None:
        checkpoint = checkpoints.newest() or checkpoint
    batch_size = read_record(run / RUN_FILE, RunRecord).settings["batch_size"]
    return trained_model(read_model(run / NETWORK_FILE), checkpoint, batch_size)


def _read_source(path: Path, layout: str | None) -> _ExportSource:
    if path.suffix == PARAMS_SUFFIX:
        # The pair is read and converted only here. Both the export and its reference use the result.
        pair = read_pair(find_symbol(path), path)
        converted = pair_to_onnx(pair)
        model = with_layout(converted.model, path.name, layout)
        return _ExportSource(path, model, reference_outputs=partial(outputs_in_mxnet, pair, converted))
    model = best_model(path) if has_checkpoints(path) else read_float32_model(path, layout)
    return _ExportSource(path, model, reference_outputs=partial(_outputs_in_trainer, model))


def _outputs_in_trainer(model: onnx.ModelProto, inputs: Array) -> dict[str, Array]:
    config = TrainConfig(context=CPU, cpu_count=1)
    with open_backend(model, models.layout_of(model), config, choose_machine(config)) as backend:
        return backend.predict(inputs)


def _export_pair(source: _ExportSource, output: Path) -> ExportResult:
    layout = as_plane_layout(models.layout_of(source.model))
    params = params_name(output)
    _check_weights_are_kept(source.path, [params])
    max_difference = write_mxnet(models.with_batch_size(source.model, None), params, probe_inputs(layout))
    warn_of_wrong_version(params, layout)
    files = [str(symbol_name(params)), str(params)]
    return ExportResult(files=files, layout=layout.name, max_difference=max_difference)


def _export_onnx(
    source: _ExportSource, output: Path, batch_sizes: Sequence[int], precision: str, *, for_crazyara: bool
) -> ExportResult:
    model = source.model
    layout = models.layout_of(model)
    if for_crazyara:
        files = crazyara_files(output, as_plane_layout(layout), batch_sizes)
    else:
        files = _onnx_files(output, batch_sizes)
    _check_weights_are_kept(source.path, list(files))
    claim_onnx(files, named_by_user=output, source=source.path, precision=precision)

    if for_crazyara:
        if _was_trained_with_move_mask(source.path):
            log.warning("CrazyAra's engine may play this network badly. Train for it with mask_illegal_moves=false.")
        model = crazyara_graph(model)
    if precision == "float16":
        model = to_float16(model)

    inputs = probe_inputs(layout)
    expected = source.reference_outputs(inputs)
    differences = []
    for path, batch_size in files.items():
        difference = write_checked(models.with_batch_size(model, batch_size), path, inputs, expected)
        if difference is not None:
            differences.append(difference)
    max_difference = max(differences, default=None)
    return ExportResult(files=[str(path) for path in files], layout=layout.name, max_difference=max_difference)


def _onnx_files(output: Path, batch_sizes: Sequence[int]) -> dict[Path, int | None]:
    """Return the path of each file to write, with its batch size. None stands for any size."""
    if len(batch_sizes) <= 1:
        return {output: batch_sizes[0] if batch_sizes else None}
    return {output.with_stem(f"{output.stem}-bsize-{size}"): size for size in batch_sizes}


def _check_weights_are_kept(source: Path, outputs: Sequence[Path]) -> None:
    """Refuse to overwrite the source's model file, unless the source is a run whose checkpoints hold the weights."""
    if not has_checkpoints(source):
        check_source_is_kept(model_file(source), outputs)


def _was_trained_with_move_mask(source: Path) -> bool:
    """Tell whether `mask_illegal_moves` was on. Only a run records that, so a model file gives False."""
    record = source / RUN_FILE
    return is_record(record, RunRecord) and bool(read_record(record, RunRecord).settings.get("mask_illegal_moves"))
