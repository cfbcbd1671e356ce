"""The command `quantize`: it writes an int8 model, and compares its size, speed and accuracy with the original's."""

import fnmatch
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import onnx

from crazyengine.convolutional.layout import PlaneLayout, as_plane_layout
from crazyengine.cores import usable_cores
from crazyengine.errors import InputError, unknown_name
from crazyengine.evaluation.loading import open_network
from crazyengine.interfaces import POLICY, VALUE
from crazyengine.jit import Array
from crazyengine.model_paths import model_file
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.export.claims import check_source_is_kept, claim_onnx, claim_pair
from DeepCrazyhouse.export.crazyara import warn_of_wrong_version
from DeepCrazyhouse.export.mxnet_int8 import MXNetModel, fuse_layers, pair_to_int8
from DeepCrazyhouse.export.speed import Timed, positions_per_second
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.kinds.table import kind_of_model, read_float32_model, to_int8
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.from_onnx import onnx_to_pair
from DeepCrazyhouse.nets.mxnet.library import mxnet_threads
from DeepCrazyhouse.nets.mxnet.pair import MXNetPair, params_name, write_pair
from DeepCrazyhouse.ownership import OwnFiles
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath
from DeepCrazyhouse.training.metrics import Predictor, measure
from DeepCrazyhouse.training.training_data import check_fit

_CALIBRATIONS = ("minmax", "entropy")
_DEFAULT_CALIBRATION_BY_FORMAT = {"onnx": "minmax", "mxnet": "entropy"}
_MAX_COMPARED_POSITIONS = 20_000
_TIMED_BATCH_SIZE = 64
_TIMING_SECONDS = 0.5


class PrecisionComparison(TypedDict):
    """How the int8 model does against the float32 one."""

    split: str  # the part of the dataset on which the metrics were measured
    positions: int
    speedup: float
    # Both of these hold "bytes", "positions_per_second" on one thread, and the metrics that the model's heads allow.
    float32: dict[str, float]
    int8: dict[str, float]


class QuantizeResult(PrecisionComparison):
    """What `quantize_model` returns."""

    file: str
    calibration: str


class _ComparedModel(NamedTuple):
    """One precision of the model, loaded for the comparison."""

    size_in_bytes: int
    for_timing: Timed  # It runs on one thread.
    for_metrics: Predictor  # It may use several threads.


def quantize_model(
    model: StrPath,
    data: StrPath,
    output: StrPath,
    calibration: str | None = None,
    exclude: Sequence[str] = (),
    calibration_positions: int = 1024,
    threads: int | None = None,
    *,
    format: str = "onnx",
    layout: str | None = None,
) -> QuantizeResult:
    """Write an int8 copy of a model file or of a run's model, calibrated on positions of the dataset `data`.

    `format` is "onnx", or "mxnet" for OUTPUT-int8-symbol.json and its parameter file. `calibration` is "minmax" or
    "entropy", and by default the first for ONNX and the second for MXNet. `exclude` names the layers that stay float32:
    in full, by their first part ("stem", "policy") or with wildcards. `layout` is for a model that does not state its
    own. The result has the size, the speed on one thread and the metrics of both models under "float32" and "int8".
    """
    calibration = _choose_calibration(calibration, format)
    if calibration_positions < 1:
        raise InputError("Calibration needs at least one position.")
    original = read_float32_model(model, layout)
    kind = kind_of_model(original)
    if format == "mxnet":
        kind.require(Capability.MXNET_INT8)
    if calibration != "minmax" or exclude:
        kind.require(Capability.CALIBRATION)
    dataset = Dataset(data)
    path = _claim_output(Path(output).expanduser(), format, source=model_file(Path(model).expanduser()))
    input_layout = models.layout_of(original)
    check_fit(input_layout, dataset)
    excluded = _matching_nodes(original, [exclude] if isinstance(exclude, str) else exclude)

    log.info("Quantizing to int8%s.", f" with {calibration} calibration" if kind.has(Capability.CALIBRATION) else "")
    samples = dataset.sample_positions(dataset.first_split("train", "val", "test"), calibration_positions)
    inputs = input_layout.encode(samples.positions)
    batch_maker = BatchMaker(input_layout, models.policy_of(original))
    if format == "mxnet":
        plane_layout = as_plane_layout(input_layout)
        pair = onnx_to_pair(models.with_outputs(models.with_batch_size(original, None), [VALUE, POLICY]))
        with mxnet_threads(1):
            quantized_pair = pair_to_int8(pair, inputs, calibration, excluded)
            float32 = _load_in_mxnet(fuse_layers(pair), plane_layout)
            int8 = _load_in_mxnet(quantized_pair, plane_layout)
            comparison = _compare(dataset, batch_maker, inputs, float32=float32, int8=int8)
        write_pair(quantized_pair, path)
        warn_of_wrong_version(path, plane_layout)
    else:
        quantized = to_int8(original, inputs, calibration, excluded)
        quantized = models.with_batch_size(quantized, models.fixed_batch_size(original))
        threads = threads or usable_cores()
        float32 = _load_for_engine(original, threads)
        int8 = _load_for_engine(quantized, threads)
        comparison = _compare(dataset, batch_maker, inputs, float32=float32, int8=int8)
        OwnFiles(path.parent, "weights").write(path, quantized.SerializeToString())
    return {"file": str(path), "calibration": calibration, **comparison}


