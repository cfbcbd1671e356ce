"""What a network should learn from a finished search: a policy target, and the search's value of the position.

The value is stored as the position's evaluation. Training mixes it with the game's result to make the value target.
"""

import math

from crazyengine.jit import Array, as_float64, inline
from crazyengine.rules.outcome import LOSS, ONGOING, WIN
from crazyengine.search.gumbel import improved_logits
from crazyengine.search.tree import NONE, ROOT, Node, Tree, q_value, uses_gumbel
from crazyengine.tunables import SearchSettings

# A logit that is lowered by either of these gets no probability, unless all other moves are lowered as far. So if every
# visited move is a proven mistake, the target goes to the unvisited ones.
_UNVISITED_PENALTY = 500.0
_MISTAKE_PENALTY = 1000.0

_WEIGHT_OF_NETWORK_VALUE = 1e-9  # The network's own value counts only if no visited move has any weight.


@inline
def _is_proven_mistake(root: Node, nodes: Array, child: int) -> bool:
    """Whether a move misses the quickest proven win, or is proven to lose where another move may not."""
    if root.proof == WIN:
        return bool(child == NONE or nodes[child].proof != LOSS or nodes[child].plies_to_mate >= root.plies_to_mate)
    return bool(child != NONE and nodes[child].proof == WIN and root.proof != LOSS)


@inline
def policy_target(tree: Tree, settings: SearchSettings, policy: Array) -> None:
    """Write a probability for each root move: its share of PUCT's visits, or Gumbel search's improved policy."""
    nodes = tree.nodes
    root = nodes[ROOT]
    uses_visits = not uses_gumbel(tree.state) and root.visits > 1

    # Both kinds of target are the softmax of some logits, which is taken in place.
    logits = policy
    improved_logits(nodes, tree.edges, settings, logits)
    highest_logit = -math.inf
    for i in range(root.edge_count):
        child = tree.edges[root.first_edge + i].child
        if uses_visits and child == NONE:
            logits[i] -= _UNVISITED_PENALTY
        elif uses_visits:
            logits[i] = math.log(nodes[child].visits)
        if _is_proven_mistake(root, nodes, child):
            logits[i] -= _MISTAKE_PENALTY
        highest_logit = max(highest_logit, logits[i])

    total = 0.0
    for i in range(root.edge_count):
        policy[i] = math.exp(logits[i] - highest_logit)
        total += policy[i]
    for i in range(root.edge_count):
        policy[i] /= total


@inline
def search_value(tree: Tree, policy: Array) -> float:
    """The root's proven result, or else the mean Q of the visited moves, weighted by the policy target."""
    root = tree.nodes[ROOT]
    if root.proof != ONGOING:
        return as_float64(root.proof)
    weighted_q: float = _WEIGHT_OF_NETWORK_VALUE * root.network_value
    total_weight = _WEIGHT_OF_NETWORK_VALUE
    for i in range(root.edge_count):
        child = tree.edges[root.first_edge + i].child
        if child != NONE:
            weighted_q -= policy[i] * q_value(tree.nodes[child])
            total_weight += policy[i]
    return weighted_q / total_weight
