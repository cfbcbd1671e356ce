"""Model files: ONNX, or an MXNet pair named by its .params file."""

import json
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from crazyengine.encoding.layouts import LAYOUTS
from crazyengine.errors import InputError
from crazyengine.inference import INPUT, POLICY, layout_of_model, model_file
from DeepCrazyhouse.nets.models import metadata, port_shapes
from DeepCrazyhouse.nets.mxnet.pair import PARAMS_SUFFIX, find_symbol, read_pair
from DeepCrazyhouse.nets.mxnet.to_onnx import Converted, pair_to_onnx
from DeepCrazyhouse.storage import StrPath


def with_layout(converted: Converted, name: object) -> onnx.ModelProto:
    """Raises InputError unless the model fits a layout."""
    if "layout" not in metadata(converted.model):
        shapes = port_shapes(converted.model)
        known = ", ".join(f"{layout.name} ({layout.channels})" for layout in LAYOUTS.values())
        raise InputError(
            f"{name} takes {shapes[INPUT][1]} planes and has a policy of {shapes[POLICY][1]}, "
            f"which fits none of the layouts {known}."
        )
    return converted.model


def read_model(path: StrPath, precision: str | None = None) -> onnx.ModelProto:
    """The model in a file or run folder. Raises InputError if it is damaged, foreign or of another precision."""
    file = model_file(Path(path).expanduser())
    if file.suffix == PARAMS_SUFFIX:
        return with_layout(pair_to_onnx(read_pair(find_symbol(file), file)), file)
    try:
        model = onnx.load_model_from_string(file.read_bytes())
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise InputError(f"{file} is not an ONNX model, or is damaged.") from error
    layout_of_model(metadata(model), file)
    if precision not in (None, found := metadata(model).get("precision")):
        raise InputError(f"{file} is {found}, but a {precision} model is needed here.")
    return model


def describe_model(path: StrPath) -> dict[str, Any]:
    model = read_model(path)
    entries, shapes = metadata(model), port_shapes(model)
    return {
        "kind": "model",
        "format_version": int(entries["format_version"]),
        **{key: entries.get(key) for key in ("variant", "layout", "precision")},
        **{key: int(entries[key]) for key in ("parameters", "steps", "samples", "generation") if key in entries},
        "bytes": model.ByteSize(),
        **{key: json.loads(entries.get(key, "{}")) for key in ("architecture", "validation")},
        "inputs": {INPUT: shapes.pop(INPUT)},
        "outputs": shapes,
    }
