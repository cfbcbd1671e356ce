"""Planes and policies, against CrazyAra's engine and python-chess."""

import gzip
import json

import chess
import numpy as np
import pytest
from chess.variant import CrazyhouseBoard

from crazyengine import InputError
from crazyengine.convolutional.layouts import PLANE_LAYOUTS
from crazyengine.encoding.policy import policy_label
from crazyengine.evaluation.crazyara import (
    board_to_planes,
    move_to_policy,
    planes_to_board,
    policy_to_best_move,
    policy_to_move,
    policy_to_moves,
)
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import move_from_chess, move_to_chess, position_from_board, positions_of_game
from driving import golden_boards
from random_games import KINDS, OTHER_KINDS, boards_of, comparable, marked_squares, random_game


@pytest.mark.parametrize("name", [f"{mode}-v{n}" for mode in ("crazyhouse", "chess", "lichess") for n in "123"])
def test_planes_and_indices_equal_crazyaras_engine(corpus, name):
    golden = dict(np.load(corpus / "crazyara/golden" / f"planes_{name.replace('-', '_')}.npz"))
    normalized = dict(zip(golden["norm_rows"], golden["engine_planes_norm"], strict=True))
    for row, (board, move) in enumerate(golden_boards(golden)):
        np.testing.assert_array_equal(
            board_to_planes(board, layout=name, normalize=False), golden["engine_planes"][row]
        )
        if row in normalized:
            np.testing.assert_allclose(board_to_planes(board, layout=name), normalized[row], atol=1e-6)
        label = policy_label(position_from_board(board)[0], move_from_chess(move, board))
        assert PLANE_LAYOUTS[name].policy().index[label] == golden["map_index"][row]
        is_flipped = not board.turn and board.uci_variant != "racingkings"
        assert (
            move_to_policy(move, is_flipped, variant=PLANE_LAYOUTS[name].variant).argmax() == golden["flat_index"][row]
        )


@pytest.mark.parametrize("mode", ["chess", "crazyhouse", "lichess"])
def test_policy_tables_equal_crazyaras(corpus, mode):
    golden = json.loads(gzip.decompress((corpus / "crazyara/golden/policy_tables.json.gz").read_bytes()))[mode]
    layout = find_layout(f"{mode}-v1")
    labels = layout.policy(flat=True).labels
    assert [move_to_chess(int(label)).uci() for label in labels] == golden["labels"]
    assert layout.policy().index[labels].tolist() == golden["flat_to_map"]
    assert layout.policy().size == np.prod(golden["map_shape"])


def test_known_places_in_crazyaras_encoding():
    board = CrazyhouseBoard()
    for san in ["e4", "d5", "exd5"]:
        board.push_san(san)
    planes = board_to_planes(board, mode=0)
    assert planes.shape == (34, 8, 8)
    assert planes[6, 3, 3] == 1  # the opponent's pawn on d5, seen from Black's side
    assert (planes[19] == 1 / 32).all()
    assert planes[28, 0, 0] == np.float32(2 / 500)
    index = PLANE_LAYOUTS["crazyhouse-v1"].policy().index
    assert index[move_from_chess(chess.Move.from_uci("e2e4"))] == 64 + chess.E2
    assert index[move_from_chess(chess.Move.from_uci("N@f3"))] == 77 * 64 + chess.F3


@pytest.mark.parametrize("kind", ["chess", "crazyhouse"])
def test_attack_planes_agree_with_python_chess(kind):
    values = dict(zip(chess.PIECE_TYPES, [1, 3, 3, 5, 9, 99], strict=True))
    for board in list(boards_of(random_game(kind, 3)))[::3]:
        planes = [marked_squares(plane, board) for plane in board_to_planes(board)]
        en_prise = set()
        for start, color in ((24, board.turn), (32, not board.turn)):
            attacker_types = {
                square: [board.piece_type_at(origin) for origin in board.attackers(color, square)]
                for square in chess.SQUARES
            }
            for piece in chess.PIECE_TYPES:
                assert planes[start + piece - 1] == {
                    square for square in chess.SQUARES if piece in attacker_types[square]
                }
            assert planes[start + 6] == {square for square in chess.SQUARES if attacker_types[square]}
            assert planes[start + 7] == {square for square in chess.SQUARES if len(attacker_types[square]) > 1}
            for square in chess.SquareSet(board.occupied_co[not color] & ~board.kings):
                cheaper = any(values[piece] < values[board.piece_type_at(square)] for piece in attacker_types[square])
                if cheaper or (attacker_types[square] and not board.attackers(not color, square)):
                    en_prise.add(square)
        assert planes[40] == en_prise
        assert planes[41] == set(board.checkers())
        ours = set(chess.SquareSet(board.occupied_co[board.turn] & ~board.kings))
        assert planes[42] & ours == {square for square in ours if board.is_pinned(board.turn, square)}
        for piece in (chess.PAWN, chess.KNIGHT, chess.BISHOP, chess.ROOK):
            for square in chess.SquareSet(~board.occupied & chess.BB_ALL):
                trial = board.copy(stack=False)
                trial.set_piece_at(square, chess.Piece(piece, board.turn))
                assert (square in planes[43 + piece]) == (board.king(not board.turn) in trial.attacks(square))


