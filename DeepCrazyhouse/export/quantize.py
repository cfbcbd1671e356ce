"""int8 models, calibrated on real positions."""

import contextlib
import fnmatch
import io
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization import calibrate

from crazyengine.cores import usable_cores
from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.inference import INPUT, POLICY, VALUE, Network
from crazyengine.jit import Array
from crazyengine.model_paths import model_file
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.export.claims import claim_onnx, claim_pair
from DeepCrazyhouse.export.mxnet_int8 import MXNetModel, fused, pair_to_int8
from DeepCrazyhouse.export.speed import Timed, positions_per_second
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import check_distinct, read_model
from DeepCrazyhouse.nets.mxnet.from_onnx import onnx_to_pair
from DeepCrazyhouse.nets.mxnet.library import mxnet_threads
from DeepCrazyhouse.nets.mxnet.pair import MXNetPair, params_name, write_pair
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath, write_file
from DeepCrazyhouse.training.metrics import Predictor, measure
from DeepCrazyhouse.training.training_data import check_fit

CALIBRATIONS = {"minmax": quantization.CalibrationMethod.MinMax, "entropy": quantization.CalibrationMethod.Entropy}

_USUAL_CALIBRATIONS = {"onnx": "minmax", "mxnet": "entropy"}
_QUANTIZED_OPERATORS = ["Conv", "Relu", "Add", "Mul", "GlobalAveragePool"]
_POSITIONS_COMPARED = 20_000
_TIMED_BATCH = 64


