"""Converts a model to float16, for GPUs."""

import copy
import warnings

import onnx
from onnxruntime.transformers import float16, onnx_model

from DeepCrazyhouse.nets import models


def to_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy that computes in float16. Its input and its outputs stay float32."""
    # The converter warns of every weight that is too small for float16.
    with warnings.catch_warnings(action="ignore"):
        converted: onnx.ModelProto = float16.convert_float_to_float16(copy.deepcopy(model), keep_io_types=True)
    # The converter appends its casts to the nodes, but ONNX requires that a node comes after its inputs.
    onnx_model.OnnxModel.graph_topological_sort(converted.graph)
    models.set_metadata(converted, precision="float16")
    return converted