@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_default_planes_and_policy_give_back_the_board_and_move(kind):
    game = random_game(kind, 5, plies=80)
    for board, move in zip(boards_of(game), game.move_stack, strict=False):
        for normalize in (False, True):
            assert comparable(planes_to_board(board_to_planes(board, normalize=normalize))) == comparable(board)
        is_flipped = not board.turn and kind != "racingkings"
        policy = move_to_policy(move, is_flipped, variant=board.uci_variant)
        assert policy_to_move(policy, is_flipped) == move
        assert policy_to_best_move(board, policy) == (move, 1.0)


@pytest.mark.parametrize("name", [name for name in PLANE_LAYOUTS if "xiangqi" not in name])
def test_decoding_loses_nothing_that_the_planes_hold(name):
    layout = PLANE_LAYOUTS[name]
    kinds = KINDS + OTHER_KINDS if layout.variant == "all" else [layout.variant, f"{layout.variant}960"]
    games = [random_game(kind, seed) for kind in kinds for seed in range(8 // len(kinds) + 1)]
    positions = np.concatenate([positions_of_game(game) for game in games])
    stored = layout.encode(positions, normalize=False)
    np.testing.assert_array_equal(layout.encode(layout.decode(stored), normalize=False), stored)
    np.testing.assert_allclose(layout.normalize(stored), layout.encode(positions), atol=1e-6)


@pytest.mark.parametrize("name", [name for name, layout in PLANE_LAYOUTS.items() if layout.channels in (64, 80)])
def test_layouts_of_one_shape_are_told_apart(name):
    board = random_game(PLANE_LAYOUTS[name].variant.replace("all", "3check"), 1, plies=30)
    planes = board_to_planes(board, layout=name)
    assert planes_to_board(planes) == planes_to_board(planes, layout=name)


def test_policy_to_moves_masks_sorts_and_normalizes():
    policy = np.zeros(1968)
    for uci, weight in {"e2e4": 1, "d2d4": 3, "e2e5": 9}.items():
        policy += weight * move_to_policy(chess.Move.from_uci(uci), variant="chess")
    moves, probabilities = policy_to_moves(chess.Board(), policy)
    assert [move.uci() for move in moves[:2]] == ["d2d4", "e2e4"]
    assert probabilities.tolist() == [0.75, 0.25] + [0] * 18


def test_history_arguments_replace_the_move_stack():
    board = chess.Board()
    for san in ["Nf3", "Nf6", "Ng1", "Ng8"]:
        board.push_san(san)
    bare = board.copy(stack=False)
    assert not np.array_equal(board_to_planes(bare), board_to_planes(board))
    np.testing.assert_array_equal(board_to_planes(bare, 1, last_moves=board.move_stack[::-1]), board_to_planes(board))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: board_to_planes(chess.Board(), layout="crazyhouse-v1"), "is for crazyhouse"),
        (lambda: board_to_planes(chess.Board(), layout="chess-v33"), "Did you mean 'chess-v3'"),
        (lambda: board_to_planes(chess.Board(None)), "one king"),
        (lambda: planes_to_board(np.zeros((34, 8, 8))), "no possible position"),
        (lambda: policy_to_move(np.zeros(7)), "not 7"),
        (lambda: move_to_policy(chess.Move.from_uci("N@f3"), variant="chess"), "no place"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
