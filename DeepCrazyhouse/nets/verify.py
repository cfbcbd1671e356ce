"""Writes a model only after ONNX Runtime has shown that it computes what it should."""

import random
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx

from crazyengine.errors import WorkFailedError
from crazyengine.inference import OnnxModel
from crazyengine.interfaces import Layout
from crazyengine.jit import Array
from crazyengine.rules.boards import positions_of_game
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.xiangqi.rules import STARTING_FEN, position_of
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.ownership import OwnFiles

# An output may be off by this share of its largest magnitude. A magnitude below 1 counts as 1.
TOLERANCES = {"float32": 1e-3, "float16": 2e-2}

_PROBE_PLIES = 63
_XIANGQI_PROBE_POSITIONS = 16


def probe_inputs(layout: Layout) -> Array:
    """Return a fixed batch on which to compare models: a random game, or in xiangqi randomly scattered pieces."""
    if layout.variant == XIANGQI:
        positions = np.repeat(position_of(STARTING_FEN), _XIANGQI_PROBE_POSITIONS)
        positions["board"] = np.random.default_rng(0).permuted(positions["board"], axis=1)
        return layout.encode(positions)

    rng = random.Random(0)
    board = playable_variants(layout.variant)[0].board_class()
    for _ in range(_PROBE_PLIES):
        moves = list(board.legal_moves)
        if not moves:
            break
        board.push(rng.choice(moves))
    return layout.encode(positions_of_game(board))


def run_model(model: onnx.ModelProto, inputs: Array) -> dict[str, Array]:
    """Load a model in ONNX Runtime, and return all its outputs for one batch."""
    return OnnxModel(model.SerializeToString(), threads=1)(inputs)


def compare_outputs(
    outputs: Mapping[str, Array], expected: Mapping[str, Array], path: Path, precision: str = "float32"
) -> float:
    """Return the largest difference in any of the `outputs`.

    Raises WorkFailedError, saying that `path` was not written, if a difference is too large or is not a number.
    """
    max_difference = 0.0
    for name, values in outputs.items():
        difference = float(np.abs(values - expected[name]).max())
        tolerance = TOLERANCES[precision] * max(np.abs(expected[name]).max(), 1)
        if not difference <= tolerance:  # Written this way, the test also fails for NaN.
            raise WorkFailedError(f"{path} was not written: its {name} differs from the trainer's by {difference:.3g}.")
        max_difference = max(max_difference, difference)
    return max_difference


def write_checked(
    model: onnx.ModelProto, path: Path, inputs: Array, expected: Mapping[str, Array] | None
) -> float | None:
    """Run the model on `inputs`, compare its outputs with the `expected` ones, and write it.

    Returns the largest difference, or None if there is nothing to compare with. Raises WorkFailedError, and writes
    nothing, if the difference is too large.
    """
    onnx.checker.check_model(model)
    outputs = run_model(model, inputs)
    max_difference = None
    if expected:
        precision = models.metadata(model).get("precision", "float32")
        max_difference = compare_outputs(outputs, expected, path, precision)
    OwnFiles(path.parent, "weights").write(path, model.SerializeToString())
    return max_difference
