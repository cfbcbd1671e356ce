"""Sampling openings caches policies. That must save evaluations without changing which openings a seed gives."""

import itertools
import random

import numpy as np
import pytest

from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.kinds import find_layout
from crazyengine.rules.lookup import playable_variants
from DeepCrazyhouse import board_to_planes, policy_to_moves
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.openings import sampled_openings


class SharpPolicy(ConstantEvaluator):
    """Like a good network, it strongly prefers a few moves, which depend on all of its input."""

    def __init__(self, variant):
        super().__init__(find_layout(None, variant))
        self.calls = 0

    def __call__(self, planes, outputs):
        self.calls += 1
        rng = np.random.default_rng(np.flatnonzero(planes))
        return {"value_out": np.zeros((1, 1)), "policy_out": 8 * rng.standard_normal((1, self.policy.size))}


def draw_without_cache(rng, variant, network, plies, chess960):
    board = variant.board_class()
    if chess960:
        board.set_chess960_pos(rng.randrange(960))
    while len(board.move_stack) < plies and any(board.legal_moves):
        moves = list(board.legal_moves)
        weights = np.ones(len(moves))
        if network:
            planes = board_to_planes(board, layout=network.layout.name)
            (logits,) = network(planes[None], ["policy_out"])["policy_out"]
            moves, weights = policy_to_moves(board, np.exp(logits - logits.max()))
        board.push(rng.choices(moves, weights.tolist())[0])
    return board


def openings_without_cache(count, variant, network, plies, seed, chess960=False):
    rng = random.Random(seed)
    variants = itertools.cycle(playable_variants(variant))
    openings = {}
    while len(openings) < count:
        board = draw_without_cache(rng, next(variants), network, plies, chess960)
        if not Game(board).is_over:
            openings.setdefault((board.uci_variant, board.epd()), board)
    return list(openings.values())


def lines_of(boards):
    return [(board.uci_variant, board.root().board_fen(), board.move_stack) for board in boards]


@pytest.mark.parametrize(
    ("variant", "has_network", "plies", "chess960"),
    [
        ("crazyhouse", True, 4, False),
        ("chess", True, 3, True),
        ("all", True, 3, False),
        ("chess", False, 1, False),
        ("atomic", False, 40, False),  # Many of these games end early.
    ],
)
def test_a_seed_gives_the_same_openings_as_without_a_cache(variant, has_network, plies, chess960):
    network = SharpPolicy(variant) if has_network else None
    expected = openings_without_cache(12, variant, network, plies, seed=3, chess960=chess960)
    assert lines_of(sampled_openings(12, variant, network, plies, seed=3, chess960=chess960)) == lines_of(expected)


def test_a_policy_that_knows_few_lines_still_gives_different_openings():
    openings = sampled_openings(200, "chess", SharpPolicy("chess"), plies=3, seed=0)
    assert len({board.epd() for board in openings}) == 200


def test_repeated_lines_cost_no_evaluations():
    cached = SharpPolicy("crazyhouse")
    uncached = SharpPolicy("crazyhouse")
    sampled_openings(20, "crazyhouse", cached, plies=4, seed=0)
    openings_without_cache(20, "crazyhouse", uncached, plies=4, seed=0)
    assert cached.calls < uncached.calls / 4
