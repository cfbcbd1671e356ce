"""Bursts: several simulations in a row below one node, by which threads stay out of each other's way.

Every simulation changes the nodes near the root, and a core is slow to read a node that another core has just changed.
So a thread that has come into a small subtree stays there for a few simulations, and brings their results to the nodes
above it all at once.
"""

from typing import NamedTuple

from crazyengine.jit import inline
from crazyengine.search.backup import add_virtual_loss_upwards, back_up_above
from crazyengine.search.tree import ROOT, Outlook, Tree
from crazyengine.sparse.history import update_history
from crazyengine.tunables import SearchSettings

# A burst stays in the first subtree on its way that is smaller than this.
_VISITS_OF_A_LARGE_SUBTREE = 512
# PUCT might have left that subtree earlier, so a burst adds only a small share to its visits.
_VISITS_PER_EXTRA_SIMULATION = 8


class Burst(NamedTuple):
    top: int  # The node at which its simulations begin and end.
    top_depth: int
    length: int  # It has at most so many simulations.


@inline
def begin_burst(tree: Tree, leaf: int, max_simulations: int) -> Burst:
    """Plan a burst whose first simulation has come from the root to `leaf`, and is not backed up yet."""
    nodes = tree.nodes
    top = leaf
    top_depth = tree.depth[0]
    while top_depth > 1 and nodes[nodes[top].parent].visits < _VISITS_OF_A_LARGE_SUBTREE:
        top = nodes[top].parent
        top_depth -= 1

    # A leaf can have any number of visits, if it is a draw or a transposition.
    visits = min(nodes[top].visits, _VISITS_OF_A_LARGE_SUBTREE)
    length = min(1 + visits // _VISITS_PER_EXTRA_SIMULATION, max_simulations)
    if length == 1:
        return Burst(ROOT, 0, 1)
    # The other threads must see at once how many visits this line is about to get.
    add_virtual_loss_upwards(tree, top, ROOT, length - 1)
    return Burst(top, top_depth, length)


@inline
def note_extra_simulation(tree: Tree, burst: Burst) -> None:
    """Take one of the virtual losses that `begin_burst` added off the top, which now has a real visit in its place."""
    add_virtual_loss_upwards(tree, burst.top, burst.top, -1)


@inline
def mean_with(mean: Outlook, latest: Outlook, count: int) -> Outlook:
    """Return the mean of `count` outlooks, given the latest and the mean of the others."""
    return Outlook(
        mean.value + (latest.value - mean.value) / count,
        mean.expectation + (latest.expectation - mean.expectation) / count,
        mean.draw + (latest.draw - mean.draw) / count,
    )


@inline
def end_burst(tree: Tree, settings: SearchSettings, burst: Burst, simulations: int, mean: Outlook) -> None:
    """Carry a burst's results up to the root. Its `simulations`, perhaps fewer than planned, gave the top this mean."""
    if simulations < burst.length:
        add_virtual_loss_upwards(tree, burst.top, ROOT, simulations - burst.length)
    update_history(tree, settings, tree.nodes[burst.top].parent, ROOT, simulations, -mean.value)
    back_up_above(tree, burst.top, simulations, mean)
