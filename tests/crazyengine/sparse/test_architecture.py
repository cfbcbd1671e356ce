"""A second architecture of sparse networks, which the engine searches with beside its own."""

import math
from pathlib import Path
from typing import NamedTuple

import chess
import numba
import numpy as np
import onnx.parser
import pytest

from crazyengine.evaluation.loading import open_network
from crazyengine.inference import Network
from crazyengine.jit import Array, inline, interpret
from crazyengine.jit.digest import describe_type
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import positions_of_game
from crazyengine.search.forest import Forest
from crazyengine.search.tree import Outlook
from crazyengine.sparse import groups
from crazyengine.sparse.move_features import feature_of_move
from crazyengine.sparse.network import ARCHITECTURES
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from driving import invoke
from random_games import random_game
from tree_checks import search

LAYOUT = find_layout("chess-sparse")
GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
linear (uint16[batch, features] data) => (float[batch, 1] value_out, float[batch, moves] policy_out)
<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] middle = {160}, int64[1] end = {99999},
 int64[3] by_move = {0, -1, 8}>
{
    features = Cast<to = 6>(data)
    of_position = Slice(features, zero, middle, one)
    value_terms = Gather(linear_values, of_position)
    value_sum = ReduceSum(value_terms, one)
    value_out = Tanh(value_sum)
    of_moves = Slice(features, middle, end, one)
    of_each_move = Reshape(of_moves, by_move)
    logit_terms = Gather(linear_logits, of_each_move)
    policy_out = ReduceSum<keepdims = 0>(logit_terms, two)
}
"""


class Linear(NamedTuple):
    """Each feature adds a number of its own to the value or to a move's logit."""

    of_position: Array
    of_move: Array

    @classmethod
    def from_arrays(cls, arrays, layout):
        of_position = arrays.table("linear_values", (layout.position_rows,))
        return cls(of_position, arrays.table("linear_logits", (layout.move_rows,)))

    activation_size = 1
    knows_draws = False

    @inline
    def activate(self, features, count, activations):
        activations[0] = 0
        for i in range(count):
            activations[0] += self.of_position[features[i]]

    @inline
    def evaluate(self, activations):
        value = math.tanh(np.float64(activations[0]))
        return Outlook(value, value, 0.0)

    @inline
    def logits(self, activations, moves, logits):
        for move in range(len(logits)):
            logits[move] = 0
            for slot in range(len(moves.slot_starts)):
                logits[move] += self.of_move[feature_of_move(moves, move, slot)]


@pytest.fixture
def linear_model(tmp_path, monkeypatch):
    """The file of a network that counts material."""
    monkeypatch.setitem(ARCHITECTURES, "linear_values", Linear)
    material = np.zeros(groups.PIECES.shape)
    material.T[...] = np.outer([0.1, 0.3, 0.3, 0.5, 0.9, 0], [1, -1])
    values = np.zeros(LAYOUT.position_rows)
    values[LAYOUT.first_rows[groups.PIECES.number] :][: material.size] = material.ravel()
    logits = np.append(0, np.random.default_rng(0).normal(0, 0.1, LAYOUT.move_rows - 1))
    model = onnx.parser.parse_model(GRAPH)
    for name, array in {"linear_values": values, "linear_logits": logits}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype(np.float32), name))
    models.set_metadata(
        model, **models.metadata(read_model("bundled:chess")) | {"precision": "float32", "layout": LAYOUT.name}
    )
    onnx.save(model, tmp_path / "linear.onnx")
    return tmp_path / "linear.onnx"


def test_its_kernels_compute_what_its_graph_does(linear_model):
    inputs = LAYOUT.encode(positions_of_game(random_game("chess", 0, plies=60)))
    for name, expected in Network(linear_model)(inputs).items():
        assert expected.std() > 0.1
        np.testing.assert_allclose(open_network(linear_model)(inputs)[name], expected, atol=1e-5)


def test_it_searches_with_interpreted_kernels(linear_model):
    board = chess.Board("6k1/8/8/8/8/8/1q5R/K7 w - - 0 1")
    forest = Forest(open_network(linear_model), memory=0, load_kernel=interpret)
    search(forest, board, 1)
    assert forest.lines(0)[0].value == pytest.approx(math.tanh(0.5 - 0.9))


def test_the_kernel_cache_tells_two_versions_of_an_architecture_apart():
    def description(function):
        class Architecture(NamedTuple):
            weights: Array
            value = inline(function)

        return describe_type(numba.typeof(Architecture(np.zeros(1))))

    assert description(lambda self: 1.0) == description(lambda self: 1.0) != description(lambda self: 2.0)


@pytest.mark.slow
def test_it_meets_the_bundled_architecture_in_one_match(linear_model):
    result = invoke("arena", linear_model, "bundled:chess", "--games=6", "--nodes=200")
    assert result["games"] == 6
    assert not result["forfeits"]
    assert result["losses"] > result["wins"]
    # Each of the two has kept its own kernels.
    board = chess.Board("7k/8/8/3q4/4P3/8/8/K7 w - - 0 1")
    linear, bundled = (search(Forest(open_network(path)), board, 1) for path in (linear_model, Path("bundled:chess")))
    assert linear.lines(0)[0].value == pytest.approx(math.tanh(0.1 - 0.9))
    assert bundled.lines(0)[0].value != pytest.approx(math.tanh(0.1 - 0.9), abs=0.01)
