"""Lambda-returns that are higher for a win that is near."""

import dataclasses

import chess
import numpy as np
import pytest

from crazyengine.encoding.value import CENTIPAWN_SCALE
from crazyengine.rules.boards import EncodedGame
from DeepCrazyhouse.data.games import Games, Setup, UnpackedGame, evals_of_values
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.rl.lambda_returns import with_lambda_returns


@pytest.fixture
def returns_of(data):
    dataset = Dataset(data)
    games = dataset.games(dataset.parts("train")[0])
    game = games.select(np.array([games.lengths.argmax()]))

    def returns(value, result, discount):
        valued = dataclasses.replace(game, results=np.int8([result])).with_evals(
            evals_of_values(np.full(game.positions, value))
        )
        return np.tanh(with_lambda_returns(valued, 1.0, discount).evals_before_moves() / CENTIPAWN_SCALE)

    return returns


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sure_win_is_worth_less_the_further_away_it_is(returns_of, sign):
    returns = returns_of(sign, sign, 0.9)[::-1]
    np.testing.assert_allclose(sign * returns, 0.8 + 0.2 * 0.9 ** np.arange(len(returns)), atol=2e-3)


def test_a_game_that_was_given_up_is_not_taken_for_a_mate(returns_of):
    np.testing.assert_allclose(returns_of(0.7, 1, 0.9), 0.7, atol=2e-3)
    np.testing.assert_allclose(returns_of(0.7, 1, 1.0), 1, atol=2e-3)


def test_a_draw_is_a_draw(returns_of):
    assert not returns_of(0.7, 0, 0.9).any()


def test_a_draw_reaches_far_back_through_shuffling_but_not_through_play():
    def first_return(moves):
        board = chess.Board()
        encoded = EncodedGame(board)
        for san in moves.split():
            encoded.push(board.push_san(san))
        game = Games.of([UnpackedGame(Setup("chess", chess.STARTING_FEN, False), encoded.moves, 0, b"")])
        valued = game.with_evals(evals_of_values(np.full(game.positions, 0.5)))
        return np.tanh(with_lambda_returns(valued, 0.8).evals_before_moves()[8] / CENTIPAWN_SCALE)

    pawn_moves = " ".join(f"{file}3 {file}6" for file in "abcdefgh")
    assert first_return(pawn_moves) == pytest.approx(0.5 * (1 - 0.8**8), abs=2e-3)
    assert first_return("Nf3 Nf6 Ng1 Ng8 " * 4) == pytest.approx(0.5 * (1 - 0.8**0.8), abs=2e-3)
