"""The features that the kernels find, against a slow reading of the position through python-chess."""

import hashlib

import chess
import chess.variant
import numpy as np
import pytest

from crazyengine.errors import InputError
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import move_to_chess, position_from_board, positions_of_game
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.sparse import groups
from crazyengine.sparse.attack_maps import MAX_POSITION_FEATURES
from crazyengine.sparse.layouts import SPARSE_LAYOUTS
from crazyengine.sparse.move_features import FEATURES_PER_MOVE
from random_games import KINDS, OTHER_KINDS, boards_of, random_game
from sparse_reading import Reading

GROUP_NAMES = {group: name for name, group in vars(groups).items() if isinstance(group, groups.FeatureGroup)}


def named(features):
    return sorted((GROUP_NAMES[group], *map(int, coordinates)) for group, *coordinates in features)


def features_in(rows, table):
    """The groups lie one after another in a table, behind the row of zeros."""
    ends = 1 + np.cumsum([np.prod(group.shape) for group in table])
    for row in rows[rows > 0].tolist():
        place = np.searchsorted(ends, row, "right")
        shape = table[place].shape
        yield table[place], *np.unravel_index(row - ends[place] + np.prod(shape), shape)


def check_game(kind, seed, variant=None, stride=1):
    game = random_game(kind, seed)
    layout = find_layout("sparse", variant or game.uci_variant)
    positions = positions_of_game(game)
    encoded = layout.encode(positions)
    moves = np.empty(MAX_MOVES, np.int16)
    for board, position, row in list(zip(boards_of(game), positions, encoded, strict=True))[seed::stride]:
        if board.is_variant_end():
            continue
        reading = Reading(board)
        found = features_in(row[:MAX_POSITION_FEATURES], layout.position_groups)
        assert named(found) == named(reading.position_features(layout)), board.fen()
        move_rows = row[MAX_POSITION_FEATURES:].reshape(-1, FEATURES_PER_MOVE)
        count = legal_moves(position, moves)
        assert count == board.legal_moves.count()
        assert not move_rows[count:].any()
        for code, rows in zip(moves[:count].tolist(), move_rows, strict=False):
            move = move_to_chess(code, board.chess960)
            assert named(features_in(rows, layout.move_groups)) == named(reading.move_features(move)), (board, move)


@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_features_agree_with_python_chess(kind):
    check_game(kind, seed=0, stride=9)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_features_agree_in_whole_games_and_in_the_layout_for_all_variants(kind):
    check_game(kind, seed=1, stride=1)
    check_game(kind, seed=2, variant="all", stride=3)


def test_a_crowded_position_stays_within_its_tables():
    board = chess.variant.CrazyhouseBoard(
        "qqqqkqqq/nnnnnnnn/bbbbbbbb/rrrrrrrr/RRRRRRRR/BBBBBBBB/NNNNNNNN/QQQQKQQQ[PPPPPPPPPNNNNNNNNppppppppnnnnnnnn] w - - 0 1"  # noqa: E501
    )
    layout = find_layout("sparse", "crazyhouse")
    (row,) = layout.encode(position_from_board(board))
    assert row[:MAX_POSITION_FEATURES].max() < layout.position_rows
    assert row[MAX_POSITION_FEATURES:].max() < layout.move_rows


def test_a_position_of_another_variant_is_refused():
    with pytest.raises(InputError, match="is for chess"):
        find_layout("sparse", "chess").encode(position_from_board(chess.variant.AtomicBoard()))


def test_the_layouts_never_change():
    """A model stores only the name of its layout."""
    tables = [(name, layout.position_groups, layout.move_groups) for name, layout in sorted(SPARSE_LAYOUTS.items())]
    assert hashlib.sha256(repr(tables).encode()).hexdigest()[:16] == "74e06f4e4d964eee"
