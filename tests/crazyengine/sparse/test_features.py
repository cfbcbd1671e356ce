"""The features that the kernels find, against a slow reading of the position through python-chess."""

import hashlib
import random

import chess
import chess.variant
import numpy as np
import pytest

import sparse_lookahead
from crazyengine.errors import InputError
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import move_to_chess, position_from_board, positions_of_game
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.sparse import groups
from crazyengine.sparse.layouts import SPARSE_LAYOUTS, plain_layout_of, usual_groups, with_groups
from random_games import KINDS, OTHER_KINDS, boards_of, random_game
from sparse_reading import Reading

GROUP_NAMES = {group: name for name, group in groups.GROUPS.items()}


def named(features, layout=None):
    kept = [feature for feature in features if layout is None or feature[0] in layout.groups]
    return sorted((GROUP_NAMES[group], *map(int, coordinates)) for group, *coordinates in kept)


def features_in(rows, table):
    """The groups lie one after another in a table, behind the row of zeros."""
    ends = 1 + np.cumsum([np.prod(group.shape) for group in table])
    for row in rows[rows > 0].tolist():
        place = np.searchsorted(ends, row, "right")
        shape = table[place].shape
        yield table[place], *np.unravel_index(row - ends[place] + np.prod(shape), shape)


def usual_layout(variant):
    plain = find_layout("sparse", variant)
    return with_groups(plain, usual_groups(plain))


def check_game(kind, seed, layouts, stride=1):
    game = random_game(kind, seed)
    positions = positions_of_game(game)
    encoded = [layout.encode(positions) for layout in layouts]
    moves = np.empty(MAX_MOVES, np.int16)
    for board, position, *rows in list(zip(boards_of(game), positions, *encoded, strict=True))[seed::stride]:
        if board.is_variant_end():
            continue
        reading = Reading(board)
        count = legal_moves(position, moves)
        assert count == board.legal_moves.count()
        legal = [move_to_chess(code, board.chess960) for code in moves[:count].tolist()]
        of_moves = [[*reading.move_features(move), *sparse_lookahead.move_features(reading, move)] for move in legal]
        of_lookahead = list(sparse_lookahead.position_features(reading))
        for layout, row in zip(layouts, rows, strict=True):
            found = features_in(row[: layout.position_slots], layout.position_groups)
            assert named(found) == named([*reading.position_features(layout), *of_lookahead], layout), board.fen()
            move_rows = row[layout.position_slots :].reshape(-1, len(layout.move_slots))
            assert not move_rows[count:].any()
            for expected, of_move in zip(of_moves, move_rows, strict=False):
                assert named(features_in(of_move, layout.move_groups)) == named(expected, layout), board.fen()


@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_features_agree_with_python_chess(kind):
    usual = usual_layout(random_game(kind, 0, plies=0).uci_variant)
    some = random.Random(kind).sample(sorted(usual.groups), len(usual.groups) // 2)
    check_game(kind, 0, [plain_layout_of(usual), usual, with_groups(usual, {groups.MOVE_TARGET, *some})], stride=9)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_features_agree_in_whole_games_and_in_the_layout_for_all_variants(kind):
    for seed, variant, stride in ((1, random_game(kind, 0, plies=0).uci_variant, 1), (2, "all", 3)):
        check_game(kind, seed, [find_layout("sparse", variant), usual_layout(variant)], stride)


def test_a_position_gets_nothing_from_one_of_another_variant_before_it():
    layout = usual_layout("all")
    positions = np.concatenate(
        [position_from_board(board) for board in (chess.variant.AntichessBoard(), chess.Board())]
    )
    np.testing.assert_array_equal(layout.encode(positions)[1:], layout.encode(positions[1:]))


@pytest.mark.parametrize("layout", [find_layout("sparse", "crazyhouse"), usual_layout("crazyhouse")])
def test_a_crowded_position_stays_within_its_tables(layout):
    board = chess.variant.CrazyhouseBoard(
        "qqqqkqqq/nnnnnnnn/bbbbbbbb/rrrrrrrr/RRRRRRRR/BBBBBBBB/NNNNNNNN/QQQQKQQQ[PPPPPPPPPNNNNNNNNppppppppnnnnnnnn] w - - 0 1"  # noqa: E501
    )
    (row,) = layout.encode(position_from_board(board))
    assert row[: layout.position_slots].max() < layout.position_rows
    assert row[layout.position_slots :].max() < layout.move_rows


def test_a_layout_is_found_again_by_its_name():
    rng = random.Random(0)
    for plain in SPARSE_LAYOUTS.values():
        layout = with_groups(plain, {groups.MOVE_TARGET, *rng.sample(sorted(groups.GROUPS.values()), 12)})
        assert find_layout(layout.name) == layout
    assert find_layout("chess-sparse-mobility+attack_pairs").name == "chess-sparse+attack_pairs-mobility"


@pytest.mark.parametrize(
    ("name", "message"),
    [("chess-sparse+atack_pairs", "Did you mean 'attack_pairs'"), ("chess-sparse-move_target", "must")],
)
def test_a_bad_group_is_named(name, message):
    with pytest.raises(InputError, match=message):
        find_layout(name)


def test_a_position_of_another_variant_is_refused():
    with pytest.raises(InputError, match="is for chess"):
        find_layout("sparse", "chess").encode(position_from_board(chess.variant.AtomicBoard()))


def test_the_layouts_never_change():
    """A model stores only the name of its layout."""
    tables = [(name, layout.position_groups, layout.move_groups) for name, layout in sorted(SPARSE_LAYOUTS.items())]
    assert hashlib.sha256(repr(tables).encode()).hexdigest()[:16] == "74e06f4e4d964eee"
    changed = find_layout("crazyhouse-sparse+attack_pairs+move_risks+move_flights+move_defence-move_safety")
    assert (changed.position_rows, changed.move_rows, changed.position_slots) == (13_965, 9368, 220)
    assert changed.move_slots == tuple(range(10))
    assert hashlib.sha256(repr(list(groups.GROUPS.items())[:64]).encode()).hexdigest()[:16] == "22c131d7d2722ce6"