class _Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, planes: Array) -> None:
        size = min(len(planes), 64)  # the entropy method stacks its batches, so they must be alike
        self._batches = iter(planes[: len(planes) // size * size].reshape(-1, size, *planes.shape[1:]))

    def get_next(self) -> dict[str, Array] | None:
        return next(({INPUT: batch} for batch in self._batches), None)


def _excluded_nodes(model: onnx.ModelProto, patterns: Iterable[str]) -> list[str]:
    names, excluded = [node.name for node in model.graph.node], []
    for pattern in patterns:
        matches = [name for name in names if fnmatch.fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")]
        if not matches:
            raise unknown_name("layer", pattern, {*names, *(name.partition(".")[0] for name in names)})
        excluded += matches
    return excluded


def to_int8(
    model: onnx.ModelProto, planes: Array, calibration: str = "minmax", excluded: Sequence[str] = ()
) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):  # the library prints
        whole, folded, ranges, result = (Path(scratch, name) for name in ("a.onnx", "b.onnx", "c.json", "d.onnx"))
        write_file(whole, models.with_batch_size(model, None).SerializeToString())
        quantization.quant_pre_process(whole, folded, skip_symbolic_shape=True)
        # Calibrated apart, since quantize_static gives the entropy method so few bins that it equals min-max.
        calibrator = calibrate.create_calibrator(
            folded,
            _QUANTIZED_OPERATORS,
            str(Path(scratch, "probe.onnx")),
            CALIBRATIONS[calibration],
            extra_options={"num_bins": 1024, "num_quantized_bins": 512},
        )
        calibrator.collect_data(_Reader(planes))
        calibrate.save_tensors_data(calibrator.compute_data(), ranges)
        quantization.quantize_static(
            folded,
            result,
            calibrate_method=CALIBRATIONS[calibration],
            calibration_cache_path=ranges,
            op_types_to_quantize=_QUANTIZED_OPERATORS,
            nodes_to_exclude=list(excluded),
            activation_type=quantization.QuantType.QUInt8,  # signed activations are no faster than float32
            per_channel=True,
            reduce_range=True,  # 7-bit weights, or sums saturate on processors without VNNI
        )
        quantized = onnx.load(result)
    models.set_metadata(quantized, **models.metadata(model) | {"precision": "int8", "calibration": calibration})
    return quantized


class _Contender(NamedTuple):
    """A model in one precision."""

    size: int
    on_one_thread: Timed
    on_all: Predictor


def _in_onnx(model: onnx.ModelProto, threads: int) -> _Contender:
    content = model.SerializeToString()
    return _Contender(len(content), Network(content, threads=1), Network(content, threads))


def _in_mxnet(pair: MXNetPair, layout: Layout) -> _Contender:
    running = MXNetModel(pair, layout.shape)
    return _Contender(sum(values.nbytes for values in pair.arrays.values()), running, running)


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
) -> dict[str, Any]:
    """Write an int8 copy of a model file or of a run's model, calibrated on positions of the dataset `data`.

    `format` is "onnx", or "mxnet" for OUTPUT-int8-symbol.json and its params. `calibration` is "minmax", or "entropy",
    the default for MXNet. `exclude` keeps layers in float32, by name, first part ("stem", "policy") or wildcard.
    `layout` is for a model that does not state its own.
    Returns the size, one-thread speed and metrics of both models under "float32" and "int8".
    """
    if format not in _USUAL_CALIBRATIONS:
        raise unknown_name("format", format, _USUAL_CALIBRATIONS)
    if (calibration := calibration or _USUAL_CALIBRATIONS[format]) not in CALIBRATIONS:
        raise unknown_name("calibration", calibration, CALIBRATIONS)
    if calibration_positions < 1:
        raise InputError("Calibration needs at least one position.")
    original, dataset, path = read_model(model, "float32", layout), Dataset(data), Path(output).expanduser()
    if format == "mxnet" and path.suffix == ".onnx":
        raise InputError("An MXNet model is named like net or net-int8-0000.params.")
    path = params_name(path, "-int8") if format == "mxnet" else path
    source = model_file(Path(model).expanduser())
    check_distinct(source, [path])
    if format == "mxnet":
        claim_pair(path)
    else:
        claim_onnx([path], path, source, "int8")
    chosen = models.layout_of(original)
    check_fit(chosen, dataset)
    excluded = _excluded_nodes(original, [exclude] if isinstance(exclude, str) else exclude)
    log.info("Quantizing to int8 with %s calibration.", calibration)
    planes = chosen.encode(
        dataset.sample_positions(dataset.first_split("train", "val", "test"), calibration_positions).positions
    )
    maker = BatchMaker(chosen, chosen.policy_of_size(int(models.port_shapes(original)[POLICY][1])))
    if format == "mxnet":
        with mxnet_threads(1):
            pair = onnx_to_pair(models.with_outputs(models.with_batch_size(original, None), [VALUE, POLICY]))
            small = pair_to_int8(pair, planes, calibration, excluded)
            report = _compare([_in_mxnet(own, chosen) for own in (fused(pair), small)], dataset, maker, planes)
        write_pair(small, path)
    else:
        batch_size = original.graph.input[0].type.tensor_type.shape.dim[0].dim_value or None
        quantized = models.with_batch_size(to_int8(original, planes, calibration, excluded), batch_size)
        contenders = [_in_onnx(own, threads or usable_cores()) for own in (original, quantized)]
        report = _compare(contenders, dataset, maker, planes)
        write_file(path, quantized.SerializeToString())
    return {"file": str(path), "calibration": calibration, **report}


def _compare(contenders: list[_Contender], dataset: Dataset, maker: BatchMaker, planes: Array) -> dict[str, Any]:
    split, timed = dataset.first_split("val", "test", "train"), np.resize(planes, (_TIMED_BATCH, *planes.shape[1:]))
    samples = dataset.sample_positions(split, _POSITIONS_COMPARED)
    speeds = positions_per_second([contender.on_one_thread for contender in contenders], timed, 0.5)
    report: dict[str, Any] = {"split": split, "positions": samples.size, "speedup": speeds[1] / speeds[0]}
    for precision, contender, speed in zip(("float32", "int8"), contenders, speeds, strict=True):
        metrics = measure(contender.on_all, maker.in_order(samples))
        report[precision] = {"bytes": contender.size, "positions_per_second": speed, **metrics}
    return report
