"""Several threads in one tree. There are more of them than cores, so that they are paused at any point."""

import gc
import random
import threading
from pathlib import Path

import chess
import numpy as np
import pytest
from chess.variant import CrazyhouseBoard

from crazyengine.evaluation.loading import open_network
from crazyengine.rules.boards import move_to_chess
from crazyengine.rules.outcome import ONGOING
from crazyengine.search.forest import Forest
from crazyengine.tunables import SearchSettings
from dialogue import Dialogue, nodes_of
from random_games import KINDS, OTHER_KINDS, boards_of, random_game
from tree_checks import check_proofs, search


def forest_for(variant="crazyhouse", **options):
    return Forest(open_network(Path(f"bundled:{variant}")), **options)


@pytest.mark.parametrize("nodes", [1, 2, 300, 1001, 20_000])
def test_threads_run_exactly_the_simulations_that_are_asked_for(nodes):
    forest = search(forest_for(threads=3), CrazyhouseBoard(), nodes)
    assert forest.simulations(0) == forest._trees.nodes[0, 0]["visits"] == nodes
    if nodes == 20_000:
        assert all(thread.leaf_scratch.evaluations[0] for thread in forest._simulations._threads)


def test_every_result_reaches_every_node_above_it():
    # The plain settings have no transpositions and no bias, so a node's own share of its sum is the network's value.
    forest = search(forest_for(threads=3, settings=SearchSettings()), CrazyhouseBoard(), 20_000)
    nodes = forest._trees.nodes[0, : forest._trees.state[0]["node_count"]]
    is_open = nodes["proof"] == ONGOING

    def sum_of_children(field):
        return np.bincount(nodes["parent"][1:], nodes[field][1:], len(nodes))

    assert (nodes["visits"] == 1 + sum_of_children("visits"))[is_open].all()
    assert np.allclose(nodes["value_sum"][is_open], (nodes["network_value"] - sum_of_children("value_sum"))[is_open])


def test_threads_count_the_repetitions_of_each_line():
    board = chess.Board("4k3/8/8/p1p1p1p1/P1P1P1P1/8/8/4K3 w - - 0 1")
    forest = search(forest_for("chess", threads=3, settings=SearchSettings()), board, 20_000)
    nodes = forest._trees.nodes[0, : forest._trees.state[0]["node_count"]]
    lines = [[forest._trees.keys[0, 0]]]
    for node in nodes[1:]:
        lines.append([*lines[node["parent"]], node["key"]])
    repetitions = [line.count(line[-1]) - 1 for line in lines]
    assert forest._trees.positions[0, : len(nodes)]["repetitions"].tolist() == repetitions
    assert np.count_nonzero(repetitions) > 1000


def test_one_thread_is_repeatable():
    first, second = (search(forest_for(), CrazyhouseBoard(), 5000).lines(0, 5) for _ in range(2))
    assert first == second


def test_a_full_tree_makes_room_between_the_threads_steps():
    forest = search(forest_for(threads=4, memory=2 << 20), CrazyhouseBoard(), 40_000, multipv=3)
    assert forest._trees.nodes[0, 0]["visits"] == 40_000 > 10 * forest._trees.nodes.shape[1]


def check_endings(kind, games):
    """Search towards the end of random games, where there is much to prove. The tree is reused from move to move."""
    proofs = 0
    for seed in range(games):
        boards = [board for board in boards_of(random_game(kind, seed)) if not board.is_game_over()][-4:]
        forest = forest_for(boards[0].uci_variant, threads=4)
        for board in boards:
            search(forest, board, 3000, thorough=True)
            proofs += check_proofs(forest)
            (line,) = forest.lines(0)
            played = board.copy()
            for move in line.moves:
                played.push(played.parse_uci(move_to_chess(move, board.chess960).uci()))
            if line.mate and len(line.moves) >= 2 * abs(line.mate) - (line.mate > 0):
                assert played.outcome().winner == (board.turn if line.mate > 0 else not board.turn)
    return proofs


def test_the_solver_stays_right():
    assert check_endings("crazyhouse", games=4) > 20


@pytest.mark.slow
def test_the_solver_stays_right_in_every_variant():
    assert sum(check_endings(kind, games=20) for kind in KINDS + OTHER_KINDS) > 5000


def test_a_dropped_forest_ends_its_threads():
    before = set(threading.enumerate())
    forest = search(forest_for(threads=3), CrazyhouseBoard(), 3000)
    helpers = set(threading.enumerate()) - before
    del forest
    gc.collect()
    for helper in helpers:
        helper.join(60)
    assert helpers and not any(helper.is_alive() for helper in helpers)


def test_stop_at_any_moment_gets_one_legal_move():
    rng = random.Random(0)
    board = CrazyhouseBoard()
    with Dialogue() as engine:
        lines = engine.ask(
            "setoption name Threads value 2", "setoption name Hash value 2", "go nodes 5000", until="best"
        )
        assert nodes_of(lines) == 5000
        while len(board.move_stack) < 30 and not board.is_game_over():
            moves = " ".join(move.uci() for move in board.move_stack)
            engine.ask(f"position startpos moves {moves}", "go infinite", "isready", until="readyok")
            threading.Event().wait(rng.random() / 20)
            board.push_uci(engine.best("stop"))
        assert engine.ask("isready", until="readyok") == ["readyok"]
