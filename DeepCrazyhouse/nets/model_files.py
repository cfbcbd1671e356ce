"""Model files: ONNX, or an MXNet pair named by its .params file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import onnx
import pydantic
from google.protobuf.message import DecodeError

from crazyengine.errors import InputError
from crazyengine.inference import INPUT, layout_of_model, policy_of_ports
from crazyengine.model_paths import model_file
from DeepCrazyhouse.nets.importing.detect_layout import recognize_layout
from DeepCrazyhouse.nets.importing.foreign_onnx import adopted, precision_of
from DeepCrazyhouse.nets.models import label, metadata, port_shapes
from DeepCrazyhouse.nets.mxnet.pair import PARAMS_SUFFIX, find_symbol, read_pair, symbol_name
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.storage import StrPath


class _Metadata(pydantic.BaseModel):
    precision: Literal["float32", "float16", "int8"]
    parameters: int | None = None
    steps: int | None = None
    samples: int | None = None
    flops: int | None = None
    generation: int | None = None
    architecture: pydantic.Json[dict[str, Any]] | None = None
    validation: pydantic.Json[dict[str, Any]] | None = None


def with_layout(model: onnx.ModelProto, name: str, layout: str | None = None) -> onnx.ModelProto:
    """Label a model that does not state its layout. Raises InputError if that is in doubt."""
    if "layout" not in metadata(model):
        label(model, recognize_layout(model, name, layout), precision_of(model))
    return model


def parse_onnx(file: Path) -> onnx.ModelProto:
    """Any sound ONNX model, as it is."""
    try:
        model = onnx.load_model_from_string(file.read_bytes())
        onnx.checker.check_model(model)
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        if "Arena alloc failed" in str(error):  # This is how protobuf reports a lack of memory.
            raise MemoryError from error
        raise InputError(f"{file} is not an ONNX model, or is damaged.") from error
    return model


def _read_onnx(file: Path) -> onnx.ModelProto:
    model = parse_onnx(file)
    try:
        return model if "layout" in metadata(model) else adopted(model)
    except InputError as error:
        raise InputError(f"{file} is no network for these games: {error}") from error


def read_model(path: StrPath, precision: str | None = None, layout: str | None = None) -> onnx.ModelProto:
    """The model in a file or run folder. `layout` is for one that does not state its own.

    Raises InputError if it is damaged, fits no layout or has another precision.
    """
    file = model_file(Path(path).expanduser())
    is_pair = file.suffix == PARAMS_SUFFIX
    model = pair_to_onnx(read_pair(find_symbol(file), file)).model if is_pair else _read_onnx(file)
    entries = metadata(with_layout(model, file.name, layout))
    policy_of_ports(port_shapes(model), layout_of_model(entries, file), file)
    try:
        _Metadata.model_validate(entries)
    except pydantic.ValidationError as error:
        raise InputError(f"{file} is damaged: its metadata has no sound {error.errors()[0]['loc'][0]}.") from None
    if precision not in (None, found := entries["precision"]):
        raise InputError(f"{file} is {found}, but a {precision} model is needed here.")
    return model


def check_distinct(source: Path, outputs: Iterable[Path]) -> None:
    """Raises InputError if an output, or the graph that goes with it, is a file of the model `source`."""
    own = [source, find_symbol(source)] if source.suffix == PARAMS_SUFFIX else [source]
    for path in (file for output in outputs for file in (output, symbol_name(output))):
        if path.exists() and any(map(path.samefile, own)):
            raise InputError(f"The output {path} is the model itself, which would be lost. Choose another name.")


def describe_model(path: StrPath, layout: str | None = None) -> dict[str, Any]:
    model = read_model(path, layout=layout)
    entries, shapes = metadata(model), port_shapes(model)
    return {
        "kind": "model",
        "format_version": int(entries["format_version"]),
        **{key: entries.get(key) for key in ("variant", "layout")},
        "bytes": model.ByteSize(),
        "architecture": {},
        "validation": {},
        **_Metadata.model_validate(entries).model_dump(exclude_none=True),
        "inputs": {INPUT: shapes.pop(INPUT)},
        "outputs": shapes,
    }
