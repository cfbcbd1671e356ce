"""Games that start from a position of the game before."""

import collections

import numpy as np
import pytest

from crazyengine.evaluation.loading import open_network
from crazyengine.rules.boards import EncodedGame
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.games import Setup, join_games
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.endings import ending_of
from DeepCrazyhouse.rl.selfplay.game_record import PlayedGame
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.rl.selfplay.score_sheets import ScoreSheet
from evaluators import lively_model
from random_games import random_game


def played(board):
    encoded = EncodedGame(board.root())
    for move in board.move_stack:
        encoded.push(move)
    sheet = ScoreSheet(np.array(encoded.moves, np.int16), *[np.zeros(0)] * 4)
    return PlayedGame(setup=Setup(board.uci_variant, board.root().fen(), False), sheet=sheet, result=1, termination="")


@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - {"crazyhouse"}))
def test_endings_can_be_played_and_some_are_bare_and_some_lopsided(variant):
    game = played(random_game(variant, 1, plies=20))
    rng = np.random.default_rng(0)
    boards = [ending.board() for _ in range(150) if (ending := ending_of(game, rng))]
    assert len(boards) > 60
    assert all(any(board.legal_moves) and not board.was_into_check() for board in boards)
    armies = [sorted(side.bit_count() for side in board.occupied_co) for board in boards]
    assert any(larger <= 4 for _, larger in armies)
    assert any(larger >= 3 * smaller for smaller, larger in armies)


@pytest.mark.parametrize(("variant", "usual_starts"), [("chess", range(36, 70)), ("crazyhouse", [100])])
def test_self_play_starts_that_share_of_its_games_from_endings(variant, usual_starts):
    config = SelfPlayConfig(simulations=4, max_plies=40, parallel_games=2, cpu_count=1, seed=1, ending_share=0.5)
    parts = []
    network = open_network(lively_model(variant, 32).SerializeToString())
    SelfPlay(config, variant).play(network, GameRequest("", [], parts.append, 100))
    games = join_games(parts)
    games_of_setups = collections.Counter(games.setup_ids.tolist())
    assert max(games_of_setups.values()) in usual_starts
    assert samples_of(games).size > 1000  # Their moves are legal.
