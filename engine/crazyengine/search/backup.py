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
def add_visits(tree: Tree, index: int, visits: int, mean: Outlook, child_is_proven: bool) -> Outlook:
    """Give a node the mean result of some simulations. Returns what it has taken, which is its proof if it has one."""
    node = tree.nodes[index]
    lock(tree, node)
    if child_is_proven:
        update_proof(node, tree.nodes, tree.edges)
    is_proven = node.proof != ONGOING
    if is_proven and node.parent != NONE:
        mean = outlook_of_proof(node.proof)

    # Each virtual loss becomes a real visit, so `u_factor` stays right.
    node.virtual_loss -= visits
    node.visits += visits
    node.value_sum += visits * mean.value
    share = visits / node.visits
    node.expectation += share * (mean.expectation - node.expectation)
    node.draw += share * (mean.draw - node.draw)

    # A proven win or loss needs no more visits. A proven draw does, since they pull its parent's Q towards zero.
    is_decided = is_proven and node.proof != DRAW
    node.q_for_parent = -math.inf if is_decided else -q_value(node)
    unlock(tree, node)
    return mean


@inline
def back_up(tree: Tree, index: int, outlook: Outlook) -> None:
    """Add a single simulation's outlook to the node `index`, and to all its ancestors."""
    child_is_proven = False
    while index != NONE:
        outlook = for_opponent(add_visits(tree, index, 1, outlook, child_is_proven))
        child_is_proven = tree.nodes[index].proof != ONGOING
        index = tree.nodes[index].parent


@inline
def cancel_descent(tree: Tree) -> None:
    """Take back the virtual losses of a single simulation that was blocked."""
    for depth in range(tree.depth[0] + 1):
        add_virtual_loss(tree.nodes[tree.bursts[depth].node], -1)