def _choose_calibration(calibration: str | None, format: str) -> str:
    if format not in _DEFAULT_CALIBRATION_BY_FORMAT:
        raise unknown_name("format", format, _DEFAULT_CALIBRATION_BY_FORMAT)
    calibration = calibration or _DEFAULT_CALIBRATION_BY_FORMAT[format]
    if calibration not in _CALIBRATIONS:
        raise unknown_name("calibration", calibration, _CALIBRATIONS)
    return calibration


def _claim_output(output: Path, format: str, *, source: Path) -> Path:
    """Return the path of the file to write. Raises InputError if writing it would lose anything."""
    if format == "onnx":
        check_source_is_kept(source, [output])
        claim_onnx([output], named_by_user=output, source=source, precision="int8")
        return output
    if output.suffix == ".onnx":
        raise InputError("An MXNet model is named like net or net-int8-0000.params.")
    params = params_name(output, "-int8")
    check_source_is_kept(source, [params])
    claim_pair(params)
    return params


def _matching_nodes(model: onnx.ModelProto, patterns: Iterable[str]) -> list[str]:
    """Return the names of the nodes that the patterns select. Raises InputError for a pattern that selects none."""
    names = [node.name for node in model.graph.node]
    selected = []
    for pattern in patterns:
        matches = [name for name in names if fnmatch.fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")]
        if not matches:
            first_parts = [name.partition(".")[0] for name in names]
            raise unknown_name("layer", pattern, set(names + first_parts))
        selected += matches
    return selected


def _load_for_engine(model: onnx.ModelProto, threads: int) -> _ComparedModel:
    content = model.SerializeToString()
    for_timing = open_network(content, threads=1)
    return _ComparedModel(len(content), for_timing=for_timing, for_metrics=open_network(content, threads))


def _load_in_mxnet(pair: MXNetPair, layout: PlaneLayout) -> _ComparedModel:
    network = MXNetModel(pair, layout.shape)
    size_in_bytes = sum(values.nbytes for values in pair.arrays.values())
    return _ComparedModel(size_in_bytes, for_timing=network, for_metrics=network)


def _compare(
    dataset: Dataset, batch_maker: BatchMaker, inputs: Array, *, float32: _ComparedModel, int8: _ComparedModel
) -> PrecisionComparison:
    """Time both models on `inputs`, and measure their metrics on held-out positions if the dataset has any."""
    split = dataset.first_split("val", "test", "train")
    samples = dataset.sample_positions(split, _MAX_COMPARED_POSITIONS)
    timed_batch = np.resize(inputs, (_TIMED_BATCH_SIZE, *inputs.shape[1:]))
    float32_speed, int8_speed = positions_per_second(
        [float32.for_timing, int8.for_timing], timed_batch, _TIMING_SECONDS
    )

    def results_of(model: _ComparedModel, speed: float) -> dict[str, float]:
        metrics = measure(model.for_metrics, batch_maker.in_order(samples))
        return {"bytes": model.size_in_bytes, "positions_per_second": speed, **metrics}

    return PrecisionComparison(
        split=split,
        positions=samples.size,
        speedup=int8_speed / float32_speed,
        float32=results_of(float32, float32_speed),
        int8=results_of(int8, int8_speed),
    )
