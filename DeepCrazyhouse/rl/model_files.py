"""A run's model files.

Each generation has a float32 file and an int8 file in generations/. The best generation's files are also published,
which means that they are copied to model.onnx and model-int8.onnx, where users and workers look for them.
"""

from pathlib import Path

import onnx

from crazyengine.jit import Array
from crazyengine.model_paths import INT8_FILE
from DeepCrazyhouse.kinds.table import to_int8
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import metadata_of_file
from DeepCrazyhouse.ownership import OwnFiles
from DeepCrazyhouse.rl.record import BEST_MODEL_FILES, RLRecord, model_path


def generation_files(run: Path, number: int) -> list[Path]:
    return [model_path(run, number, precision) for precision in BEST_MODEL_FILES]


def own_models(run: Path, record: RLRecord) -> OwnFiles:
    """Return the run's own model files. If its list lacks them, those that fit the record are adopted."""
    own = OwnFiles(run, "weights")
    exported = [0, *(generation.number for generation in record.generations if generation.is_exported)]
    numbers = {path: str(number) for number in exported for path in generation_files(run, number)}
    own.adopt(numbers, lambda path: metadata_of_file(path).get("generation") == numbers[path])
    for name in BEST_MODEL_FILES.values():  # They are adopted singly, because `quantize` may have noted one.
        own.adopt([run / name], _is_copy_of_a_generation)
    return own


def _is_copy_of_a_generation(published: Path) -> bool:
    """Return whether a file is a generation's network. An int8 file may have been quantized from it anew."""
    metadata = metadata_of_file(published)
    original = model_path(published.parent, int(metadata.get("generation", 0)))
    if published.name == INT8_FILE:
        expected = metadata_of_file(original)
        return bool(expected) and (expected | {"precision": "int8"}).items() <= metadata.items()
    return original.is_file() and original.read_bytes() == published.read_bytes()


def write_generation(run: Path, number: int, model: onnx.ModelProto, calibration_inputs: Array) -> None:
    """Number a generation's network, quantize it, and write both of its files."""
    own = OwnFiles(run, "weights")
    own.claim(generation_files(run, number))
    models.set_metadata(model, generation=str(number))
    quantized = to_int8(model, calibration_inputs)
    own.write(model_path(run, number), model.SerializeToString())
    own.write(model_path(run, number, "int8"), quantized.SerializeToString())


def publish(run: Path, record: RLRecord) -> None:
    """Copy the network that the record names as the best. A copy that is up to date is not touched."""
    own = own_models(run, record)
    own.claim(run / name for name in BEST_MODEL_FILES.values())
    for precision, name in BEST_MODEL_FILES.items():
        content = model_path(run, record.best.number, precision).read_bytes()
        if not (run / name).exists() or (run / name).read_bytes() != content:
            own.write(run / name, content)
