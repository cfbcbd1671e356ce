"""Reads and describes model files. A model is an ONNX file, or an MXNet pair that is named by its .params file."""

from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast

import onnx
import pydantic
from google.protobuf.message import DecodeError

from crazyengine.errors import InputError
from crazyengine.inference import layout_of_model, policy_of_ports
from crazyengine.interfaces import INPUT
from crazyengine.model_paths import model_content, model_file
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.importing.detect_layout import detect_layout
from DeepCrazyhouse.nets.importing.foreign_onnx import detect_precision, import_onnx
from DeepCrazyhouse.nets.mxnet.pair import PARAMS_SUFFIX, find_symbol, read_pair
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.storage import StrPath

_MAX_MODEL_BYTES = 2**31  # protobuf's limit


class _ModelMetadata(pydantic.BaseModel):
    """The types of the metadata that commands read. ONNX stores every entry as text."""

    precision: Literal["float32", "float16", "int8"]
    parameters: int | None = None
    steps: int | None = None
    samples: int | None = None
    flops: int | None = None
    generation: int | None = None
    architecture: pydantic.Json[dict[str, Any]] | None = None
    validation: pydantic.Json[dict[str, Any]] | None = None
    search: pydantic.Json[dict[str, Any]] | None = pydantic.Field(default=None, title="search constants")


class ModelDescription(TypedDict):
    """What `info` prints about a model."""

    kind: Literal["model"]
    format_version: int
    variant: str | None
    layout: str
    bytes: int
    architecture: dict[str, object]  # the settings of `Architecture`, if we built the network
    validation: dict[str, float]  # the metrics of these weights, if they were measured in training
    precision: str
    parameters: NotRequired[int]
    steps: NotRequired[int]  # the training steps that led to these weights
    samples: NotRequired[int]  # the positions in those steps
    flops: NotRequired[int]  # the floating-point operations in those steps
    generation: NotRequired[int]  # only for a model of `rl`
    search: NotRequired[dict[str, float]]  # the search constants that the model carries
    inputs: dict[str, list[int | str]]
    outputs: dict[str, list[int | str]]


def read_model(path: StrPath, *, layout: str | None = None) -> onnx.ModelProto:
    """Return the model in a file or in a run's folder, converted to our form if another tool wrote it.

    `layout` is for a model that does not state its own. Raises InputError if the model is damaged or fits no layout.
    """
    file = model_file(Path(path).expanduser())
    if file.suffix == PARAMS_SUFFIX:
        pair = read_pair(find_symbol(file), file)
        model = pair_to_onnx(pair).model
    else:
        model = _read_onnx(file)
    model = with_layout(model, file.name, layout)
    _check_ports_and_metadata(model, file)
    return model


def metadata_of_file(path: Path) -> dict[str, str]:
    """Return the metadata of an ONNX file in our form. The result is empty for any other path."""
    if not path.is_file() or path.stat().st_size > _MAX_MODEL_BYTES:
        return {}
    try:
        metadata = models.metadata(parse_onnx(path))
        _ModelMetadata.model_validate(metadata)
    except (InputError, pydantic.ValidationError):
        return {}
    return metadata


def parse_onnx(file: Path) -> onnx.ModelProto:
    """Return any valid ONNX model exactly as it is stored. Raises InputError for any other content."""
    content = model_content(file)
    try:
        model = onnx.load_model_from_string(content)
        onnx.checker.check_model(model)
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        if "Arena alloc failed" in str(error):  # This is how protobuf reports a lack of memory.
            raise MemoryError from error
        raise InputError(f"{file} is not an ONNX model, or is damaged.") from error
    return model


def with_layout(model: onnx.ModelProto, file_name: str, layout: str | None = None) -> onnx.ModelProto:
    """Add our metadata to a model that does not state its layout, and return that same model.

    Raises InputError unless the model's shapes, `file_name` and `layout` together point to exactly one layout.
    """
    if "layout" not in models.metadata(model):
        models.set_required_metadata(model, detect_layout(model, file_name, layout), detect_precision(model))
    return model


def describe_model(path: StrPath, layout: str | None = None) -> ModelDescription:
    model = read_model(path, layout=layout)
    metadata = models.metadata(model)
    stated_entries = _ModelMetadata.model_validate(metadata).model_dump(exclude_none=True)
    shapes = models.port_shapes(model)
    description = {
        "kind": "model",
        "format_version": int(metadata["format_version"]),
        "variant": metadata.get("variant"),
        "layout": metadata["layout"],
        "bytes": model.ByteSize(),
        "architecture": {},
        "validation": {},
        **stated_entries,
        "inputs": {INPUT: shapes[INPUT]},
        "outputs": {name: shape for name, shape in shapes.items() if name != INPUT},
    }
    return cast(ModelDescription, description)


def _read_onnx(file: Path) -> onnx.ModelProto:
    model = parse_onnx(file)
    if "layout" in models.metadata(model):
        return model
    try:
        return import_onnx(model)
    except InputError as error:
        raise InputError(f"{file} is no network for these games: {error}") from error


def _check_ports_and_metadata(model: onnx.ModelProto, file: Path) -> None:
    metadata = models.metadata(model)
    # Finding the policy's order raises InputError if the input or an output does not fit the layout.
    policy_of_ports(models.port_shapes(model), layout_of_model(metadata, file), file)
    try:
        _ModelMetadata.model_validate(metadata)
    except pydantic.ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        entry = _ModelMetadata.model_fields[key].title or key
        raise InputError(f"{file} is damaged: its metadata has no sound {entry}.") from None
