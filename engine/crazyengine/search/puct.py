"""PUCT, the rule by which a simulation selects a move.

It takes the move with the highest Q + U, where U = cpuct * prior * sqrt(parent's visits) / (1 + move's visits). A move
without a visit has no Q, and gets the first-play urgency (FPU) in its place.
"""

import math

import numpy as np

from crazyengine.jit import Array, inline, unsigned
from crazyengine.jit.exponential import quick_exp
from crazyengine.rules.outcome import ONGOING
from crazyengine.search.mates import NO_CHECK
from crazyengine.search.tree import NONE, Node
from crazyengine.tunables import SearchSettings

# With fewer visits than this, cpuct has hardly grown, and the logarithm is saved.
_VISITS_BEFORE_CPUCT_GROWS = 256


@inline
def set_priors(node: Node, edges: Array, logits: Array, settings: SearchSettings) -> bool:
    """Give a node's edges the softmax of their float32 `logits`, which are overwritten. False if one is not finite."""
    node_edges = edges[node.first_edge : node.first_edge + node.edge_count]
    highest_logit = np.float32(-math.inf)
    for i in range(len(node_edges)):
        highest_logit = logits[i] if logits[i] > highest_logit else highest_logit

    inverse_temperature = np.float32(1 / settings.policy_temperature)
    weights = logits  # Each weight takes the place of its logit.
    for i in range(len(node_edges)):
        weights[i] = quick_exp((logits[i] - highest_logit) * inverse_temperature)

    # The best move has the weight 1, so the floor for checks is a weight too.
    check_floor = np.float32(settings.check_prior_floor)
    total_weight = np.float32(0)
    for i in range(len(node_edges)):
        if (weights[i] < check_floor) & (node_edges[i].effect != NO_CHECK):
            weights[i] = check_floor
        total_weight += weights[i]

    scale = np.float32(1) / total_weight
    for i in range(len(node_edges)):
        node_edges[i].prior = weights[i] * scale
    return math.isfinite(total_weight)


@inline
def add_dirichlet_noise(node: Node, edges: Array, gamma_draws: Array, epsilon: float) -> None:
    """Mix noise into the priors of a node whose edges are not sorted yet.

    Gamma draws that are divided by their sum follow the Dirichlet distribution.
    """
    total = 1e-300  # With a small alpha, every draw may round to zero.
    for i in range(node.edge_count):
        total += gamma_draws[i]
    for i in range(node.edge_count):
        edge = edges[node.first_edge + i]
        edge.prior += epsilon * (gamma_draws[i] / total - edge.prior)


@inline
def _sort_next_edge(node: Node, edges: Array) -> None:
    """Do one step of a selection sort by prior. Most nodes only ever need their first few moves."""
    unsorted = edges[node.first_edge + node.sorted_edges : node.first_edge + node.edge_count]
    best = 0
    highest_prior = unsorted[0].prior
    for i in range(len(unsorted)):
        if unsorted[i].prior > highest_prior:
            best = i
            highest_prior = unsorted[i].prior

    # Unsorted edges have no children to swap.
    front = unsorted[0]
    found = unsorted[best]
    front.prior, found.prior = found.prior, front.prior
    front.move, found.move = found.move, front.move
    front.effect, found.effect = found.effect, front.effect
    node.sorted_edges += 1


@inline
def sort_all_edges(node: Node, edges: Array) -> None:
    while node.sorted_edges < node.edge_count:
        _sort_next_edge(node, edges)


@inline
def select_edge(node: Node, nodes: Array, edges: Array, settings: SearchSettings, scale: float) -> int:
    """The index of the edge with the highest Q + U, or NONE if every child is decided or awaits its evaluation.

    `scale` is a factor for U and for the FPU's reduction.
    """
    visits = node.visits + node.virtual_loss
    cpuct = settings.cpuct
    if visits >= _VISITS_BEFORE_CPUCT_GROWS:
        cpuct += math.log(1 + visits / settings.cpuct_base)
    u_scale = np.float32(scale * cpuct) * math.sqrt(np.float32(visits))

    sorted_edges = edges[node.first_edge : node.first_edge + node.sorted_edges]
    best = NONE
    best_score = np.float32(-math.inf)
    first_unvisited = len(sorted_edges)
    visited_prior = np.float32(0)
    for i in range(len(sorted_edges)):
        edge = sorted_edges[i]
        if edge.child == NONE:
            first_unvisited = min(first_unvisited, i)
        else:
            child = nodes[unsigned(edge.child)]
            visited_prior += edge.prior
            score = child.q_for_parent + u_scale * edge.prior * child.u_factor
            # These compile to conditional moves, which are faster here than a branch.
            best = i if score > best_score else best
            best_score = score if score > best_score else best_score

    # All unvisited moves have the same FPU, so only the one with the highest prior can win.
    if first_unvisited < node.edge_count:
        if first_unvisited == node.sorted_edges:
            _sort_next_edge(node, edges)
        # The sign turns the value back to this node's side. A proven node gets here only as the root.
        parent_q = -node.q_for_parent if node.proof == ONGOING else 0.0
        fpu = parent_q - scale * settings.fpu_reduction * math.sqrt(visited_prior)
        if fpu + u_scale * edges[node.first_edge + first_unvisited].prior > best_score:
            best = first_unvisited
    return NONE if best == NONE else node.first_edge + best
