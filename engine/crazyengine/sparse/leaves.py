"""Finding a simulation's leaf and its value with a sparse network, which the kernel evaluates itself.

A new node gets only its value. Most nodes are never visited again, so the priors wait for the second visit.
"""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, as_float64, inline, kernel, kernel_of
from crazyengine.jit.alignment import aligned_zeros
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import ONGOING
from crazyengine.rules.position import Position
from crazyengine.search.descent import continue_descent, descend, expand
from crazyengine.search.puct import set_priors
from crazyengine.search.scratch import MoveScratch, allocate_move_scratch
from crazyengine.search.tables import store_node
from crazyengine.search.tree import NONE, ROOT, Tree, unlock
from crazyengine.sparse.architecture import SparseWeights
from crazyengine.sparse.attack_maps import compute_attack_maps
from crazyengine.sparse.history import add_move_history, corrected_value
from crazyengine.sparse.layout import FeatureScratch
from crazyengine.sparse.move_features import find_move_features
from crazyengine.sparse.network import SparseNetwork
from crazyengine.sparse.position_features import find_position_features
from crazyengine.sparse.transpositions import probe, tt_value
from crazyengine.tunables import SearchSettings


class LeafScratch(NamedTuple):
    features: FeatureScratch
    activations: Array  # The scratch of the network's kernels.
    logits: Array
    moves: MoveScratch
    evaluations: Array  # One counter.
    is_stuck: Array  # One flag. Without other threads, only a NaN can leave a simulation without a move.


def allocate_leaf_scratch(network: SparseNetwork) -> LeafScratch:
    return LeafScratch(
        features=network.layout.scratch(),
        activations=aligned_zeros((network.weights.scratch_size,), np.float32),
        logits=np.zeros(MAX_MOVES, np.float32),
        moves=allocate_move_scratch(),
        evaluations=aligned_zeros((1,), np.int64),
        is_stuck=np.zeros(1, bool),
    )


@kernel
def _find_features(position: Position, scratch: FeatureScratch) -> None:
    compute_attack_maps(position, scratch.board[0], scratch.maps[0])
    find_position_features(scratch.board[0], scratch.maps[0])


@inline
def give_priors(tree: Tree, index: int, settings: SearchSettings, weights: SparseWeights, scratch: LeafScratch) -> None:
    """Give a node's edges their priors. Its features are found again, which costs less than keeping them."""
    node = tree.nodes[index]
    features = scratch.features
    maps = features.maps[0]
    _find_features(tree.positions[index], features)
    logits = scratch.logits[: node.edge_count]
    for i in range(node.edge_count):
        features.moves[i] = tree.edges[node.first_edge + i].move
    find_move_features(features.board[0], maps, features.moves, node.edge_count, features.move_features)
    kernel_of(weights, "logits")(
        weights, maps.features, maps.feature_count, scratch.activations, False, features.move_features, logits
    )
    if settings.history_weight:
        add_move_history(tree, index, settings.history_weight, logits)
    set_priors(node, tree.edges, logits, settings)
    node.lacks_priors = False


@inline
def _tt_node_of(tree: Tree, index: int, settings: SearchSettings) -> int:
    return probe(tree, index) if settings.transpositions and index != ROOT else NONE


@inline
def _evaluate(tree: Tree, index: int, settings: SearchSettings, weights: SparseWeights, scratch: LeafScratch) -> float:
    """The value of a node that has just been expanded."""
    node = tree.nodes[index]
    node.lacks_priors = True
    tt_node = _tt_node_of(tree, index, settings)
    if tt_node != NONE:
        node.network_value = tt_value(tree.nodes[tt_node])
        return as_float64(node.network_value)
    store_node(tree, index)
    _find_features(tree.positions[index], scratch.features)
    maps = scratch.features.maps[0]
    node.network_value = kernel_of(weights, "value")(weights, maps.features, maps.feature_count, scratch.activations)
    scratch.evaluations[0] += 1
    return corrected_value(tree, index, settings.bias_weight)


@inline
def find_leaf(
    tree: Tree, top: int, top_depth: int, settings: SearchSettings, weights: SparseWeights, scratch: LeafScratch
) -> tuple[int, int]:
    """Like `descend`, but give priors to a node that lacks them. Returns the leaf, and its TT node or NONE."""
    index = descend(tree, top, top_depth, settings)
    tt_node = NONE
    if index != NONE and tree.nodes[index].lacks_priors and tree.nodes[index].edge_count:
        # A node grows no subtree of its own until it has as many visits as its TT node.
        tt_node = _tt_node_of(tree, index, settings)
        if tt_node == NONE:
            give_priors(tree, index, settings, weights, scratch)
            index = continue_descent(tree, index, top, settings)
    return index, tt_node


@inline
def value_of_leaf(
    tree: Tree, index: int, tt_node: int, settings: SearchSettings, weights: SparseWeights, scratch: LeafScratch
) -> float:
    """The result of a descent that has ended at the node `index`, which is unlocked here."""
    node = tree.nodes[index]
    value = as_float64(node.network_value) if tt_node == NONE else tt_value(tree.nodes[tt_node])
    # A descent also ends at a node that is proven, that has a TT node, or that lies at the greatest depth.
    if node.proof == ONGOING and node.edge_count == 0:
        expand(tree, index, scratch.moves)
        if node.proof == ONGOING:
            value = _evaluate(tree, index, settings, weights, scratch)
    if node.proof != ONGOING and index != ROOT:
        value = as_float64(node.proof)
    unlock(tree, node)
    return value
