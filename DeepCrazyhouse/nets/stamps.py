"""What a file that is about to be replaced says about where it came from. It may hold anything."""

from pathlib import Path

import onnx

from crazyengine.errors import InputError
from DeepCrazyhouse.nets.builder import PRODUCER
from DeepCrazyhouse.nets.files import parse_onnx
from DeepCrazyhouse.nets.models import metadata

_LARGEST_MODEL = 2**31  # bytes, which is protobuf's limit
_HEAD = 32  # the producer's name lies within so many bytes


def onnx_in(path: Path) -> onnx.ModelProto | None:
    """None if the path holds no sound ONNX model."""
    if not path.is_file() or path.stat().st_size > _LARGEST_MODEL:
        return None
    try:
        return parse_onnx(path)
    except InputError:
        return None


def begins_like_ours(path: Path) -> bool:
    """Whether a file names us as its producer, which a damaged model still does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD)
    return onnx.ModelProto(producer_name=PRODUCER).SerializeToString() in head


def stamps_of(path: Path) -> dict[str, str]:
    """A model's metadata. Any other file has none."""
    model = onnx_in(path)
    return {} if model is None else metadata(model)


def is_our_model(path: Path) -> bool:
    """A model that we only converted keeps its producer, but gains our metadata."""
    return begins_like_ours(path) or {"format_version", "layout", "precision"} <= stamps_of(path).keys()
