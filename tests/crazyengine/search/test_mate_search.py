"""`go mate`, held to a plain minimax over python-chess's moves."""

import csv
import itertools

import chess
import pytest
from chess.engine import Limit, Mate
from chess.variant import CrazyhouseBoard

from crazyengine import Engine
from crazyengine.rules.boards import move_to_chess
from crazyengine.search.mate_search import MateSearch
from DeepCrazyhouse.arena.game import Game
from random_games import KINDS, OTHER_KINDS, boards_of, random_game

THREE_CHECKS = "rnb1rk2/ppp1bppp/4q3/3N4/3Q4/5P2/PPP3PP/R1BK1BNR b - - 0 1"
MORPHY = "kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1"  # Only the quiet sacrifice Ra6 mates in two.


def wins_within(board, attacker, plies):
    if board.is_game_over() or board.is_repetition():
        return board.is_game_over() and board.outcome().winner == attacker
    if not plies:
        return False

    def wins_after(move):
        board.push(move)
        wins = wins_within(board, attacker, plies - 1)
        board.pop()
        return wins

    return (any if board.turn == attacker else all)(map(wins_after, list(board.legal_moves)))


def shortest(board, moves, goes_on=lambda: True):
    game = Game(board)
    return MateSearch(game.start, game.moves, goes_on).shortest(moves, ())


def check_random_games(kind, games):
    """Returns the lengths of the mates that were found near the ends of the games."""
    lengths = []
    last_reply = kind == "antichess"  # There the loser makes the last move.
    decided = (game for seed in itertools.count() if (game := random_game(kind, seed, plies=400)).is_game_over())
    for game in itertools.islice(decided, games):
        for board in list(boards_of(game))[-5:-1]:
            if board.is_game_over():
                continue
            expected = next((n for n in (1, 2) if wins_within(board, board.turn, 2 * n - 1 + last_reply)), None)
            mate = shortest(board, 2)
            assert (mate and mate.moves_to_mate) == expected, board.fen()
            if mate:
                lengths.append(expected)
                attacker = board.turn
                for move in mate.line:
                    board.push(board.parse_uci(move_to_chess(move, board.chess960).uci()))
                assert len(mate.line) == 2 * expected - 1 and wins_within(board, attacker, last_reply)
    return lengths


@pytest.mark.parametrize("kind", ["3check", "antichess", "atomic"])
def test_it_finds_just_the_mates_that_exist(kind):
    assert check_random_games(kind, games=4)


@pytest.mark.slow
def test_it_does_so_in_every_variant():
    lengths = [length for kind in KINDS + OTHER_KINDS for length in check_random_games(kind, games=5)]
    assert lengths.count(2) >= 10


def test_a_draw_comes_before_the_mate():
    ladder = "7k/8/8/8/8/8/R7/1R2K3 w - - {} 80"
    assert shortest(chess.Board(ladder.format(97)), 3).moves_to_mate == 2
    assert shortest(chess.Board(ladder.format(98)), 3) is None


def test_it_can_be_stopped():
    calls = itertools.count()
    assert shortest(CrazyhouseBoard(), 20, goes_on=lambda: next(calls) < 10) is None
    assert next(calls) == 11


@pytest.mark.parametrize(("fen", "moves"), [(THREE_CHECKS, 3), (MORPHY, 2)])
def test_the_engine_shows_the_mate_and_its_line(fen, moves):
    board = chess.Board(fen)
    with Engine() as engine:
        info = engine.analyse(board, Limit(mate=3))
        other_moves = [move for move in board.legal_moves if move != info["pv"][0]]
        assert engine.analyse(board, Limit(mate=moves, nodes=50), root_moves=other_moves)["score"].relative < Mate(
            moves
        )
    assert info["score"].relative == Mate(moves)
    for move in info["pv"]:
        board.push(move)
    assert board.is_checkmate() and len(info["pv"]) == 2 * moves - 1


def test_the_engine_ends_a_search_for_a_mate_that_does_not_exist():
    with Engine() as engine:
        assert not engine.analyse(chess.Board(), Limit(mate=30, nodes=50))["score"].is_mate()


def test_the_mates_of_lichess_puzzles(corpus):
    with (corpus / "games" / "lichess-puzzles.csv").open() as file:
        puzzles = [row for row in csv.DictReader(file) if {"mateIn3", "mateIn4"} & set(row["Themes"].split())]
    assert len(puzzles) > 40
    for puzzle in puzzles:
        board = chess.Board(puzzle["FEN"])
        first, *solution = puzzle["Moves"].split()
        board.push_uci(first)
        mate = shortest(board, 4)
        assert (2 * mate.moves_to_mate - 1, move_to_chess(mate.line[0]).uci()) == (len(solution), solution[0])
