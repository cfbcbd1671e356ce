"""Builds a sparse network of any architecture, and rounds its tables to int8. Its dense layers stay float32."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import onnx
from pydantic import Field

from crazyengine.jit import Array
from crazyengine.jit.lanes import LANES
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.network import check_sparse_arrays, find_architecture
from DeepCrazyhouse.kinds.base import ShapeSettings
from DeepCrazyhouse.kinds.sparse.architecture import TrainableArchitecture
from DeepCrazyhouse.kinds.sparse.shared_trunk import SHARED_TRUNK
from DeepCrazyhouse.nets import models

ARCHITECTURES = {"sparse": SHARED_TRUNK}  # By their `model_type`.

_DEFAULT_WIDTH = 128


class SparseShape(ShapeSettings):
    """The settings that shape a sparse network."""

    width: int | None = Field(default=None, ge=LANES, le=4096, multiple_of=LANES)  # The number of hidden units.


def full_shape(shape: SparseShape) -> dict[str, Any]:
    return {"model_type": shape.model_type, "width": shape.width or _DEFAULT_WIDTH}


def build_graph(shape: SparseShape, layout: FeatureLayout, seed: int) -> onnx.ModelProto:
    architecture = ARCHITECTURES[shape.model_type]
    return architecture.graph(architecture.new_arrays(layout, shape.width or _DEFAULT_WIDTH, seed))


def checked_arrays(model: onnx.ModelProto) -> dict[str, Array]:
    """Return a model's arrays. Raises InputError unless they are those of a known architecture."""
    arrays = models.arrays(model)
    check_sparse_arrays(arrays, cast(FeatureLayout, models.layout_of(model)), "The model")
    return arrays


def architecture_of(arrays: Mapping[str, Array]) -> TrainableArchitecture:
    """Return the architecture that trains what the engine takes these arrays for."""
    weights = find_architecture(arrays)
    return next(each for each in ARCHITECTURES.values() if each.weights is weights)


def count_flops(model: onnx.ModelProto) -> int:
    arrays = checked_arrays(model)
    return architecture_of(arrays).count_flops(arrays)


def in_precision(arrays: Mapping[str, Array], precision: str) -> dict[str, Array]:
    """Return float32 arrays in "float32" or "int8". For the latter, each column of a table is rounded to 255 steps."""
    converted = dict(arrays)
    if precision == "int8":
        for table, scales in architecture_of(arrays).scales_of_table.items():
            largest = np.maximum(np.abs(arrays[table]).max(axis=0), np.float32(1e-12))
            converted[scales] = largest / np.float32(np.iinfo(np.int8).max)
            converted[table] = np.rint(arrays[table] / converted[scales]).astype(np.int8)
    return converted


def quantize(model: onnx.ModelProto, inputs: Array, calibration: str, excluded: Sequence[str]) -> onnx.ModelProto:
    """Return the graph with int8 tables. Rounding them needs no calibration."""
    arrays = checked_arrays(model)
    return architecture_of(arrays).graph(in_precision(arrays, "int8"))


def dequantize(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the float32 graph that computes what an int8 model does."""
    arrays = checked_arrays(model)
    architecture = architecture_of(arrays)
    for table, scales in architecture.scales_of_table.items():
        arrays[table] = arrays[table] * arrays.pop(scales)
    return architecture.graph(arrays)
