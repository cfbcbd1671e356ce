"""The sparse network's kernels, against ONNX Runtime."""

import os
import platform
import re
import subprocess
import sys

import chess.engine
import numpy as np
import onnx
import onnxruntime
import pytest

from crazyengine import Engine
from crazyengine.errors import InputError, WorkFailedError
from crazyengine.evaluation.boards import evaluate_board
from crazyengine.evaluation.loading import open_network
from crazyengine.interfaces import INPUT, POLICY, VALUE, WDL
from crazyengine.rules.boards import move_to_chess, position_from_board, positions_of_game
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.search.forest import Forest
from crazyengine.sparse.move_features import MOVE_BUFFER
from crazyengine.sparse.network import SparseNetwork
from DeepCrazyhouse.kinds.table import to_int8
from DeepCrazyhouse.nets import models
from evaluators import lively_model
from random_games import KINDS, OTHER_KINDS, random_game
from tree_checks import search


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.parametrize(("kind", "width"), [("crazyhouse", 32), ("crazyhouse960", 160), ("antichess", 64)])
def test_the_kernels_compute_what_onnx_runtime_does(kind, width, first_release, precision):
    game = random_game(kind, 0, plies=60)
    model = lively_model(game.uci_variant, width, first_release)
    encoded = models.layout_of(model).encode(positions_of_game(game))
    if precision == "int8":
        model = to_int8(model, encoded)
    network = open_network(model.SerializeToString())
    assert network.weights.position_table.dtype == network.weights.move_table.dtype == precision
    values, logits, *wdl = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {INPUT: encoded})
    assert network.outputs == ((VALUE, POLICY) if first_release else (VALUE, POLICY, WDL))
    if not first_release:
        np.testing.assert_allclose(network(encoded)[WDL], wdl[0], atol=1e-5)
    assert values.std() > 0.05
    assert logits.std() > 0.5
    np.testing.assert_allclose(network(encoded)[VALUE], values, atol=1e-5)
    np.testing.assert_allclose(network(encoded)[POLICY], logits, atol=1e-4)


def test_int8_stays_near_float32():
    model = lively_model()
    encoded = models.layout_of(model).encode(positions_of_game(random_game("crazyhouse", 1)))
    exact, rounded = (open_network(each.SerializeToString())(encoded) for each in (model, to_int8(model, encoded)))
    assert 0 < np.abs(exact[VALUE] - rounded[VALUE]).max() < 0.02
    assert 0 < np.abs(exact[POLICY] - rounded[POLICY]).mean() < 0.02


@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_the_search_starts_from_the_networks_opinion_and_plays_legal_moves(kind):
    board = random_game(kind, 3, plies=4)
    network = open_network(lively_model(board.uci_variant, 32).SerializeToString())
    opinion = evaluate_board(network, board)
    forest = Forest(network, memory=0)  # So small a tree is compacted many times.
    for simulations in (1, 3000):
        forest.set_game(0, position_from_board(board), [])
        forest.begin(0, simulations)
        forest.run()
        (line,) = forest.lines(0)
        if simulations == 1:
            assert move_to_chess(line.moves[0], board.chess960) == opinion.moves[0]
            assert line.value == pytest.approx(opinion.value, abs=1e-5)
    assert len(line.moves) > 1
    for move in line.moves:
        board.push_uci(move_to_chess(move, board.chess960).uci())


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("position.table", lambda table: table[:-1]),
        ("position.table", lambda table: table + 1),
        ("move.table", lambda table: table.astype(np.int8)),
        ("value.hidden.weight", lambda weights: weights * np.nan),
        ("position.bias", lambda bias: bias[:-1]),
        ("value.hidden.weight", lambda weights: weights[:, :8]),
        ("policy.query.bias", lambda bias: bias[:48]),
        ("value.output.bias", lambda bias: bias[:3]),
    ],
)
def test_damaged_arrays_never_reach_a_kernel(name, damage):
    model = lively_model(width=32)
    arrays = models.arrays(model)
    with pytest.raises(InputError, match="is damaged"):
        SparseNetwork(models.layout_of(model), arrays | {name: damage(arrays[name])})


