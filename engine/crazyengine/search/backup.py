"""A simulation's bookkeeping: a virtual loss on its way down, and its result on its way back up.

A batch holds several simulations of one tree. The virtual loss lowers U along the path of each, so that the next one
takes another path. As in lc0, it leaves Q as it is.
"""

import math

import numpy as np

from crazyengine.jit import as_float64, inline
from crazyengine.rules.outcome import DRAW, ONGOING
from crazyengine.search.puct import flatten_priors, is_due_for_flattening
from crazyengine.search.settings import SearchSettings
from crazyengine.search.solver import update_proof
from crazyengine.search.tree import NONE, Node, Tree, lock, q_value, unlock


@inline
def add_virtual_loss(node: Node, amount: int) -> None:
    node.virtual_loss += amount
    node.u_factor = 1 / (1 + node.visits + node.virtual_loss)


@inline
def undo_virtual_loss(tree: Tree, index: int) -> None:
    """Take back a simulation that has come as far as the node `index`."""
    while index != NONE:
        node = tree.nodes[index]
        lock(tree, node)
        add_virtual_loss(node, -1)
        unlock(tree, node)
        index = node.parent


@inline
def _sharpened_value(tree: Tree, node: Node, sharpness: float) -> float:
    """A mean of the moves' Q in which a visit counts for more the better its move is, and for nothing if it loses.

    The plain mean keeps every visit that went to a move before it was refuted.
    """
    mean = np.float32(node.value_sum / node.visits)
    slope = np.float32(sharpness)
    total = np.float32(node.network_value)
    total_weight = np.float32(1)
    edges = tree.edges[node.first_edge : node.first_edge + node.sorted_edges]
    for i in range(len(edges)):
        if edges[i].child != NONE:
            child = tree.nodes[np.uint32(edges[i].child)]
            q = child.q_for_parent
            factor = np.float32(1) + slope * (q - mean)
            if factor > 0:
                weight = np.float32(child.visits) * factor * factor
                total += weight * q
                total_weight += weight
    return as_float64(total / total_weight)


@inline
def back_up(tree: Tree, index: int, value: float, draw_probability: float, settings: SearchSettings) -> None:
    """Add a result to the node `index` and to its ancestors. `value` is for the side to move at that node."""
    child_is_proven = False
    while index != NONE:
        node = tree.nodes[index]
        lock(tree, node)
        if child_is_proven:
            update_proof(node, tree.nodes, tree.edges)
        is_proven = node.proof != ONGOING
        if is_proven and node.parent != NONE:
            value = as_float64(node.proof)
            draw_probability = 1.0 if node.proof == DRAW else 0.0

        # The virtual loss becomes a real visit, so `u_factor` stays right.
        node.virtual_loss -= 1
        node.visits += 1
        node.value_sum += value
        node.draw_sum += draw_probability
        if settings.value_sharpness and node.sorted_edges and not is_proven:
            node.value_sum = node.visits * _sharpened_value(tree, node, settings.value_sharpness)
        if settings.prior_flattening and is_due_for_flattening(node):
            flatten_priors(node, tree.edges, settings.prior_flattening)

        # A proven win or loss needs no more visits. A proven draw does, since they pull its parent's Q towards zero.
        is_decided = is_proven and node.proof != DRAW
        node.q_for_parent = -math.inf if is_decided else -q_value(node)
        unlock(tree, node)

        index = node.parent
        value = -value
        child_is_proven = is_proven
