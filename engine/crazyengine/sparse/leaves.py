"""Finding a simulation's leaf and its value with a sparse network, which the kernel evaluates itself.

A new node gets only its value. Most nodes are never visited again, so the priors wait for the second visit. In a
quiet position, so do the edges.
"""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, as_float64, inline, kernel, kernel_of, prefetch
from crazyengine.jit.alignment import aligned_zeros
from crazyengine.rules.bitboards import mix_bits
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import ONGOING
from crazyengine.rules.position import Position
from crazyengine.rules.table import has_standard_rules
from crazyengine.search.descent import descend, expand, expand_quiet_node
from crazyengine.search.mates import CHECK
from crazyengine.search.puct import set_priors
from crazyengine.search.scratch import MoveScratch, allocate_move_scratch
from crazyengine.search.tables import store_node, transposition_slot
from crazyengine.search.tree import NONE, ROOT, Outlook, Tree, lock, outlook_of_proof, unlock
from crazyengine.search.volatility import update_volatility
from crazyengine.sparse.architecture import SparseWeights
from crazyengine.sparse.attack_maps import compute_attack_maps
from crazyengine.sparse.history import add_move_history, corrected_value
from crazyengine.sparse.layout import FeatureScratch
from crazyengine.sparse.move_features import find_move_features, seems_to_check
from crazyengine.sparse.network import SparseNetwork
from crazyengine.sparse.position_features import find_position_features
from crazyengine.sparse.quiet_positions import is_quiet
from crazyengine.sparse.transpositions import probe, tt_outlook
from crazyengine.tunables import SearchSettings

_KEPT_ACTIVATIONS = 128


class LeafScratch(NamedTuple):
    features: FeatureScratch
    # The hidden layers of the latest positions, and their keys. A node's second visit often follows soon on its first.
    activations: Array
    activation_keys: Array
    logits: Array
    moves: MoveScratch
    evaluations: Array  # One counter.
    is_stuck: Array  # One flag. Without other threads, only a NaN can leave a simulation without a move.


def allocate_leaf_scratch(network: SparseNetwork) -> LeafScratch:
    return LeafScratch(
        features=network.layout.scratch(),
        activations=aligned_zeros((_KEPT_ACTIVATIONS, network.weights.activation_size), np.float32),
        activation_keys=np.zeros(_KEPT_ACTIVATIONS, np.int64),
        logits=np.zeros(MAX_MOVES, np.float32),
        moves=allocate_move_scratch(),
        evaluations=aligned_zeros((1,), np.int64),
        is_stuck=np.zeros(1, bool),
    )


@kernel
def _activate(position: Position, position_key: int, weights: SparseWeights, scratch: LeafScratch) -> int:
    """Return the row of `scratch.activations` that holds a position's hidden layer. Its attack maps must be ready."""
    # The features also show these three, which the position's own key leaves out.
    key = position_key ^ mix_bits(position.promoted) ^ position.halfmove_clock << 8 ^ position.repetitions
    slot: int = key & (_KEPT_ACTIVATIONS - 1)
    if scratch.activation_keys[slot] != key:
        scratch.activation_keys[slot] = key
        maps = scratch.features.maps[0]
        find_position_features(scratch.features.board[0], maps)
        kernel_of(weights, "activate")(weights, maps.features, maps.feature_count, scratch.activations[slot])
    return slot


