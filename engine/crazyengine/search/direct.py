"""Simulations with a sparse network, which the kernel evaluates itself. They need no batches and no cache.

A new node gets only its value. Most nodes are never visited again, so the priors wait for the second visit.
"""

from typing import NamedTuple

import numpy as np

from crazyengine.encoding.sparse.layout import FeatureScratch
from crazyengine.encoding.sparse.move_features import find_move_features
from crazyengine.encoding.sparse.position_features import find_position_features
from crazyengine.encoding.sparse.survey import take_survey
from crazyengine.errors import InputError
from crazyengine.evaluation.sparse import SparseWeights, compute_hidden, compute_logits, value_of
from crazyengine.evaluation.sparse_network import SparseNetwork, cache_aligned
from crazyengine.jit import Array, KernelLoader, as_float64, inline, kernel
from crazyengine.rules.outcome import ONGOING
from crazyengine.rules.position import Position
from crazyengine.search.backup import back_up
from crazyengine.search.compaction import make_room
from crazyengine.search.descent import continue_descent, descend, expand, is_searching, prepare_root
from crazyengine.search.mates import find_mate_in_one, find_mating_edge_offset
from crazyengine.search.puct import set_priors
from crazyengine.search.scratch import SearchScratch
from crazyengine.search.settings import SearchSettings
from crazyengine.search.solver import is_solved
from crazyengine.search.tree import NONE, ROOT, Tree, TreeArrays, has_room, tree_at

# Looking for a mate in two at the root would slow the small searches of self-play down.
_FEWEST_SIMULATIONS_FOR_A_MATE_IN_TWO = 200


class NetworkScratch(NamedTuple):
    features: FeatureScratch
    hidden: Array
    evaluations: Array  # One counter.
    is_stuck: Array  # One flag. No node ever waits here, so only a NaN can leave a simulation without a move.


@kernel
def _compute_hidden(position: Position, weights: SparseWeights, scratch: NetworkScratch) -> None:
    board = scratch.features.board[0]
    survey = scratch.features.survey[0]
    take_survey(position, board, survey)
    find_position_features(board, survey)
    compute_hidden(weights, survey.features, survey.feature_count, scratch.hidden)


@inline
def _give_priors(
    tree: Tree, index: int, settings: SearchSettings, weights: SparseWeights, scratch: NetworkScratch, logits: Array
) -> None:
    """The hidden units are computed again, which costs less than keeping them for every node."""
    node = tree.nodes[index]
    features = scratch.features
    _compute_hidden(tree.positions[index], weights, scratch)
    for i in range(node.edge_count):
        features.moves[i] = tree.edges[node.first_edge + i].move
    find_move_features(features.board[0], features.survey[0], features.moves, node.edge_count, features.move_features)
    compute_logits(weights, scratch.hidden, features.move_features, node.edge_count, logits)
    set_priors(node, tree.edges, logits, settings)
    node.lacks_priors = False


@inline
def _finish_simulation(
    tree: Tree, index: int, weights: SparseWeights, network_scratch: NetworkScratch, scratch: SearchScratch
) -> None:
    node = tree.nodes[index]
    # A descent also ends at a node that is proven, or that has edges but lies at the greatest depth.
    if node.proof == ONGOING and node.edge_count == 0:
        expand(tree, index, scratch.moves)
        if node.proof == ONGOING:
            _compute_hidden(tree.positions[index], weights, network_scratch)
            node.network_value = value_of(weights, network_scratch.hidden)
            node.lacks_priors = True
            network_scratch.evaluations[0] += 1
    back_up(tree.nodes, tree.edges, index, as_float64(node.network_value), 0.0)


@inline
def _simulate_in_tree(
    tree: Tree,
    settings: SearchSettings,
    weights: SparseWeights,
    network_scratch: NetworkScratch,
    scratch: SearchScratch,
) -> None:
    state = tree.state
    root = tree.nodes[ROOT]
    for _ in range(scratch.simulations_per_call):
        # This comes before the end of the search, because one simulation is meant to give the plain policy.
        if root.edge_count and not state.root_is_prepared:
            if root.lacks_priors:
                _give_priors(tree, ROOT, settings, weights, network_scratch, scratch.move_logits)
            prepare_root(tree, settings)
            if state.budget < _FEWEST_SIMULATIONS_FOR_A_MATE_IN_TWO or not scratch.finds_mate_in_two:
                state.mating_edge_offset = find_mate_in_one(root, tree.edges)
            else:
                state.mating_edge_offset = find_mating_edge_offset(
                    tree.positions[ROOT], root, tree.edges, scratch.mate_in_two, scratch.moves
                )
        state.is_solved = is_solved(tree)
        if not is_searching(state):
            return
        if not has_room(tree):
            make_room(tree, scratch.new_indices)

        index = descend(tree, settings)
        if index != NONE and tree.nodes[index].lacks_priors and tree.nodes[index].edge_count:
            _give_priors(tree, index, settings, weights, network_scratch, scratch.move_logits)
            index = continue_descent(tree, index, settings)
        if index == NONE:
            network_scratch.is_stuck[0] = True
            return
        state.simulations += 1
        _finish_simulation(tree, index, weights, network_scratch, scratch)


@kernel
def _simulate(
    trees: TreeArrays,
    settings: SearchSettings,
    weights: SparseWeights,
    network_scratch: NetworkScratch,
    scratch: SearchScratch,
) -> bool:
    """Run some simulations in each tree that is still searching. Returns whether there was such a tree."""
    any_tree_searches = False
    for tree_index in range(len(trees.states)):
        tree = tree_at(trees, tree_index)
        if is_searching(tree.state):
            any_tree_searches = True
            _simulate_in_tree(tree, settings, weights, network_scratch, scratch)
    return any_tree_searches


class DirectSimulations:
    """Runs the simulations of a forest with a sparse network, always with the weights that it has at that moment."""

    def __init__(
        self,
        network: SparseNetwork,
        trees: TreeArrays,
        settings: SearchSettings,
        scratch: SearchScratch,
        load_kernel: KernelLoader,
    ) -> None:
        self._network = network
        self._trees = trees
        self._settings = settings
        self._scratch = scratch
        self._network_scratch = NetworkScratch(
            features=network.layout.scratch(),
            hidden=cache_aligned(np.zeros(network.width, np.float32)),
            evaluations=np.zeros(1, np.int64),
            is_stuck=np.zeros(1, bool),
        )
        self._simulate = load_kernel(_simulate, trees, settings, network.weights, self._network_scratch, scratch)

    @property
    def evaluations(self) -> int:
        return int(self._network_scratch.evaluations[0])

    @evaluations.setter
    def evaluations(self, count: int) -> None:
        self._network_scratch.evaluations[0] = count

    def step(self) -> bool:
        weights = self._network.weights
        goes_on = self._simulate(self._trees, self._settings, weights, self._network_scratch, self._scratch)
        if self._network_scratch.is_stuck[0]:
            raise InputError("The network's output is not a number.")
        return goes_on

    def clear(self) -> None:
        """No evaluation is kept outside the trees."""
        self._network_scratch.is_stuck[0] = False
