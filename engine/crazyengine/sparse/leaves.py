"""Finding a simulation's leaf and its value with a sparse network, which the kernel evaluates itself.

A new node gets only its value. Most nodes are never visited again, so the priors wait for the second visit.
"""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, as_float64, inline, kernel
from crazyengine.jit.alignment import aligned_zeros
from crazyengine.rules.outcome import ONGOING
from crazyengine.rules.position import Position
from crazyengine.search.descent import continue_descent, descend, expand
from crazyengine.search.history import add_move_history, corrected_value
from crazyengine.search.puct import set_priors
from crazyengine.search.scratch import SearchScratch
from crazyengine.search.transpositions import borrowed_value, find_twin, remember_node
from crazyengine.search.tree import NONE, ROOT, Tree, unlock
from crazyengine.sparse.attack_maps import take_survey
from crazyengine.sparse.forward import SparseWeights, compute_hidden, compute_logits, value_of
from crazyengine.sparse.layout import FeatureScratch
from crazyengine.sparse.move_features import find_move_features
from crazyengine.sparse.network import SparseNetwork
from crazyengine.sparse.position_features import find_position_features
from crazyengine.tunables import SearchSettings


class NetworkScratch(NamedTuple):
    features: FeatureScratch
    hidden: Array
    evaluations: Array  # One counter.
    is_stuck: Array  # One flag. Without other threads, only a NaN can leave a simulation without a move.


def allocate_network_scratch(network: SparseNetwork) -> NetworkScratch:
    return NetworkScratch(
        features=network.layout.scratch(),
        hidden=aligned_zeros((network.width,), np.float32),
        evaluations=aligned_zeros((1,), np.int64),
        is_stuck=np.zeros(1, bool),
    )


@kernel
def _compute_hidden(position: Position, weights: SparseWeights, scratch: NetworkScratch) -> None:
    board = scratch.features.board[0]
    survey = scratch.features.survey[0]
    take_survey(position, board, survey)
    find_position_features(board, survey)
    compute_hidden(weights, survey.features, survey.feature_count, scratch.hidden)


@inline
def give_priors(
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
    if settings.history_weight:
        add_move_history(tree, index, settings.history_weight, logits)
    set_priors(node, tree.edges, logits, settings)
    node.lacks_priors = False


@inline
def _twin_of(tree: Tree, index: int, settings: SearchSettings) -> int:
    return find_twin(tree, index) if settings.transpositions and index != ROOT else NONE


@inline
def _evaluate(
    tree: Tree, index: int, settings: SearchSettings, weights: SparseWeights, scratch: NetworkScratch
) -> float:
    """The value of a node that has just been expanded."""
    node = tree.nodes[index]
    node.lacks_priors = True
    twin = _twin_of(tree, index, settings)
    if twin != NONE:
        node.network_value = borrowed_value(tree.nodes[twin])
        return as_float64(node.network_value)
    remember_node(tree, index)
    _compute_hidden(tree.positions[index], weights, scratch)
    node.network_value = value_of(weights, scratch.hidden)
    scratch.evaluations[0] += 1
    return corrected_value(tree, index, settings.bias_weight)


@inline
def find_leaf(
    tree: Tree,
    top: int,
    top_depth: int,
    settings: SearchSettings,
    weights: SparseWeights,
    network_scratch: NetworkScratch,
    scratch: SearchScratch,
) -> tuple[int, int]:
    """Like `descend`, but give priors to a node that lacks them. Returns the leaf, and the twin that it follows."""
    index = descend(tree, top, top_depth, settings)
    twin = NONE
    if index != NONE and tree.nodes[index].lacks_priors and tree.nodes[index].edge_count:
        # A node grows no subtree of its own until it has as many visits as its twin.
        twin = _twin_of(tree, index, settings)
        if twin == NONE:
            give_priors(tree, index, settings, weights, network_scratch, scratch.move_logits)
            index = continue_descent(tree, index, top, settings)
    return index, twin


@inline
def value_of_leaf(
    tree: Tree,
    index: int,
    twin: int,
    settings: SearchSettings,
    weights: SparseWeights,
    network_scratch: NetworkScratch,
    scratch: SearchScratch,
) -> float:
    """The result of a descent that has ended at the node `index`, which is unlocked here."""
    node = tree.nodes[index]
    value = as_float64(node.network_value) if twin == NONE else borrowed_value(tree.nodes[twin])
    # A descent also ends at a node that is proven, that follows its twin, or that lies at the greatest depth.
    if node.proof == ONGOING and node.edge_count == 0:
        expand(tree, index, scratch.moves)
        if node.proof == ONGOING:
            value = _evaluate(tree, index, settings, weights, network_scratch)
    if node.proof != ONGOING and index != ROOT:
        value = as_float64(node.proof)
    unlock(tree, node)
    return value
