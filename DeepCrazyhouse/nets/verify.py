"""Writing a model only once it is known to compute what it should."""

import random
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from crazyengine.inference import OnnxModel
from crazyengine.jit import Array
from crazyengine.rules.boards import positions_of_game
from crazyengine.rules.variants import XIANGQI, playable_variants
from DeepCrazyhouse.data.xiangqi.rules import STARTING_FEN, position_of
from DeepCrazyhouse.nets.models import metadata
from DeepCrazyhouse.storage import write_file

TOLERANCES = {"float32": 1e-3, "float16": 2e-2}  # of an output's largest value, or of 1 if that is smaller


def probe_planes(layout: Layout) -> Array:
    """The planes of a random game, or in xiangqi of scattered pieces."""
    if layout.variant == XIANGQI:
        positions = np.repeat(position_of(STARTING_FEN), 16)
        positions["board"] = np.random.default_rng(0).permuted(positions["board"], axis=1)
        return layout.encode(positions)
    rng, board = random.Random(0), playable_variants(layout.variant)[0].board_class()
    while len(board.move_stack) < 63 and (moves := list(board.legal_moves)):
        board.push(rng.choice(moves))
    return layout.encode(positions_of_game(board))


def run_model(model: onnx.ModelProto, planes: Array) -> dict[str, Array]:
    return OnnxModel(model.SerializeToString(), threads=1)(planes)


def compare_outputs(
    outputs: Mapping[str, Array], expected: Mapping[str, Array], path: Path, precision: str = "float32"
) -> float:
    """The largest difference. Raises InputError if that is too large or not a number."""
    largest = 0.0
    for name, values in outputs.items():
        difference = float(np.abs(values - expected[name]).max())
        if not difference <= TOLERANCES[precision] * max(np.abs(expected[name]).max(), 1):
            raise InputError(f"{path} was not written: its {name} differs from the trainer's by {difference:.3g}.")
        largest = max(largest, difference)
    return largest


def write_checked(
    model: onnx.ModelProto, path: Path, planes: Array, expected: Mapping[str, Array] | None
) -> float | None:
    """Run the model in ONNX Runtime, compare its outputs with those `expected` if there are any, and write it.

    Returns the largest difference. Raises InputError, and writes nothing, if that is too large.
    """
    onnx.checker.check_model(model)
    outputs = run_model(model, planes)
    precision = metadata(model).get("precision", "float32")
    difference = compare_outputs(outputs, expected, path, precision) if expected else None
    write_file(path, model.SerializeToString())
    return difference
