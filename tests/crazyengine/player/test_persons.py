"""Levels and bots that choose among natural moves."""

import collections

import chess
import chess.engine
import pytest

from crazyengine import Engine

LIMIT = chess.engine.Limit(nodes=10_000)


def at_level(elo, seed):
    engine = Engine()
    engine.configure({"UCI_LimitStrength": True, "UCI_Elo": elo, "Seed": seed, "Hash": 4})
    return engine


@pytest.mark.parametrize("elo", [800, 1200])
def test_a_low_level_opens_as_people_do(elo):
    board = chess.Board()
    for san in ("e4", "e5"):
        board.push_san(san)
    engine = at_level(elo, seed=1)
    moves = collections.Counter(board.san(engine.play(board, LIMIT).move) for _ in range(40))
    assert moves.keys() <= {"Nf3", "Nc3", "Bc4", "d4", "f4", "d3", "c3"}


@pytest.mark.parametrize("seed", [1, 2])
def test_a_low_level_mates_with_a_queen(seed):
    board = chess.Board("8/8/8/3k4/8/8/8/K5Q1 w - - 0 1")
    players = {chess.WHITE: at_level(1200, seed), chess.BLACK: Engine()}
    while not board.is_game_over(claim_draw=True):
        board.push(players[board.turn].play(board, LIMIT if board.turn else chess.engine.Limit(nodes=300)).move)
    assert board.is_checkmate()