@pytest.mark.parametrize("threads", [1, 2])
def test_the_engine_shows_the_networks_chances_whatever_its_pace(threads, tmp_path):
    model = lively_model("chess")
    # Every position is then a draw by 0.6, and otherwise even.
    constant = {
        "value.output.weight": np.zeros((4, 32), np.float32),
        "value.output.bias": np.float32([0, np.log(3), 0, 0]),
    }
    onnx.save(models.with_weights(model, constant), tmp_path / "even.onnx")
    with Engine(tmp_path / "even.onnx") as engine:
        engine.configure({"Threads": threads})
        info = engine.analyse(chess.Board(), chess.engine.Limit(nodes=3000))
    assert info["wdl"].relative.draws == pytest.approx(600, abs=10)
    assert abs(info["score"].relative.score()) < 10

    # The side to move wins by 0.8 and loses by 0.1, but at half the pace.
    constant["value.output.bias"] = np.float32([0, 0, np.log(8), 0])
    onnx.save(models.with_weights(model, constant), tmp_path / "slow.onnx")
    with Engine(tmp_path / "slow.onnx") as engine:
        info = engine.analyse(chess.Board(), chess.engine.Limit(nodes=2))
    assert info["wdl"].relative == chess.engine.Wdl(100, 100, 800)
    assert info["q"] == pytest.approx(-0.35, abs=1e-4)


def test_a_search_follows_new_weights_at_once():
    model = lively_model()
    network = open_network(model.SerializeToString())
    forest = Forest(network, memory=0)
    board = random_game("crazyhouse", 0, plies=10)
    values = []
    for factor in (1, -1):
        network.set_arrays(models.arrays(model) | {"position.table": factor * models.arrays(model)["position.table"]})
        values.append(search(forest, board, 1).lines(0)[0].value)
        assert values[-1] == pytest.approx(evaluate_board(network, board).value, abs=1e-5)
    assert abs(values[0] - values[1]) > 0.01


def test_a_principal_variation_ends_where_the_priors_do():
    forest = Forest(open_network(lively_model().SerializeToString()), memory=0)
    forest.set_game(0, position_from_board(random_game("crazyhouse", 0, plies=0)), [])
    forest.begin(0, 2)
    forest.run()
    assert len(forest.lines(0)[0].moves) == 1


def test_a_search_with_nan_ends_with_a_message():
    model = lively_model()
    arrays = models.arrays(model)
    arrays["policy.query.bias"] = arrays["policy.query.bias"] * np.nan
    forest = Forest(SparseNetwork(models.layout_of(model), arrays, checks_weights=False), memory=0)
    forest.set_game(0, position_from_board(random_game("crazyhouse", 0, plies=0)), [])
    forest.begin(0, 10)
    with pytest.raises(WorkFailedError, match="not a number"):
        forest.run()


def test_a_network_in_use_keeps_its_width():
    network = open_network(lively_model().SerializeToString())
    with pytest.raises(InputError, match="cannot change its width"):
        network.set_arrays(models.arrays(lively_model(width=32)))


def test_features_beyond_the_tables_are_refused():
    with pytest.raises(InputError, match="takes the features"):
        open_network(lively_model(width=32).SerializeToString())(np.full((1, 300), 60_000, np.uint16))


MACHINE_CODE = """
import numba, numpy as np
from crazyengine.kinds import find_layout
from crazyengine.sparse.layers import sum_rows
from crazyengine.sparse.move_features import find_move_features

for dtype in (np.int8, np.float32):
    arguments = (np.zeros((2, 32), dtype), np.zeros(1, np.uint16), np.zeros(32, np.float32))
    sum_rows.compile(tuple(map(numba.typeof, arguments)))
scratch = find_layout("chess-sparse").scratch()
arguments = (scratch.board[0], scratch.maps[0], scratch.moves, 0, scratch.move_features.rows)
find_move_features.compile(tuple(map(numba.typeof, arguments)))
print(*sum_rows.inspect_asm().values(), "MOVES", *find_move_features.inspect_asm().values())
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the instructions are those of x86")
@pytest.mark.parametrize(("cpu", "register"), [("haswell", "ymm"), ("znver4", "zmm")])
def test_rows_and_moves_are_treated_in_vector_registers(cpu, register, tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    of_rows, of_moves = subprocess.check_output([sys.executable, "-c", MACHINE_CODE], env=environment, text=True).split(
        "MOVES"
    )
    assert re.search(rf"vpaddw\s.*%{register}", of_rows)
    assert re.search(rf"vaddps\s.*%{register}", of_rows)
    assert "vaddss" not in of_rows
    # Only the main loop writes the last slot, and only a vectorized one writes it for several moves at once.
    assert re.search(rf"%[xyz]mm\d+, {2 * (MOVE_BUFFER - MAX_MOVES)}\(", of_moves)
