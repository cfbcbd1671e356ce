"""A forest for self-play: each tree plays a game against itself, and all trees search and move together."""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.bitboards import popcount
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import ONGOING, outcome
from crazyengine.rules.position import occupied
from crazyengine.search.forest import Forest
from crazyengine.search.lines import root_preferences
from crazyengine.search.roots import advance_root, begin_search
from crazyengine.search.scratch import SearchScratch
from crazyengine.search.targets import policy_target, search_value
from crazyengine.search.tree import ROOT, Tree, TreeArrays, tree_at
from crazyengine.tunables import SearchSettings

# Less likely moves are left out of a stored policy target. This is below 1 / MAX_MOVES, so one move always stays.
_MIN_STORED_PROBABILITY = 0.001


class MovePlan(NamedTuple):
    """How each tree is to find its next move. Each array has one entry for each tree."""

    simulations: Array  # It is 0 for a tree without a game.
    considered_moves: Array  # Gumbel search samples so many root moves. With 0, the search is PUCT.
    dirichlet_noise: Array  # Whether PUCT adds noise to the root's priors. A Gumbel search must not ask for it.
    temperatures: Array  # Above 0, the move is sampled from the policy target, unless the position is proven.


class PlayedMoves(NamedTuple):
    """What each tree has played, and what its search has to teach. Each array has one row for each tree."""

    moves: Array
    values: Array  # The search's value of the position before the move, for the side that played it.
    outcomes: Array  # WIN, DRAW or LOSS for the side that is now to move, or ONGOING.
    piece_counts: Array  # So many pieces are now on the board.
    target_lengths: Array  # The policy target has so many moves, each with its weight.
    target_moves: Array
    target_weights: Array


@kernel
def _begin_searches(trees: TreeArrays, plan: MovePlan, moves: Array) -> int:
    """Begin each tree's search, and return the most legal moves that any root has. `moves` is scratch."""
    max_moves = 0
    for index in range(len(trees.state)):
        state = trees.state[index]
        state.budget = 0
        if plan.simulations[index]:
            # Visits from before the noise would drown it, so a search with noise starts from an empty tree.
            has_noise = plan.dirichlet_noise[index]
            begin_search(trees, index, plan.simulations[index], plan.considered_moves[index], reuse_tree=not has_noise)
            state.dirichlet_noise = has_noise
            max_moves = max(max_moves, legal_moves(trees.positions[index, ROOT], moves))
    return max_moves


@inline
def _argmax(numbers: Array) -> int:
    best = 0
    for i in range(len(numbers)):
        if numbers[i] > numbers[best]:
            best = i
    return best


@inline
def _sample(policy: Array, temperature: float, uniform_draw: float) -> int:
    """Sample an index with a probability in proportion to policy ** (1 / temperature)."""
    # Dividing by the highest probability keeps the powers from underflowing.
    highest = policy[_argmax(policy)]
    total = 0.0
    for probability in policy:
        total += (probability / highest) ** (1 / temperature)
    remainder = uniform_draw * total
    for i in range(len(policy) - 1):
        remainder -= (policy[i] / highest) ** (1 / temperature)
        if remainder < 0:
            return i
    return len(policy) - 1


@inline
def _store_policy_target(tree: Tree, policy: Array, moves: Array, weights: Array) -> int:
    """Write the likelier root moves and their probabilities, which again sum to 1. Returns how many there are."""
    first_edge = tree.nodes[ROOT].first_edge
    length = 0
    total = 0.0
    for i in range(len(policy)):
        if policy[i] >= _MIN_STORED_PROBABILITY:
            moves[length] = tree.edges[first_edge + i].move
            weights[length] = policy[i]
            length += 1
            total += policy[i]
    for i in range(length):
        weights[i] /= total
    return length


