"""A simulation's bookkeeping: a virtual loss on its way down, and its result on its way back up.

A batch holds several simulations of one tree. The virtual loss lowers U along the path of each, so that the next one
takes another path. As in lc0, it leaves Q as it is.
"""

import math

from crazyengine.jit import inline
from crazyengine.rules.outcome import DRAW, ONGOING
from crazyengine.search.solver import update_proof
from crazyengine.search.tree import (
    NONE,
    ROOT,
    Node,
    Outlook,
    Tree,
    for_opponent,
    lock,
    outlook_of_proof,
    q_value,
    unlock,
)


@inline
def add_virtual_loss(node: Node, amount: int) -> None:
    node.virtual_loss += amount
    node.u_factor = 1 / (1 + node.visits + node.virtual_loss)


@inline
def add_virtual_loss_upwards(tree: Tree, index: int, top: int, amount: int) -> None:
    """Change the virtual loss of the node `index`, and of its ancestors as far as `top`."""
    end = tree.nodes[top].parent
    while index != end:
        node = tree.nodes[index]
        lock(tree, node)
        add_virtual_loss(node, amount)
        unlock(tree, node)
        index = node.parent


@inline
def _add_visits(tree: Tree, index: int, top: int, visits: int, outlook: Outlook, child_is_proven: bool) -> Outlook:
    end = tree.nodes[top].parent
    while index != end:
        node = tree.nodes[index]
        lock(tree, node)
        if child_is_proven:
            update_proof(node, tree.nodes, tree.edges)
        is_proven = node.proof != ONGOING
        if is_proven and node.parent != NONE:
            outlook = outlook_of_proof(node.proof)

        # Each virtual loss becomes a real visit, so `u_factor` stays right.
        node.virtual_loss -= visits
        node.visits += visits
        node.value_sum += visits * outlook.value
        share = visits / node.visits
        node.expectation += share * (outlook.expectation - node.expectation)
        node.draw += share * (outlook.draw - node.draw)

        # A proven win or loss needs no more visits. A proven draw does, since they pull its parent's Q towards zero.
        is_decided = is_proven and node.proof != DRAW
        node.q_for_parent = -math.inf if is_decided else -q_value(node)
        unlock(tree, node)

        index = node.parent
        outlook = for_opponent(outlook)
        child_is_proven = is_proven
    return for_opponent(outlook)


@inline
def back_up(tree: Tree, index: int, top: int, outlook: Outlook) -> Outlook:
    """Add an outlook to the node `index`, and to its ancestors as far as `top`. Returns what `top` has got."""
    return _add_visits(tree, index, top, 1, outlook, False)


@inline
def back_up_above(tree: Tree, top: int, visits: int, mean: Outlook) -> None:
    """Carry the results of several simulations, which were backed up as far as `top`, on to the root."""
    node = tree.nodes[top]
    _add_visits(tree, node.parent, ROOT, visits, for_opponent(mean), node.proof != ONGOING)
