"""The *volatility* of a search: how much one move changes the network's value, on average over its latest leaves.

It is about twice as high in crazyhouse as in chess. Where values lie close together, a small lead in Q means much. So
PUCT scales U and the FPU's reduction by the volatility, and one set of constants serves calm and sharp variants.
"""

from crazyengine.jit import inline
from crazyengine.search.tree import Tree

_USUAL_VOLATILITY = 0.29  # About that of a crazyhouse middlegame. Here the constants hold as they are given.

_SHARE_OF_A_LEAF = 0.002


@inline
def reset_volatility(tree: Tree) -> None:
    tree.volatility[0] = _USUAL_VOLATILITY


@inline
def update_volatility(tree: Tree, index: int) -> None:
    """Take in a node that the network has just evaluated, and that is not the root."""
    node = tree.nodes[index]
    change = abs(node.network_value + tree.nodes[node.parent].network_value)
    tree.volatility[0] += _SHARE_OF_A_LEAF * (change - tree.volatility[0])


@inline
def exploration_scale(tree: Tree, weight: float) -> float:
    """Return the factor for `cpuct` and `fpu_reduction`. With a `weight` of 0 it is always 1."""
    scale: float = 1 + weight * (tree.volatility[0] * (1 / _USUAL_VOLATILITY) - 1)
    return scale
