"""Games that start from a position of the game before."""

import collections

import chess
import numpy as np
import pytest

from crazyengine.evaluation.loading import open_network
from crazyengine.rules.boards import EncodedGame
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.selfplay import PlayedMoves
from DeepCrazyhouse.data.games import Setup, join_games
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.endings import ending_of, must_defend
from DeepCrazyhouse.rl.selfplay.game_record import PlayedGame
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.rl.selfplay.score_sheets import ScoreSheet
from evaluators import Material, lively_model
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


def test_only_the_defender_of_an_open_ending_gets_the_larger_search():
    values = np.array([0.4, -0.4, 0.0, 0.9, np.nan, 0.4])  # For the side that has just moved.
    played_moves = PlayedMoves(*[None] * 7)._replace(values=values, piece_counts=np.array([5, 5, 5, 5, 5, 20]))
    assert must_defend(played_moves).tolist() == [True, False, False, False, False, False]


def test_the_defence_factor_buys_simulations_in_endings_alone():
    def evaluations(fen, factor):
        config = SelfPlayConfig(simulations=8, max_plies=8, opening_plies=0, cpu_count=1, seed=1, defence_factor=factor)
        player = SelfPlay(config, "chess", [Setup("chess", fen, False)])
        player.play(Material("chess"), GameRequest("", [], len, 4))
        return player.evaluations

    ending = "4k3/4p3/8/8/8/8/3PP3/3NK3 w - - 0 1"
    assert evaluations(ending, 4) > 1.5 * evaluations(ending, 1)
    opening = chess.STARTING_FEN.replace("rnb", "r1b")
    assert evaluations(opening, 4) == evaluations(opening, 1)
