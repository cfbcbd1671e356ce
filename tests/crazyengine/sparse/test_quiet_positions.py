"""Positions that are evaluated without their moves, against python-chess."""

import chess
import pytest

from crazyengine.evaluation.loading import open_network
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import move_to_chess, position_from_board, positions_of_game
from crazyengine.search.forest import Forest
from crazyengine.sparse.attack_maps import compute_attack_maps
from crazyengine.sparse.quiet_positions import is_quiet
from evaluators import lively_model
from random_games import boards_of, random_game
from tree_checks import search


def seems_quiet(position, variant):
    scratch = find_layout("sparse", variant).scratch()
    compute_attack_maps(position, scratch.board[0], scratch.maps[0])
    return is_quiet(position, scratch.board[0], scratch.maps[0])


def has_mate_in_one(board):
    return any(board.gives_check(move) and board.gives_checkmate(move) for move in board.legal_moves)


@pytest.mark.parametrize("variant", ["chess", "crazyhouse"])
def test_a_quiet_position_goes_on_and_has_no_mate(variant):
    quiet = []
    mates = 0
    for seed in range(12):
        game = random_game(variant, seed)
        for board, position in zip(boards_of(game), positions_of_game(game), strict=True):
            quiet.append(seems_quiet(position, variant))
            can_mate = has_mate_in_one(board)
            mates += can_mate
            assert not (quiet[-1] and (can_mate or board.is_game_over())), board.fen()
    assert mates > 5
    assert sum(quiet) > len(quiet) / 2


@pytest.mark.parametrize(
    "fen",
    [
        "7k/5Q2/6K1/8/8/8/8/8 b - - 0 1",  # Stalemate.
        "k7/1p6/8/1K6/8/6B1/8/6BB b - - 0 1",  # The same with a pinned pawn.
        "8/8/4k3/8/8/3BK3/8/8 w - - 0 1",
        "8/8/4k3/8/8/3RK3/8/8 w - - 100 80",
    ],
)
def test_a_drawn_position_is_not_quiet(fen):
    board = chess.Board(fen)
    assert board.is_game_over(claim_draw=True)
    assert not seems_quiet(position_from_board(board)[0], "chess")


def test_the_root_finds_a_mate_that_its_quiet_node_had_missed():
    board = chess.Board("2rkr3/2p1p3/8/8/8/8/7p/R3K3 b Q - 0 1")
    forest = Forest(open_network(lively_model("chess").SerializeToString()), memory=0)
    search(forest, board, 2000)
    board.push_uci("h2h1n")
    search(forest, board, 2)
    assert forest.lines(0)[0].mate == 1
    assert board.gives_checkmate(move_to_chess(forest.lines(0)[0].moves[0], False))
