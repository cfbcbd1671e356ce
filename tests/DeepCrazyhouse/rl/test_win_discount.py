"""Lambda-returns that are higher for a win that is near."""

import dataclasses

import numpy as np
import pytest

from crazyengine.encoding.value import CENTIPAWN_SCALE
from DeepCrazyhouse.data.games import evals_of_values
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
