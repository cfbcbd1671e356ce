"""What a file that is about to be replaced says about where it came from. It may hold anything."""

from pathlib import Path

import onnx

from crazyengine.errors import InputError
from DeepCrazyhouse.nets.builder import PRODUCER
from DeepCrazyhouse.nets.model_files import parse_onnx
from DeepCrazyhouse.nets.models import metadata

_LARGEST_MODEL = 2**31  # bytes, which is protobuf's limit
_HEAD = 32  # the producer's name lies within so many bytes


def try_parse_onnx(path: Path) -> onnx.ModelProto | None:
    """None if the path holds no sound ONNX model."""
    if not path.is_file() or path.stat().st_size > _LARGEST_MODEL:
        return None
    try:
        return parse_onnx(path)
    except InputError:
        return None


def names_us_as_producer(path: Path) -> bool:
    """Whether a file names us as its producer, which a damaged model still does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD)
    return onnx.ModelProto(producer_name=PRODUCER).SerializeToString() in head


def metadata_of_file(path: Path) -> dict[str, str]:
    """A model's metadata. Any other file has none."""
    model = try_parse_onnx(path)
    return {} if model is None else metadata(model)


def is_our_model(path: Path) -> bool:
    """A model that we only converted keeps its producer, but gains our metadata."""
    return names_us_as_producer(path) or {"format_version", "layout", "precision"} <= metadata_of_file(path).keys()
