"""Rounds a sparse network's tables to int8, and back. The dense layers are tiny, and stay float32."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from crazyengine.jit import Array
from crazyengine.sparse.forward import SCALES_OF_TABLE
from crazyengine.sparse.layouts import SPARSE_LAYOUTS
from crazyengine.sparse.network import check_sparse_arrays
from DeepCrazyhouse.kinds.sparse.graph import sparse_graph
from DeepCrazyhouse.nets import models


def in_precision(arrays: Mapping[str, Array], precision: str) -> dict[str, Array]:
    """Return float32 arrays in "float32" or "int8". For the latter, each column of a table is rounded to 255 steps."""
    converted = dict(arrays)
    if precision == "int8":
        for table, scales in SCALES_OF_TABLE.items():
            largest = np.maximum(np.abs(arrays[table]).max(axis=0), np.float32(1e-12))
            converted[scales] = largest / np.float32(np.iinfo(np.int8).max)
            converted[table] = np.rint(arrays[table] / converted[scales]).astype(np.int8)
    return converted


def _checked_arrays(model: onnx.ModelProto) -> dict[str, Array]:
    arrays = models.arrays(model)
    check_sparse_arrays(arrays, SPARSE_LAYOUTS[models.metadata(model)["layout"]], "The model")
    return arrays


def quantize(model: onnx.ModelProto, inputs: Array, calibration: str, excluded: Sequence[str]) -> onnx.ModelProto:
    """Return the graph with int8 tables. Rounding them needs no calibration."""
    return sparse_graph(in_precision(_checked_arrays(model), "int8"))


def dequantize(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the float32 graph that computes what an int8 model does."""
    arrays = _checked_arrays(model)
    for table, scales in SCALES_OF_TABLE.items():
        arrays[table] = arrays[table] * arrays.pop(scales)
    return sparse_graph(arrays)