@inline
def give_priors(tree: Tree, index: int, settings: SearchSettings, weights: SparseWeights, scratch: LeafScratch) -> None:
    """Give a node's edges their priors."""
    node = tree.nodes[index]
    node.lacks_priors = False
    if node.edge_count == 1:
        tree.edges[node.first_edge].prior = 1.0  # A forced move needs no policy.
        return
    features = scratch.features
    maps = features.maps[0]
    compute_attack_maps(tree.positions[index], features.board[0], maps)
    activations = scratch.activations[_activate(tree.positions[index], node.key, weights, scratch)]
    logits = scratch.logits[: node.edge_count]
    edges = tree.edges[node.first_edge : node.first_edge + node.edge_count]
    for i in range(len(edges)):
        features.moves[i] = edges[i].move
    find_move_features(features.board[0], maps, features.moves, node.edge_count, features.move_features.rows)
    if settings.check_prior_floor and has_standard_rules(tree.positions[index]):
        # The moves of a quiet node were not tried.
        for i in range(len(edges)):
            edges[i].effect = max(edges[i].effect, CHECK * seems_to_check(features.move_features.rows, i))
    kernel_of(weights, "logits")(weights, activations, features.move_features, logits)
    if settings.history_weight:
        add_move_history(tree, index, settings.history_weight, logits)
    set_priors(node, tree.edges, logits, settings)


@inline
def _tt_node_of(tree: Tree, index: int, settings: SearchSettings) -> int:
    return probe(tree, index) if settings.transpositions and index != ROOT else NONE


@inline
def _evaluate_new_node(
    tree: Tree, index: int, settings: SearchSettings, weights: SparseWeights, scratch: LeafScratch
) -> Outlook:
    node = tree.nodes[index]
    position = tree.positions[index]
    board = scratch.features.board[0]
    maps = scratch.features.maps[0]
    prefetch(tree.transposition_table, transposition_slot(tree, index))
    compute_attack_maps(position, board, maps)
    if index == ROOT or not is_quiet(position, board, maps):
        expand(tree, index, scratch.moves)
        if node.proof != ONGOING:
            return outlook_of_proof(node.proof)

    node.lacks_priors = True
    tt_node = _tt_node_of(tree, index, settings)
    if tt_node != NONE:
        outlook = tt_outlook(tree.nodes[tt_node])
        node.network_value = outlook.value
        return outlook
    store_node(tree, index)
    activations = scratch.activations[_activate(position, node.key, weights, scratch)]
    outlook = kernel_of(weights, "evaluate")(weights, activations)
    node.network_value = outlook.value
    scratch.evaluations[0] += 1
    if index != ROOT:
        update_volatility(tree, index)
    return Outlook(corrected_value(tree, index, settings.bias_weight), outlook.expectation, outlook.draw)


@inline
def find_leaf(
    tree: Tree, top: int, settings: SearchSettings, weights: SparseWeights, scratch: LeafScratch
) -> tuple[int, int]:
    """Like `descend`, but give priors to a node that lacks them. Returns the leaf, and its TT node or NONE."""
    lock(tree, tree.nodes[top])
    index = descend(tree, top, settings)
    if index == NONE or not tree.nodes[index].lacks_priors:
        return index, NONE
    # A node grows no subtree of its own until it has as many visits as its TT node.
    tt_node = _tt_node_of(tree, index, settings)
    if tt_node != NONE:
        return index, tt_node

    node = tree.nodes[index]
    if node.edge_count == 0:
        expand_quiet_node(tree, index, scratch.moves)
    give_priors(tree, index, settings, weights, scratch)
    return descend(tree, index, settings), NONE


@inline
def evaluate_leaf(
    tree: Tree, index: int, tt_node: int, settings: SearchSettings, weights: SparseWeights, scratch: LeafScratch
) -> Outlook:
    """The result of a descent that has ended at the node `index`, which is unlocked here."""
    node = tree.nodes[index]
    if node.proof != ONGOING:
        outlook = outlook_of_proof(node.proof)
    elif tt_node != NONE:
        outlook = tt_outlook(tree.nodes[tt_node])
    elif node.edge_count == 0:
        outlook = _evaluate_new_node(tree, index, settings, weights, scratch)
    else:
        # The node lies at the greatest depth.
        outlook = Outlook(as_float64(node.network_value), as_float64(node.expectation), as_float64(node.draw))
    unlock(tree, node)
    return outlook
