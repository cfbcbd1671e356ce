"""A simulation's bookkeeping: a virtual loss on its way down, and its result on its way back up.

A batch holds several simulations of one tree. The virtual loss lowers U along the path of each, so that the next one
takes another path. As in lc0, it leaves Q as it is.
"""

import math

from crazyengine.jit import as_float64, inline
from crazyengine.rules.outcome import DRAW, ONGOING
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
def back_up(tree: Tree, index: int, value: float, draw_probability: float) -> None:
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

        # A proven win or loss needs no more visits. A proven draw does, since they pull its parent's Q towards zero.
        is_decided = is_proven and node.proof != DRAW
        node.q_for_parent = -math.inf if is_decided else -q_value(node)
        unlock(tree, node)

        index = node.parent
        value = -value
        child_is_proven = is_proven
