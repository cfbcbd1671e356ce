"""What a network should learn from a finished search."""

import math

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.outcome import LOSS, ONGOING, WIN
from crazyengine.search.gumbel import improved_logits
from crazyengine.search.settings import SearchSettings
from crazyengine.search.simulate import Trees
from crazyengine.search.solver import worth
from crazyengine.search.tree import NONE, ROOT, Node

_RULED_OUT = 1000.0  # taken from a logit


@inline
def _is_mistake(root: Node, nodes: Array, child: int) -> bool:
    """Whether a move is proven to lose where another may not, or misses the quickest proven win."""
    if root.proof == WIN:
        return child == NONE or nodes[child].proof != LOSS or nodes[child].plies >= root.plies
    return bool(child != NONE and nodes[child].proof == WIN and root.proof != LOSS)


@kernel
def policy_target(trees: Trees, t: int, s: SearchSettings, out: Array) -> None:
    """For each root move its share of PUCT's visits, or else Gumbel's improved policy. Mistakes get nothing."""
    nodes, edges = trees.nodes[t], trees.edges[t]
    root, top, total = nodes[ROOT], -math.inf, 0.0
    improved_logits(nodes, edges, s, out)
    for i in range(root.edge_count):
        child = edges[root.first_edge + i].child
        if not trees.states[t].considered and root.visits > 1:
            out[i] = -_RULED_OUT / 2 + out[i] if child == NONE else math.log(nodes[child].visits)
        out[i] -= _RULED_OUT * _is_mistake(root, nodes, child)
        top = max(top, out[i])
    for i in range(root.edge_count):
        out[i] = math.exp(out[i] - top)
        total += out[i]
    for i in range(root.edge_count):
        out[i] /= total


@kernel
def value_target(nodes: Array, edges: Array, policy: Array) -> float:
    """The root's proof, or else the mean value of the tried moves, weighted by `policy`."""
    root = nodes[ROOT]
    value, weight = 1e-9 * root.value, 1e-9  # the network's own value counts only if nothing else does
    for i in range(root.edge_count):
        child = edges[root.first_edge + i].child
        if child != NONE:
            value, weight = value - policy[i] * worth(nodes[child]), weight + policy[i]
    mean: float = value / weight if root.proof == ONGOING else root.proof + 0.0
    return mean
