"""What a sparse search shares within its tree, which move it then plays, and how long it thinks."""

import types
from pathlib import Path

import chess
import numpy as np
import pytest
from chess.variant import CrazyhouseBoard

from crazyengine.evaluation.loading import open_network
from crazyengine.jit import interpret
from crazyengine.rules.boards import move_from_chess
from crazyengine.search import clock
from crazyengine.search.forest import Forest
from crazyengine.search.lines import Line
from crazyengine.search.settings import settings_of_model
from crazyengine.search.tree import tree_at
from crazyengine.sparse.transpositions import probe
from DeepCrazyhouse.arena.game import Game
from random_games import boards_of, random_game
from tree_checks import check_proofs, search

PAWN_ENDING = "8/8/4k3/3p1p2/3P1P2/4K3/7P/8 w - - {clock} 80"


def forest_for(variant, **changes):
    network = open_network(Path(f"bundled:{variant}"))
    return Forest(network, memory=8 << 20, settings=settings_of_model(network)._replace(**changes))


def test_transpositions_save_evaluations_and_keep_the_solver_right():
    board = chess.Board(PAWN_ENDING.format(clock=0))
    plain, sharing = (search(forest_for("chess", transpositions=on), board, 5000) for on in (0, 1))
    assert sharing.evaluations < 0.6 * plain.evaluations
    check_proofs(sharing)


@pytest.mark.parametrize(("halfmove_clock", "clocks_may_differ"), [(0, True), (70, False)])
def test_tt_nodes_have_the_same_position_and_near_fifty_moves_the_same_clock(halfmove_clock, clocks_may_differ):
    forest = search(forest_for("chess"), chess.Board(PAWN_ENDING.format(clock=halfmove_clock)), 2000)
    tree = interpret(tree_at)(forest._trees, 0)
    tt_nodes = np.array([interpret(probe)(tree, index) for index in range(forest._trees.state[0]["node_count"])])
    positions = forest._trees.positions[0]
    nodes = positions[np.flatnonzero(tt_nodes >= 0)]
    their_tt_nodes = positions[tt_nodes[tt_nodes >= 0]]
    assert len(nodes) > 50
    assert all((nodes[name] == their_tt_nodes[name]).all() for name in ("pieces", "colors", "side", "repetitions"))
    differ = nodes["halfmove_clock"] != their_tt_nodes["halfmove_clock"]
    since_the_root = np.maximum(nodes["halfmove_clock"], their_tt_nodes["halfmove_clock"]) >= halfmove_clock
    assert (differ & since_the_root).any() == clocks_may_differ


def test_history_changes_the_priors_of_a_node_that_is_opened_later():
    board = CrazyhouseBoard()

    def priors_after_a_move(**changes):
        forest = search(forest_for("crazyhouse", **changes), board, 3000)
        forest.set_game(0, Game(board).start, [move_from_chess(chess.Move.from_uci("a2a3"), board)])
        forest.begin(0, 2)
        forest.run()
        moves = forest.root_moves(0)
        return moves.priors[np.argsort(moves.moves)]

    assert np.abs(priors_after_a_move() - priors_after_a_move(history_weight=0)).max() > 1e-3


def searched_nodes(fen, **changes):
    """Return the forest's arrays after a search, and the indices of the nodes two plies below its root."""
    trees = search(forest_for("chess", transpositions=0, **changes), chess.Board(fen), 3000)._trees
    parents = trees.nodes[0, : trees.state[0]["node_count"]]["parent"]
    return trees, [index for index, parent in enumerate(parents) if parent > 0 and parents[parent] == 0]


def test_history_lowers_the_prior_of_a_move_that_has_failed_elsewhere():
    # After most first moves White could take on d5, and the recapture then wins the queen.
    fen = "6k1/pp3ppp/4p3/3p4/8/8/PP3PPP/3Q2K1 w - - 0 1"
    blunder = move_from_chess(chess.Move.from_uci("d1d5"))

    def priors_of_the_blunder(history_weight):
        trees, grandchildren = searched_nodes(fen, history_weight=history_weight, bias_weight=0, policy_temperature=5)
        for node in trees.nodes[0, grandchildren]:
            edges = trees.edges[0, node["first_edge"] : node["first_edge"] + node["edge_count"]]
            if not node["lacks_priors"] and blunder in edges["move"]:
                yield node["key"], edges["prior"][edges["move"] == blunder].item()

    plain, learning = (dict(priors_of_the_blunder(weight)) for weight in (0, 8))
    ratios = [learning[key] / plain[key] for key in plain.keys() & learning.keys()]
    assert len(ratios) > 20
    assert np.mean(np.array(ratios) < 1) > 0.9


