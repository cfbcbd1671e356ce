"""Writing an ONNX file only once it is known to compute what the trainer does."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx

from crazyengine.errors import InputError
from crazyengine.inference import Network
from crazyengine.jit import Array
from DeepCrazyhouse.storage import write_file

TOLERANCE = 1e-3  # of an output's largest value, or of 1 if that is smaller


def write_checked(model: onnx.ModelProto, path: Path, planes: Array, expected: Mapping[str, Array]) -> float:
    """Load the file's bytes in ONNX Runtime, compare its outputs with `expected`, and write it.

    Returns the largest difference. Raises InputError, and writes nothing, if that is too large.
    """
    onnx.checker.check_model(model)
    content, largest = model.SerializeToString(), 0.0
    for name, values in Network(content, threads=1)(planes).items():
        difference = float(np.abs(values - expected[name]).max())
        if not difference <= TOLERANCE * max(np.abs(expected[name]).max(), 1):
            raise InputError(f"{path} was not written: its {name} differs from the trainer's by {difference:.3g}.")
        largest = max(largest, difference)
    write_file(path, content)
    return largest
