"""A run's model files: two for each generation, and copies of the best one's."""

from pathlib import Path

import onnx

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.export.onnx_int8 import to_int8
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.rl.record import RLRecord, model_path
from DeepCrazyhouse.storage import write_file

_PUBLISHED = {"int8": INT8_FILE, "float32": MODEL_FILE}  # a worker waits for the second


def generation_files(run: Path, number: int) -> list[Path]:
    return [model_path(run, number, precision) for precision in _PUBLISHED]


def is_generation(path: Path, number: int) -> bool:
    """Whether a file is a network that says it is this generation."""
    try:
        return path.is_file() and models.metadata(read_model(path)).get("generation") == str(number)
    except InputError:
        return False


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def claim_generation(run: Path, number: int, model: onnx.ModelProto) -> None:
    """Number a model. Its files may be there already only if a crash came just after they were written."""
    models.set_metadata(model, generation=str(number))
    exact = model_path(run, number)
    claim([exact], lambda path: _holds(path, model.SerializeToString()))
    claim([model_path(run, number, "int8")], lambda path: exact.exists() and is_generation(path, number))


def write_generation(run: Path, number: int, model: onnx.ModelProto, calibration: Array) -> None:
    claim_generation(run, number, model)
    quantized = to_int8(model, calibration)
    write_file(model_path(run, number), model.SerializeToString())
    write_file(model_path(run, number, "int8"), quantized.SerializeToString())


def _is_published(path: Path, record: RLRecord, precision: str) -> bool:
    """Whether it is a copy of the best network, or of an earlier best, as a crash during a promotion leaves it."""
    numbers = [0, *(generation.number for generation in record.generations if generation.promoted)]
    originals = (model_path(path.parent, number, precision) for number in reversed(numbers))
    return any(original.is_file() and _holds(path, original.read_bytes()) for original in originals)


def claim_published(run: Path, record: RLRecord) -> None:
    for precision, name in _PUBLISHED.items():
        if not _is_published(run / name, record, precision):
            claim([run / name])


def publish(run: Path, record: RLRecord) -> None:
    """Make the copies follow the record."""
    claim_published(run, record)
    for precision, name in _PUBLISHED.items():
        content = model_path(run, record.best.number, precision).read_bytes()
        if not _holds(run / name, content):
            write_file(run / name, content)
