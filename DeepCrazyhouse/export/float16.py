"""float16 models, for GPUs."""

import copy
import warnings

import onnx
from onnxruntime.transformers import float16, onnx_model

from DeepCrazyhouse.nets import models


def to_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Its input and outputs stay float32."""
    with warnings.catch_warnings(action="ignore"):  # about weights that are too small to keep
        half: onnx.ModelProto = float16.convert_float_to_float16(copy.deepcopy(model), keep_io_types=True)
    onnx_model.OnnxModel.graph_topological_sort(half.graph)  # the casts were added at the end
    models.set_metadata(half, precision="float16")
    return half
