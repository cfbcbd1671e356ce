"""Quantizes a convolutional network to int8 with ONNX Runtime's tools.

Batch normalization is first folded into the convolutions. The model then runs on real positions to find the range of
each activation, and those ranges set the scales of the int8 tensors.
"""

import contextlib
import io
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.quantization import calibrate

from crazyengine.interfaces import INPUT
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.storage import write_file

_QUANTIZED_OPERATORS = ["Conv", "Relu", "Add", "Mul", "GlobalAveragePool"]
_CALIBRATION_BATCH_SIZE = 64


class _CalibrationBatches(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Hands the calibration positions to ONNX Runtime."""

    def __init__(self, planes: Array) -> None:
        # The entropy method stacks its batches, so a last batch of another size is left out.
        size = min(len(planes), _CALIBRATION_BATCH_SIZE)
        starts = range(0, len(planes) - size + 1, size)
        self._batches = ({INPUT: planes[start : start + size]} for start in starts)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)


def quantize(model: onnx.ModelProto, planes: Array, calibration: str, excluded: Sequence[str]) -> onnx.ModelProto:
    """Return the int8 graph, calibrated on `planes`. The nodes named in `excluded` stay float32."""
    # ONNX Runtime's tools work on files, and they print their progress.
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        original_file = Path(folder, "original.onnx")
        folded_file = Path(folder, "folded.onnx")
        quantized_file = Path(folder, "quantized.onnx")
        write_file(original_file, models.with_batch_size(model, None).SerializeToString())
        quantization.quant_pre_process(original_file, folded_file, skip_symbolic_shape=True)
        own_ranges = _ranges_by_entropy(folded_file, planes) if calibration == "entropy" else {}
        quantization.quantize_static(
            folded_file,
            quantized_file,
            _CalibrationBatches(planes),
            extra_options={"TensorQuantOverrides": own_ranges},
            op_types_to_quantize=_QUANTIZED_OPERATORS,
            nodes_to_exclude=list(excluded),
            activation_type=quantization.QuantType.QUInt8,  # Signed activations are no faster than float32.
            per_channel=True,
            reduce_range=True,  # Weights get 7 bits, since sums would saturate on processors without VNNI.
        )
        return onnx.load(quantized_file)


def _ranges_by_entropy(model_file: Path, planes: Array) -> dict[str, list[dict[str, Array]]]:
    """Return the range of each activation, to override the one by min-max.

    `quantize_static` could do this too, but it gives the entropy method so few bins that the result equals min-max.
    """
    calibrator = calibrate.create_calibrator(
        model_file,
        _QUANTIZED_OPERATORS,
        augmented_model_path=str(model_file.with_name("probe.onnx")),
        calibrate_method=quantization.CalibrationMethod.Entropy,
        extra_options={"num_bins": 1024, "num_quantized_bins": 512},
    )
    calibrator.collect_data(_CalibrationBatches(planes))
    ranges = {name: tensor.range_value for name, tensor in calibrator.compute_data().items()}
    return {name: [{"rmin": lowest, "rmax": highest}] for name, (lowest, highest) in ranges.items()}