def test_the_value_bias_brings_new_nodes_nearer_to_what_a_search_finds():
    def mean_error(bias_weight):
        """Compare the values that the once-visited nodes have got with those of searches of their own."""
        judge = forest_for("crazyhouse", bias_weight=0, volatility_weight=0)
        forest = forest_for("crazyhouse", transpositions=0, bias_weight=bias_weight, volatility_weight=0)
        errors = []
        for seed in range(6):
            board = random_game("crazyhouse", seed, plies=20)
            trees = search(forest, board, 5000)._trees
            nodes = trees.nodes[0, : trees.state[0]["node_count"]]
            for index in np.flatnonzero((nodes["visits"] == 1) & (nodes["edge_count"] > 1))[-60:]:
                judge.set_game(0, trees.positions[0, index : index + 1], [])
                judge.begin(0, 300)
                judge.run()
                found = judge.lines(0)[0].value
                errors.append([nodes[index]["network_value"] - found, nodes[index]["value_sum"] - found])
        return np.square(errors).mean(axis=0)

    of_the_network, with_bias = mean_error(0.75)
    assert with_bias < of_the_network
    of_the_network, without_bias = mean_error(0)
    assert without_bias == pytest.approx(of_the_network)


def test_nothing_is_carried_into_another_game_or_into_the_plain_policy():
    used = forest_for("crazyhouse")
    for seed in range(4):
        board = random_game("crazyhouse", seed, plies=16)
        for nodes in (3000, 1):
            fresh = search(forest_for("crazyhouse"), board, nodes)
            assert search(used, board, nodes).lines(0, 5) == fresh.lines(0, 5)
            assert np.array_equal(used.root_moves(0).priors, fresh.root_moves(0).priors)


def test_the_move_to_play_has_the_best_lower_bound_among_the_well_visited():
    forest = forest_for("crazyhouse", lcb_margin=0.5)
    overruled = 0
    for board in list(boards_of(random_game("crazyhouse", 0, plies=60)))[:-1]:
        forest.clear()
        lines = search(forest, board, 300).lines(0, 999)
        if lines[0].mate is None:
            most = max(line.visits for line in lines if line.mate is None)
            candidates = [line for line in lines if line.mate is None and line.visits > 0.15 * most]
            assert lines[0] == max(candidates, key=lambda line: line.value - 0.5 / line.visits**0.5)
            overruled += lines[0].visits < most
    assert overruled


def seconds_spent(monkeypatch, lines_after):
    """Think about a search of 10,000 simulations a second, on a clock whose even share is 1.1 s."""
    now = types.SimpleNamespace(seconds=0.0)

    def step():
        now.seconds += 0.02
        return True

    def simulations(t):
        return round(10_000 * now.seconds)

    def lines(t, count=1):
        return [Line([0], visits, value, value, 0, None) for visits, value in lines_after(simulations(t))][:count]

    monkeypatch.setattr(clock, "time", types.SimpleNamespace(perf_counter=lambda: now.seconds))
    forest = types.SimpleNamespace(step=step, simulations=simulations, lines=lines)
    clock.think(forest, clock.SearchLimits(clock=25, increment=0.1), clock.SearchControl(began=0), 0, lambda: None)
    return now.seconds


@pytest.mark.parametrize(
    ("lines_after", "least", "most"),
    [
        (lambda n: [(n, 0.3), (0, 0.0)], 0.5, 1.1),
        (lambda n: [(0.55 * n, 0.3), (0.45 * n, 0.29)], 2.2, 3.3),
        (lambda n: [(0.9 * n, 0.1), (0.1 * n, 0.3)], 3.2, 3.3),
        (lambda n: [(n, 0.3)], 0, 0.05),
    ],
    ids=["clear", "close", "the rival looks better", "forced"],
)
def test_the_time_follows_how_unsettled_the_choice_is(monkeypatch, lines_after, least, most):
    assert least <= seconds_spent(monkeypatch, lines_after) <= most
