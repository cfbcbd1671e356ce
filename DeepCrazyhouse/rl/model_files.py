"""A run's model files.

Each generation has a float32 file and an int8 file in generations/. The best generation's files are also published,
which means that they are copied to model.onnx and model-int8.onnx, where users and workers look for them.
"""

from pathlib import Path

import onnx

from crazyengine.jit import Array
from DeepCrazyhouse.kinds.table import to_int8
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.provenance import metadata_of_file
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.rl.record import BEST_MODEL_FILES, RLRecord, model_path
from DeepCrazyhouse.storage import write_file


def generation_files(run: Path, number: int) -> list[Path]:
    return [model_path(run, number, precision) for precision in BEST_MODEL_FILES]


def is_generation(path: Path, number: int) -> bool:
    """Whether a file is a model whose metadata names this generation."""
    return metadata_of_file(path).get("generation") == str(number)


def _has_content(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def claim_generation(run: Path, number: int, model: onnx.ModelProto) -> None:
    """Write the generation's number into the model's metadata, and check that its two files can be written.

    The files may already exist only if a crash came just after they were written. Otherwise this raises NameTakenError.
    """
    models.set_metadata(model, generation=str(number))
    float_file = model_path(run, number)
    claim([float_file], lambda path: _has_content(path, model.SerializeToString()))
    claim([model_path(run, number, "int8")], lambda path: float_file.exists() and is_generation(path, number))


def write_generation(run: Path, number: int, model: onnx.ModelProto, calibration_inputs: Array) -> None:
    """Quantize a generation's network, and write both of its files."""
    claim_generation(run, number, model)
    quantized = to_int8(model, calibration_inputs)
    write_file(model_path(run, number), model.SerializeToString())
    write_file(model_path(run, number, "int8"), quantized.SerializeToString())


def _is_quantized_from(path: Path, float_file: Path) -> bool:
    """Whether a file was quantized from a network, with any calibration. Quantizing passes the metadata on."""
    float_metadata = metadata_of_file(float_file)
    if not float_metadata:
        return False
    expected = float_metadata | {"precision": "int8"}
    return expected.items() <= metadata_of_file(path).items()


def _is_published_copy(path: Path, record: RLRecord, precision: str) -> bool:
    """Whether a file is a copy of the best network. After a crash during a promotion, it may be of an earlier best."""
    promoted = [generation.number for generation in record.generations if generation.promoted]
    for number in reversed([0, *promoted]):
        original = model_path(path.parent, number, precision)
        if original.is_file() and _has_content(path, original.read_bytes()):
            return True
        if precision == "int8" and _is_quantized_from(path, model_path(path.parent, number)):
            return True
    return False


def claim_published(run: Path, record: RLRecord) -> None:
    """Raises NameTakenError if model.onnx or model-int8.onnx is a file that this run did not publish."""
    for precision, name in BEST_MODEL_FILES.items():
        if not _is_published_copy(run / name, record, precision):
            claim([run / name])


def publish(run: Path, record: RLRecord) -> None:
    """Copy the network that the record names as the best. A copy that is up to date is not touched."""
    claim_published(run, record)
    for precision, name in BEST_MODEL_FILES.items():
        content = model_path(run, record.best.number, precision).read_bytes()
        if not _has_content(run / name, content):
            write_file(run / name, content)
