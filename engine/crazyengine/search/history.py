"""What one part of a tree teaches the others. A small network makes the same mistakes in position after position.

The *move history* holds how much better than its parent's Q each move has turned out, wherever it was played. It is
added to the move's logit, so a refutation that was found once is tried early elsewhere.

The *value bias* holds how far the simulations below a node have come out from the network's value of it, by the last
two moves. It is added to the value of a new node. The idea is KataGo's subtree value bias.

Both are hash tables of running means. Threads update them without a lock, since a lost update does no harm.
"""

from crazyengine.jit import Array, as_float64, inline
from crazyengine.rules.bitboards import mix_bits
from crazyengine.rules.position import Position
from crazyengine.search.tree import ROOT, Mean, Tree
from crazyengine.tunables import SearchSettings

_SAMPLES_OF_ZERO = 15  # Each mean starts with so many, so that a few lucky samples count for little.
_MOST_SAMPLES = 1 << 16  # Here a mean's sums are halved, long before float32 would stop counting.
_SHARE_KEPT_FOR_THE_NEXT_SEARCH = 0.35
_FEWEST_SAMPLES_KEPT = 0.1


@inline
def _slot_of(table: Array, side: int, move: int, move_before: int) -> int:
    key = side << 32 | move << 16 | move_before
    return mix_bits(key) & (len(table) - 1)


@inline
def _bias_slot(tree: Tree, position: Position) -> int:
    return _slot_of(tree.value_bias, position.side, position.last_moves[0], position.last_moves[1])


@inline
def _read(mean: Mean) -> float:
    return mean.total / (mean.samples + _SAMPLES_OF_ZERO)


@inline
def _scale(mean: Mean, factor: float) -> None:
    mean.total *= factor
    mean.samples *= factor


@inline
def _clear(mean: Mean) -> None:
    mean.total = 0.0
    mean.samples = 0.0


@inline
def _add_samples(mean: Mean, count: int, sample: float) -> None:
    mean.total += count * sample
    mean.samples += count
    if mean.samples > _MOST_SAMPLES:
        _scale(mean, 0.5)


@inline
def add_move_history(tree: Tree, index: int, weight: float, logits: Array) -> None:
    """Change the logits of a node's edges."""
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
def learn_from_simulations(
    tree: Tree, settings: SearchSettings, index: int, top: int, count: int, value: float
) -> None:
    """Call this before `count` results with the mean `value` are backed up from the node `index` as far as `top`."""
    if not settings.history_weight and not settings.bias_weight:
        return
    end = tree.nodes[top].parent
    while index != ROOT and index != end:
        node = tree.nodes[index]
        position = tree.positions[index]
        parent = tree.nodes[node.parent]
        slot = _slot_of(tree.move_history, position.side ^ 1, position.last_moves[0], 0)
        _add_samples(tree.move_history[slot], count, -value - parent.value_sum / max(parent.visits, 1))
        # A node's first visit is its own evaluation, which says nothing about the bias.
        if node.visits:
            _add_samples(tree.value_bias[_bias_slot(tree, position)], count, value - node.network_value)
        index = node.parent
        value = -value


@inline
def _fade(table: Array) -> None:
    for slot in range(len(table)):
        # Numbers that shrank for ever would become subnormal, and slow.
        is_kept = table[slot].samples > _FEWEST_SAMPLES_KEPT
        _scale(table[slot], _SHARE_KEPT_FOR_THE_NEXT_SEARCH if is_kept else 0.0)


@inline
def fade_history(tree: Tree) -> None:
    """What held two half-moves ago may hold no longer, so it counts for less."""
    _fade(tree.move_history)
    _fade(tree.value_bias)


@inline
def clear_history(tree: Tree) -> None:
    for slot in range(len(tree.move_history)):
        _clear(tree.move_history[slot])
        _clear(tree.value_bias[slot])