@inline
def _store_likeliest_moves(tree: Tree, policy: Array, max_length: int, moves: Array, weights: Array) -> int:
    """Like `_store_policy_target`, but with at most `max_length` moves, whose probabilities stay as they are."""
    first_edge = tree.nodes[ROOT].first_edge
    length = 0
    for i in range(len(policy)):
        is_full = length == max_length
        if policy[i] < _MIN_STORED_PROBABILITY or (is_full and policy[i] <= weights[length - 1]):
            continue
        # This is an insertion sort, in which the least likely move falls off the end of a full list.
        length = min(length + 1, max_length)
        place = length - 1
        while place > 0 and weights[place - 1] < policy[i]:
            moves[place] = moves[place - 1]
            weights[place] = weights[place - 1]
            place -= 1
        moves[place] = tree.edges[first_edge + i].move
        weights[place] = policy[i]
    return length


@kernel
def _play_moves(
    trees: TreeArrays,
    settings: SearchSettings,
    plan: MovePlan,
    uniform_draws: Array,
    target_moves: int,
    played: PlayedMoves,
    scratch: SearchScratch,
) -> None:
    for index in range(len(trees.state)):
        if not plan.simulations[index]:
            continue
        tree = tree_at(trees, index)
        root = tree.nodes[ROOT]

        policy = scratch.root_scores[: root.edge_count]
        policy_target(tree, settings, policy)
        played.values[index] = search_value(tree, policy)
        moves = played.target_moves[index]
        weights = played.target_weights[index]
        if target_moves:
            played.target_lengths[index] = _store_likeliest_moves(tree, policy, target_moves, moves, weights)
        else:
            played.target_lengths[index] = _store_policy_target(tree, policy, moves, weights)

        if plan.temperatures[index] > 0 and root.proof == ONGOING:
            choice = _sample(policy, plan.temperatures[index], uniform_draws[index])
        else:
            preferences = policy  # The target is stored, so its space is free.
            root_preferences(trees, index, settings, preferences)
            choice = _argmax(preferences)
        played.moves[index] = tree.edges[root.first_edge + choice].move

        advance_root(trees, index, played.moves[index : index + 1], reuse_tree=True, new_indices=scratch.new_indices)
        position = tree.positions[ROOT]
        played.outcomes[index] = outcome(position, legal_moves(position, scratch.moves.moves))
        played.piece_counts[index] = popcount(occupied(position))


class SelfPlayForest(Forest):
    """Start a game in each tree. Then call `search` and `play_moves` in turn, with the same plan."""

    def start_game(self, t: int, start: Array) -> None:
        """Put tree `t` at a position that has a legal move. `start` is an array of that one position."""
        self.forget(t)
        self.set_game(t, start, [])
        # The moves to come are played inside a kernel, so the forest's record of this game would be out of date.
        self.forget(t)

    def search(self, plan: MovePlan, rng: np.random.Generator, dirichlet_alpha: float) -> None:
        """Search in every tree that has a game. None of the games may be over."""
        max_moves = _begin_searches(self._trees, plan, self._scratch.moves.moves)
        with_gumbel = plan.considered_moves > 0
        self._trees.root_noise[with_gumbel, :max_moves] = rng.gumbel(size=(with_gumbel.sum(), max_moves))
        gamma_draws = rng.gamma(dirichlet_alpha, size=(plan.dirichlet_noise.sum(), max_moves))
        self._trees.root_noise[plan.dirichlet_noise, :max_moves] = gamma_draws
        self.run()

    def play_moves(self, plan: MovePlan, rng: np.random.Generator, target_moves: int | None = None) -> PlayedMoves:
        """Play the move that each search has found, and keep its subtree for the next search.

        With `target_moves`, a policy target lists only so many moves, and its weights may sum to less than 1.
        """
        tree_count = len(plan.simulations)
        played = PlayedMoves(
            moves=np.zeros(tree_count, np.int16),
            values=np.zeros(tree_count, np.float64),
            outcomes=np.zeros(tree_count, np.int64),
            piece_counts=np.zeros(tree_count, np.int64),
            target_lengths=np.zeros(tree_count, np.int64),
            target_moves=np.empty((tree_count, MAX_MOVES), np.int16),
            target_weights=np.empty((tree_count, MAX_MOVES), np.float32),
        )
        _play_moves(self._trees, self._settings, plan, rng.random(tree_count), target_moves or 0, played, self._scratch)
        return played
