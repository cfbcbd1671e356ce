"""Builds a sparse network of any architecture, and rounds its large arrays to int8."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import onnx
from pydantic import Field

from crazyengine.jit import Array
from crazyengine.jit.lanes import LANES
from crazyengine.player.styles import STYLE_METADATA
from crazyengine.search.settings import SEARCH_METADATA
from crazyengine.sparse.groups import GROUPS
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.layouts import SPARSE_LAYOUTS, designed_layout, usual_groups, with_changes, with_groups
from crazyengine.sparse.network import check_sparse_arrays, find_architecture
from DeepCrazyhouse.kinds.base import ShapeSettings
from DeepCrazyhouse.kinds.sparse.architecture import TrainableArchitecture
from DeepCrazyhouse.kinds.sparse.shared_trunk import SHARED_TRUNK
from DeepCrazyhouse.nets import models

ARCHITECTURES = {"sparse": SHARED_TRUNK}  # By their `model_type`.

_DEFAULT_WIDTH = 128
_USUAL_FEATURES = "default"


class SparseShape(ShapeSettings):
    """The settings that shape a sparse network."""

    width: int | None = Field(default=None, ge=LANES, le=4096, multiple_of=LANES)  # The number of hidden units.
    # The groups of features: "default", changes to that such as "-mobility+move_safety", or a list of them all.
    features: str | None = None


def chosen_layout(shape: SparseShape, layout: FeatureLayout) -> FeatureLayout:
    """Return the layout that has the groups of the setting `features`. Raises InputError for a bad one."""
    features = shape.features or ""
    has_own_groups = layout.name not in SPARSE_LAYOUTS and not features.startswith(_USUAL_FEATURES)
    chosen = set(layout.groups) if has_own_groups else usual_groups(layout)
    changes = features.removeprefix(_USUAL_FEATURES)
    is_whole_list = changes[:1].isalpha()
    return with_groups(layout, with_changes(() if is_whole_list else chosen, changes))


def full_shape(shape: SparseShape) -> dict[str, Any]:
    return {"model_type": shape.model_type, "width": shape.width or _DEFAULT_WIDTH}


def _state_features(model: onnx.ModelProto, layout: FeatureLayout) -> None:
    """List the groups in the metadata, for people and their tools. The layout's name says the same more briefly."""
    models.set_metadata(model, features=",".join(name for name, group in GROUPS.items() if group in layout.groups))


def build_graph(shape: SparseShape, layout: FeatureLayout, seed: int) -> onnx.ModelProto:
    architecture = ARCHITECTURES[shape.model_type]
    model = architecture.graph(architecture.new_arrays(layout, shape.width or _DEFAULT_WIDTH, seed), layout)
    _state_features(model, layout)
    return model


def reshaped_start(shape: SparseShape, start: onnx.ModelProto) -> onnx.ModelProto:
    """Return a network that carries on from `start` with other `features`, if the settings ask for others."""
    old_layout = _layout_of(start)
    layout = chosen_layout(shape, old_layout) if shape.features else old_layout
    return start if layout == old_layout else _with_layout(start, layout)


def transplanted(start: onnx.ModelProto, variant: str) -> onnx.ModelProto:
    """Return a network for a designed variant, with the weights of one for another variant.

    It counts as untrained, since the slow warm-up that protects a trained start would keep it from unlearning.
    """
    model = _with_layout(start, designed_layout(variant))
    models.remove_metadata(model, *models.TRAINING_METADATA, SEARCH_METADATA, STYLE_METADATA)
    return model


def _with_layout(start: onnx.ModelProto, layout: FeatureLayout) -> onnx.ModelProto:
    old_layout = _layout_of(start)
    arrays = checked_arrays(start)
    architecture = architecture_of(arrays)
    model = architecture.graph(architecture.carried_over(arrays, old_layout, layout), layout)
    models.set_metadata(model, **models.metadata(start))
    models.set_required_metadata(model, layout)
    _state_features(model, layout)
    return model


def _layout_of(model: onnx.ModelProto) -> FeatureLayout:
    return cast(FeatureLayout, models.layout_of(model))


def checked_arrays(model: onnx.ModelProto) -> dict[str, Array]:
    """Return a model's arrays. Raises InputError unless they are those of a known architecture."""
    arrays = models.arrays(model)
    check_sparse_arrays(arrays, _layout_of(model), "The model")
    return arrays


def architecture_of(arrays: Mapping[str, Array]) -> TrainableArchitecture:
    """Return the architecture that trains what the engine takes these arrays for."""
    weights = find_architecture(arrays)
    return next(each for each in ARCHITECTURES.values() if each.weights is weights)


def count_flops(model: onnx.ModelProto) -> int:
    arrays = checked_arrays(model)
    return architecture_of(arrays).count_flops(arrays)


def _rounded(weights: Array, axis: int) -> tuple[Array, Array]:
    """Return a matrix in int8, and the scales by which its largest weights along the axis have 127 steps."""
    largest = np.maximum(weights.max(axis=axis, keepdims=True), -weights.min(axis=axis, keepdims=True))
    scales = np.maximum(largest, np.float32(1e-12)) / np.float32(np.iinfo(np.int8).max)
    steps = weights / scales
    return np.rint(steps, out=steps).astype(np.int8), scales


def in_precision(arrays: Mapping[str, Array], precision: str) -> dict[str, Array]:
    """Return float32 arrays in "float32" or "int8"."""
    converted = dict(arrays)
    if precision == "int8":
        architecture = architecture_of(arrays)
        for table, scales in architecture.scales_of_table.items():
            converted[table], (converted[scales],) = _rounded(arrays[table], axis=0)
        for layer, scales in architecture.scales_of_layers(arrays).items():
            converted[layer], converted[scales] = _rounded(arrays[layer], axis=1)
    return converted


def quantize(model: onnx.ModelProto, inputs: Array, calibration: str, excluded: Sequence[str]) -> onnx.ModelProto:
    """Return the graph in int8. Rounding needs no calibration."""
    arrays = checked_arrays(model)
    return architecture_of(arrays).graph(in_precision(arrays, "int8"), _layout_of(model))


def dequantize(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the float32 graph that computes what an int8 model does."""
    arrays = checked_arrays(model)
    architecture = architecture_of(arrays)
    for name, scales in {**architecture.scales_of_table, **architecture.scales_of_layers(arrays)}.items():
        arrays[name] = arrays[name] * arrays.pop(scales)
    return architecture.graph(arrays, _layout_of(model))
