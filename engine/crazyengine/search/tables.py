"""The upkeep of a tree's hash tables when its root moves on or its nodes are compacted.

Simulations that learn within a tree fill and read these tables. For the others, each has a single slot.
"""

from crazyengine.jit import Array, constant, inline
from crazyengine.search.tree import NONE, Mean, Tree

_INDEX_BITS = constant(0xFFFF_FFFF)
_DECAY = 0.35  # The share of a mean's samples that is kept for the next search.
_MIN_SAMPLES_KEPT = 0.1


@inline
def transposition_slot(tree: Tree, index: int) -> int:
    slot: int = tree.nodes[index].key & (len(tree.transposition_table) - 1)
    return slot


@inline
def store_node(tree: Tree, index: int) -> None:
    """Enter a node with the upper half of its key, by which a probe rejects it without having to load it."""
    tree.transposition_table[transposition_slot(tree, index)] = (tree.nodes[index].key & ~_INDEX_BITS) | index


@inline
def stored_node(tree: Tree, index: int) -> int:
    """Return the node that may have the same key as this one, or NONE. It may be out of date, even beyond the pool."""
    entry: int = tree.transposition_table[transposition_slot(tree, index)]
    has_other_key = (entry ^ tree.nodes[index].key) & ~_INDEX_BITS
    return NONE if has_other_key else entry & _INDEX_BITS


@inline
def store_all_nodes(tree: Tree) -> None:
    """Enter every node into the transposition table. A position's oldest node wins, as it has had the most visits."""
    for index in range(tree.state.node_count - 1, -1, -1):
        store_node(tree, index)


@inline
def scale_mean(mean: Mean, factor: float) -> None:
    mean.total *= factor
    mean.samples *= factor


@inline
def _decay(table: Array) -> None:
    for slot in range(len(table)):
        # Numbers that shrank for ever would become subnormal, and slow.
        is_kept = table[slot].samples > _MIN_SAMPLES_KEPT
        scale_mean(table[slot], _DECAY if is_kept else 0.0)


@inline
def decay_history(tree: Tree) -> None:
    """Lower the weight of all samples so far, since what held two half-moves ago may hold no longer."""
    _decay(tree.move_history)
    _decay(tree.value_bias)


@inline
def clear_history(tree: Tree) -> None:
    for slot in range(len(tree.move_history)):
        for mean in (tree.move_history[slot], tree.value_bias[slot]):
            mean.total = 0.0
            mean.samples = 0.0
