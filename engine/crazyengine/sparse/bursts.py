"""Bursts: several simulations in a row below one node, whose results then reach its parent all at once.

In a large tree, selecting a move at every node from the root down would cost more than the evaluation, and would hardly
ever choose differently from the last time. With bursts, most simulations begin a few plies above their leaf, where the
nodes and the network's rows are still in the cache. They also keep threads away from the nodes that all of them share.
"""

from crazyengine.jit import as_int64, inline
from crazyengine.rules.outcome import ONGOING
from crazyengine.search.backup import add_virtual_loss, add_visits
from crazyengine.search.tree import NONE, Burst, Outlook, Tree, for_opponent, lock, unlock
from crazyengine.sparse.history import update_history
from crazyengine.tunables import SearchSettings


@inline
def _add_to_burst(burst: Burst, simulations: int, mean: Outlook) -> None:
    burst.done += simulations
    burst.value += simulations * mean.value
    burst.expectation += simulations * mean.expectation
    burst.draw += simulations * mean.draw


@inline
def _mean_of(burst: Burst) -> Outlook:
    share = 1 / max(burst.done, 1)
    return Outlook(share * burst.value, share * burst.expectation, share * burst.draw)


@inline
def back_up_bursts(tree: Tree, settings: SearchSettings, simulations: int, mean: Outlook, may_go_on: bool) -> int:
    """Add results to the node at which the descent stands, and climb from there while the bursts are complete.

    Returns the node at which the next simulation begins, or NONE once the root has got all results.
    """
    child_is_proven = False
    for depth in range(tree.depth[0], -1, -1):
        burst = tree.bursts[depth]
        node = tree.nodes[burst.node]
        if simulations:
            update_history(tree, settings, burst.node, simulations, mean.value)
            _add_to_burst(burst, simulations, add_visits(tree, burst.node, simulations, mean, child_is_proven))
        child_is_proven = node.proof != ONGOING
        if burst.done < burst.length:
            # The root has rules of its own, which must see every choice.
            if may_go_on and depth and not child_is_proven:
                tree.depth[0] = depth
                return as_int64(burst.node)
            lock(tree, node)
            add_virtual_loss(node, burst.done - burst.length)
            unlock(tree, node)
        simulations = burst.done
        mean = for_opponent(_mean_of(burst))
    return NONE
