"""A forest whose trees each play against themselves, all moving at once."""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import ONGOING, outcome
from crazyengine.search.forest import Forest
from crazyengine.search.lines import root_merits
from crazyengine.search.roots import advance, start_search
from crazyengine.search.settings import SearchSettings
from crazyengine.search.simulate import Trees, Work
from crazyengine.search.targets import policy_target, value_target
from crazyengine.search.tree import ROOT

_SMALLEST_WEIGHT = 0.001  # below 1 / MAX_MOVES, so that some move always stays in a target


class MovePlan(NamedTuple):
    """How each tree finds its next move."""

    simulations: Array  # 0 for a tree without a game
    considered_moves: Array  # moves for Gumbel search; 0 for PUCT
    dirichlet_noise: Array  # PUCT with Dirichlet noise
    temperatures: Array  # above 0, the move is drawn from the policy target, unless the position is solved


class PlayedMoves(NamedTuple):
    """What each tree played."""

    moves: Array
    values: Array  # before the move, for its player
    outcomes: Array  # after it, for the opponent
    target_lengths: Array
    target_moves: Array  # [trees, MAX_MOVES], as are the weights
    target_weights: Array


@kernel
def _start_all(trees: Trees, orders: MovePlan, scratch: Array) -> int:
    """Returns the most moves that a root has."""
    most = 0
    for t in range(len(trees.states)):
        trees.states[t].budget = 0
        if orders.simulations[t]:
            # Visits from before the noise would drown it.
            start_search(trees, t, orders.simulations[t], orders.considered_moves[t], not orders.dirichlet_noise[t])
            trees.states[t].noisy = orders.dirichlet_noise[t]
            most = max(most, legal_moves(trees.positions[t, ROOT], scratch))
    return most


@inline
def _draw(weights: Array, temperature: float, dice: float) -> int:
    top, total = 0.0, 0.0
    for weight in weights:
        top = max(top, weight)
    for weight in weights:
        total += (weight / top) ** (1 / temperature)
    left, place = dice * total, 0
    while place < len(weights) - 1 and (left := left - (weights[place] / top) ** (1 / temperature)) >= 0:
        place += 1
    return place


@inline
def _highest(numbers: Array) -> int:
    best = 0
    for i in range(len(numbers)):
        best = i if numbers[i] > numbers[best] else best
    return best


@kernel
def _move_all(trees: Trees, s: SearchSettings, work: Work, orders: MovePlan, dice: Array, out: PlayedMoves) -> None:
    for t in range(len(trees.states)):
        if not orders.simulations[t]:
            continue
        root = trees.nodes[t, ROOT]
        own, numbers = trees.edges[t, root.first_edge :], work.logits[: root.edge_count]
        policy_target(trees, t, s, numbers)
        out.values[t], kept, total = value_target(trees.nodes[t], trees.edges[t], numbers), 0, 0.0
        for i in range(len(numbers)):
            if numbers[i] >= _SMALLEST_WEIGHT:
                out.target_moves[t, kept], out.target_weights[t, kept] = own[i].move, numbers[i]
                kept, total = kept + 1, total + numbers[i]
        for i in range(kept):
            out.target_weights[t, i] /= total
        if orders.temperatures[t] > 0 and root.proof == ONGOING:
            place = _draw(numbers, orders.temperatures[t], dice[t])
        else:
            root_merits(trees, t, s, numbers)
            place = _highest(numbers)
        out.moves[t], out.target_lengths[t] = own[place].move, kept
        advance(trees, t, out.moves[t : t + 1], True)
        after = trees.positions[t, ROOT]
        out.outcomes[t] = outcome(after, legal_moves(after, work.moves[0]))


class SelfPlayForest(Forest):
    def start_game(self, t: int, start: Array) -> None:
        """Put tree `t` at an array of one position, which has a legal move."""
        self._games.pop(t, None)
        self.set_game(t, start, [])
        del self._games[t]  # the moves to come are not recorded there

    def search(self, orders: MovePlan, rng: np.random.Generator, dirichlet_alpha: float) -> None:
        """Search in every tree that has a game, none of which may be over."""
        width, halving = _start_all(self._trees, orders, self._work.moves[0]), orders.considered_moves > 0
        self._trees.noise[halving, :width] = rng.gumbel(size=(halving.sum(), width))
        self._trees.noise[orders.dirichlet_noise, :width] = rng.gamma(
            dirichlet_alpha, size=(orders.dirichlet_noise.sum(), width)
        )
        self.run()

    def play_moves(self, orders: MovePlan, rng: np.random.Generator) -> PlayedMoves:
        """Play what that search found."""
        size = len(orders.simulations)
        played = PlayedMoves(
            *(np.zeros(size, kind) for kind in (np.int16, np.float64, np.int64, np.int64)),
            *(np.empty((size, MAX_MOVES), kind) for kind in (np.int16, np.float32)),
        )
        _move_all(self._trees, self._settings, self._work, orders, rng.random(size), played)
        return played
