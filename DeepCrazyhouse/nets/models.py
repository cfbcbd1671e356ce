"""Reading and changing ONNX models."""

import copy
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from crazyengine.inference import layout_of_model, model_file
from crazyengine.jit import Array
from DeepCrazyhouse.nets.builder import BATCH_AXIS
from DeepCrazyhouse.storage import StrPath

_LEARNED_INPUTS = {"Conv": slice(1, 3), "Gemm": slice(1, 3), "BatchNormalization": slice(1, 3)}


def metadata(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def set_metadata(model: onnx.ModelProto, **entries: str) -> None:
    onnx.helper.set_model_props(model, metadata(model) | entries)


def layout_of(model: onnx.ModelProto) -> Layout:
    return layout_of_model(metadata(model), "The model")


def read_model(path: StrPath, precision: str | None = None) -> onnx.ModelProto:
    """The model in a file or run folder. Raises InputError if it is damaged, foreign or of another precision."""
    file = model_file(Path(path).expanduser())
    try:
        model = onnx.load_model_from_string(file.read_bytes())
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise InputError(f"{file} is not an ONNX model, or is damaged.") from error
    layout_of_model(metadata(model), file)
    if precision not in (None, found := metadata(model).get("precision")):
        raise InputError(f"{file} is {found}, but a {precision} model is needed here.")
    return model


def arrays(model: onnx.ModelProto) -> dict[str, Array]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def learned_names(model: onnx.ModelProto) -> list[str]:
    """The arrays that gradients change. The others are constants and batch statistics."""
    return [name for node in model.graph.node for name in node.input[_LEARNED_INPUTS.get(node.op_type, slice(0))]]


def with_weights(model: onnx.ModelProto, weights: Mapping[str, Array]) -> onnx.ModelProto:
    model = copy.deepcopy(model)
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    return model


def describe_model(path: StrPath) -> dict[str, Any]:
    model = read_model(path)
    entries = metadata(model)

    def shapes(ports: Any) -> dict[str, list[int | str]]:
        return {port.name: [d.dim_param or d.dim_value for d in port.type.tensor_type.shape.dim] for port in ports}

    return {
        "kind": "model",
        "format_version": int(entries["format_version"]),
        **{key: entries.get(key) for key in ("variant", "layout", "precision")},
        **{key: int(entries[key]) for key in ("parameters", "steps", "samples") if key in entries},
        "bytes": model.ByteSize(),
        "architecture": json.loads(entries.get("architecture", "{}")),
        "inputs": shapes(model.graph.input),
        "outputs": shapes(model.graph.output),
    }


def count_parameters(model: onnx.ModelProto) -> int:
    stored = arrays(model)
    return sum(stored[name].size for name in learned_names(model))


def with_batch_size(model: onnx.ModelProto, batch_size: int | None) -> onnx.ModelProto:
    """A copy that takes just this many positions at a time, or any number."""
    model = copy.deepcopy(model)
    del model.graph.value_info[:]
    for port in (*model.graph.input, *model.graph.output):
        axis = port.type.tensor_type.shape.dim[0]
        if batch_size:
            axis.dim_value = batch_size
        else:
            axis.dim_param = BATCH_AXIS
    return model
