"""Tells where a model file came from, before a command replaces or deletes it.

The file may hold anything at all, so these functions do not raise for one that is damaged or is no model.
"""

from pathlib import Path

import onnx

from crazyengine.errors import InputError
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import PRODUCER
from DeepCrazyhouse.nets.model_files import parse_onnx

_MAX_MODEL_BYTES = 2**31  # protobuf's limit
_HEADER_BYTES = 32  # The producer's name lies within this many bytes from the start of a file.
_OUR_METADATA_KEYS = {"format_version", "layout", "precision"}


def try_parse_onnx(path: Path) -> onnx.ModelProto | None:
    """Return the ONNX model in a file, or None if there is no such file or it holds no valid model."""
    if not path.is_file() or path.stat().st_size > _MAX_MODEL_BYTES:
        return None
    try:
        return parse_onnx(path)
    except InputError:
        return None


def metadata_of_file(path: Path) -> dict[str, str]:
    """Return the metadata of an ONNX file. The result is empty for any other path."""
    model = try_parse_onnx(path)
    return {} if model is None else models.metadata(model)


def names_us_as_producer(path: Path) -> bool:
    """Tell whether a file's header names DeepCrazyhouse as the producer. This also works for a truncated model."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    return onnx.ModelProto(producer_name=PRODUCER).SerializeToString() in header


def is_our_model(path: Path) -> bool:
    """Tell whether we wrote a model file. One that we only converted keeps its producer, but has our metadata."""
    return names_us_as_producer(path) or _OUR_METADATA_KEYS.issubset(metadata_of_file(path))
