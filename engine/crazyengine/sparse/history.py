"""The history heuristics, by which one part of a tree teaches the others.

A small network makes the same mistakes in position after position.

The *move history* holds how much better than its parent's Q each move has turned out, wherever it was played. It is
added to the move's logit, so a refutation that was found once is tried early elsewhere.

The *value bias* holds how far the simulations below a node have come out from the network's value of it, by the last
two moves. It is added to the value of a new node. The idea is KataGo's subtree value bias.

Both are hash tables of running means. Threads update them without a lock, since a lost update does no harm.
"""

from crazyengine.jit import Array, as_float64, inline
from crazyengine.rules.bitboards import mix_bits
from crazyengine.rules.position import Position
from crazyengine.search.tables import scale_mean
from crazyengine.search.tree import ROOT, Mean, Tree
from crazyengine.tunables import SearchSettings

_PRIOR_COUNT = 15  # Each mean starts with so many samples of 0, so that a few lucky samples count for little.
_MAX_SAMPLES = 1 << 16  # Here a mean's sums are halved, long before float32 would stop counting.


@inline
def _slot_of(table: Array, side: int, move: int, move_before: int) -> int:
    key = side << 32 | move << 16 | move_before
    return mix_bits(key) & (len(table) - 1)


@inline
def _bias_slot(tree: Tree, position: Position) -> int:
    return _slot_of(tree.value_bias, position.side, position.last_moves[0], position.last_moves[1])


@inline
def _read(mean: Mean) -> float:
    return mean.total / (mean.samples + _PRIOR_COUNT)


@inline
def _add_samples(mean: Mean, count: int, sample: float) -> None:
    mean.total += count * sample
    mean.samples += count
    if mean.samples > _MAX_SAMPLES:
        scale_mean(mean, 0.5)


@inline
def add_move_history(tree: Tree, index: int, weight: float, logits: Array) -> None:
    """Add `weight` times its history to the logit of each of a node's edges."""
    node = tree.nodes[index]
    side = tree.positions[index].side
    for i in range(node.edge_count):
        slot = _slot_of(tree.move_history, side, tree.edges[node.first_edge + i].move, 0)
        logits[i] += weight * _read(tree.move_history[slot])


@inline
def corrected_value(tree: Tree, index: int, weight: float) -> float:
    """The network's value of a node, with `weight` times its bias."""
    bias = _read(tree.value_bias[_bias_slot(tree, tree.positions[index])])
    return min(max(as_float64(tree.nodes[index].network_value) + weight * bias, -1.0), 1.0)


@inline
def update_history(tree: Tree, settings: SearchSettings, index: int, count: int, value: float) -> None:
    """Add `count` results with the mean `value` to both tables. The node `index` must not have got them yet."""
    if index == ROOT or not (settings.history_weight or settings.bias_weight):
        return
    node = tree.nodes[index]
    position = tree.positions[index]
    parent = tree.nodes[node.parent]
    slot = _slot_of(tree.move_history, position.side ^ 1, position.last_moves[0], 0)
    _add_samples(tree.move_history[slot], count, -value - parent.value_sum / max(parent.visits, 1))
    # A node's first visit is its own evaluation, which says nothing about the bias.
    if node.visits:
        _add_samples(tree.value_bias[_bias_slot(tree, position)], count, value - node.network_value)
