"""A sparse search explores less widely where the values of its positions lie close together."""

import chess
import numpy as np
import pytest
from chess.variant import CrazyhouseBoard

from crazyengine.evaluation.loading import open_bundled
from crazyengine.search.forest import Forest
from crazyengine.search.settings import settings_of_model
from tree_checks import nodes_of, search

ITALIAN = "r1bq1rk1/ppp2ppp/2np1n2/2b1p3/2B1P3/2PP1N2/PP3PPP/RNBQ1RK1 w - - 2 7"


def searched(board, nodes=10_000, **changes):
    network = open_bundled(board.uci_variant)
    forest = Forest(network, memory=16 << 20, settings=settings_of_model(network)._replace(**changes))
    return search(forest, board, nodes)


def volatility(forest):
    return forest._trees.volatility[0, 0]


def test_it_is_the_mean_change_of_the_value_by_the_latest_moves():
    forest = searched(chess.Board(ITALIAN), transpositions=0)
    nodes = nodes_of(forest)
    latest = nodes[-1000:]
    changes = np.abs(latest["network_value"] + nodes["network_value"][latest["parent"]])
    assert volatility(forest) == pytest.approx(changes.mean(), rel=0.2)


def test_it_is_far_higher_in_crazyhouse_than_in_chess():
    sharp, calm = (volatility(searched(board)) for board in (CrazyhouseBoard(ITALIAN), chess.Board(ITALIAN)))
    assert sharp > 2 * calm


def test_a_calm_position_is_searched_deeper_than_with_fixed_constants():
    def mean_depth(weight):
        parents = nodes_of(searched(chess.Board(ITALIAN), volatility_weight=weight))["parent"]
        depths = np.zeros(len(parents))
        for index in range(1, len(parents)):
            depths[index] = depths[parents[index]] + 1
        return depths.mean()

    assert mean_depth(0.94) > mean_depth(0) + 0.5
