"""The table of the kinds of network, and what is done in the same way for each."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import onnx

from crazyengine.errors import InputError
from crazyengine.interfaces import Layout
from crazyengine.jit import Array
from crazyengine.model_paths import BUNDLED_PREFIX, model_file
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.variants import is_designed, nearest_of_lichess
from DeepCrazyhouse.kinds.base import TrainingKind
from DeepCrazyhouse.kinds.convolutional.graph import ConvolutionalShape
from DeepCrazyhouse.kinds.convolutional.kind import CONVOLUTIONAL
from DeepCrazyhouse.kinds.sparse.kind import SPARSE
from DeepCrazyhouse.kinds.sparse.network import SparseShape, transplanted
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.storage import StrPath

KINDS = {kind.name: kind for kind in (CONVOLUTIONAL, SPARSE)}  # They have the names of the engine's kinds.
KIND_OF_MODEL_TYPE = {model_type: kind for kind in KINDS.values() for model_type in kind.model_types}


def kind_of_layout(layout: Layout) -> TrainingKind:
    return KINDS[layout.kind.name]


def kind_of_model(model: onnx.ModelProto) -> TrainingKind:
    return kind_of_layout(models.layout_of(model))


class Architecture(ConvolutionalShape, SparseShape):
    """The settings that shape a network of any kind."""

    model_type: Literal[*KIND_OF_MODEL_TYPE] = "small"  # type: ignore[valid-type]

    @property
    def kind(self) -> TrainingKind:
        return KIND_OF_MODEL_TYPE[self.model_type]

    def check_kind(self, layout: Layout) -> None:
        """Raise InputError unless the layout and all settings that were given suit the kind of network."""
        kind = self.kind
        needed = kind_of_layout(layout)
        if needed is not kind:
            advice = f"a {needed.name} network, not model_type={self.model_type}"
            if len(needed.model_types) == 1:
                advice = f"model_type={needed.model_types[0]}"
            raise InputError(f"The layout {layout.name} needs {advice}.")
        given = self.model_dump(exclude_unset=True, exclude_none=True)
        for other in KINDS.values():
            for key in other.shape_settings.model_fields:
                if key in given and key not in kind.shape_settings.model_fields:
                    message = f"{key} is a setting of {other.name} networks. A {kind.name} one has {kind.size_words}."
                    raise InputError(message)


def start_for_variant(model: onnx.ModelProto, variant: str) -> onnx.ModelProto:
    """Return a model as the start for a variant. Only a sparse one can go over to a designed variant that it lacks."""
    can_go_over = is_designed(variant) and kind_of_model(model) is SPARSE
    return transplanted(model, variant) if can_go_over and models.layout_of(model).variant != variant else model


def nearest_bundled(variant: str) -> Path:
    """Return the name of the bundled network whose variant is most like this one."""
    return Path(BUNDLED_PREFIX + nearest_of_lichess(find_variant(variant)).name)


def model_type_for_self_play(architecture: Architecture, layout: Layout | None, has_gpu: Callable[[], bool]) -> str:
    """Return the `model_type` that learns from nothing best, unless the settings or `layout` choose one."""
    given = architecture.given()
    named_type: str = architecture.model_type
    if given.keys() & ConvolutionalShape.model_fields.keys():
        return named_type
    if layout:
        is_sparse = kind_of_layout(layout) is SPARSE
    else:
        is_sparse = bool(given.keys() & SparseShape.model_fields.keys()) or not has_gpu()
    return SPARSE.model_types[0] if is_sparse else named_type


def build_network(architecture: Architecture, layout: Layout, seed: int = 0) -> onnx.ModelProto:
    """Return an untrained network for `layout`. Raises InputError if the settings conflict."""
    architecture.check_kind(layout)
    kind = architecture.kind
    layout = kind.chosen_layout(architecture, layout)
    model = kind.build_graph(architecture, layout, seed)
    models.set_metadata(model, architecture=json.dumps(kind.full_shape(architecture)))
    models.set_required_metadata(model, layout)
    return model


def reshaped_start(architecture: Architecture, start: onnx.ModelProto) -> onnx.ModelProto:
    """Return a model to start from, with as much of the shape that was asked for as its kind can give it."""
    return kind_of_model(start).reshaped_start(architecture, start)


def flops_per_position(model: onnx.ModelProto) -> int:
    """Count the floating-point operations of a forward pass."""
    return kind_of_model(model).count_flops(model)


def to_int8(
    model: onnx.ModelProto, inputs: Array, calibration: str = "minmax", excluded: Sequence[str] = ()
) -> onnx.ModelProto:
    """Return an int8 model for any batch size, calibrated on `inputs`. The nodes named in `excluded` stay float32."""
    quantized = kind_of_model(model).quantize(model, inputs, calibration, excluded)
    metadata = models.metadata(model) | {"precision": "int8", "calibration": calibration}
    models.set_metadata(quantized, **metadata)
    return quantized


def read_float32_model(path: StrPath, layout: str | None = None) -> onnx.ModelProto:
    """Return a model as `read_model` does, but in float32, so that it can be trained or converted.

    Raises InputError for another precision, unless the model is int8 and its kind can undo that.
    """
    model = read_model(path, layout=layout)
    precision = models.metadata(model)["precision"]
    if precision == "float32":
        return model
    dequantize = kind_of_model(model).dequantize
    if precision != "int8" or dequantize is None:
        raise InputError(f"{model_file(Path(path).expanduser())} is {precision}, but a float32 model is needed here.")
    restored = dequantize(model)
    models.set_metadata(restored, **(models.metadata(model) | {"precision": "float32"}))
    models.remove_metadata(restored, "calibration")
    return restored
