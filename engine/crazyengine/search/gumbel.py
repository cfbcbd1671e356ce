"""Gumbel search at the root, after Danihelka et al., "Policy improvement by planning with Gumbel" (2022).

It improves a policy with very few simulations. Gumbel noise on the log priors samples some root moves without
replacement. Sequential halving then visits these in turn, and drops the worse half after each phase.

No list of the surviving moves is kept. As in mctx, each simulation goes to the best of the moves that have been
selected a certain number of times, and the schedule of those numbers does the halving.
"""

import math
from typing import NamedTuple

from crazyengine.jit import Array, inline, kernel
from crazyengine.search.tree import NONE, ROOT, Edge, Tree, q_value, uses_gumbel
from crazyengine.tunables import SearchSettings

_TINY_PRIOR = 1e-30  # It keeps divisions and logarithms finite.


@kernel
def considered_visit_count(considered_moves: int, budget: int, simulation: int) -> int:
    """The schedule of sequential halving: the selection count that a move needs to be eligible in a simulation."""
    if considered_moves <= 1:
        return simulation
    phases = math.ceil(math.log2(considered_moves))
    earlier_visits = 0
    while True:
        visits_in_phase = max(budget // (phases * considered_moves), 1)
        if simulation < visits_in_phase * considered_moves:
            return earlier_visits + simulation // considered_moves
        simulation -= visits_in_phase * considered_moves
        earlier_visits += visits_in_phase
        considered_moves = max(considered_moves // 2, 2)


@inline
def _visits_of(nodes: Array, child: int) -> int:
    visits: int = 0 if child == NONE else nodes[child].visits
    return visits


class _Sigma(NamedTuple):
    """The paper's sigma, which turns a root move's Q into a gain of its logit."""

    mixed_value: float  # The Q of an unvisited move.
    lowest_q: float
    scale: float


@kernel
def _find_sigma(nodes: Array, edges: Array, settings: SearchSettings) -> _Sigma:
    root = nodes[ROOT]
    root_edges = edges[root.first_edge : root.first_edge + root.edge_count]

    # An unvisited move's Q is completed by the paper's v_mix, a blend of the network's value and the visited moves' Q.
    total_visits = 0
    max_visits = 0
    visited_prior = _TINY_PRIOR
    weighted_q = 0.0
    visited_moves = 0
    lowest_q = math.inf
    highest_q = -math.inf
    for i in range(len(root_edges)):
        edge = root_edges[i]
        visits = _visits_of(nodes, edge.child)
        if visits:
            q = -q_value(nodes[edge.child])
            lowest_q = min(lowest_q, q)
            highest_q = max(highest_q, q)
            visited_moves += 1
            total_visits += visits
            max_visits = max(max_visits, visits)
            visited_prior += edge.prior
            weighted_q += edge.prior * q
    mixed_value = (root.network_value + total_visits * weighted_q / visited_prior) / (1 + total_visits)
    if visited_moves < len(root_edges):
        lowest_q = min(lowest_q, mixed_value)
        highest_q = max(highest_q, mixed_value)

    # Sigma maps Q to the range from 0 to 1, and lets it count for more as the visits grow.
    q_range = max(highest_q - lowest_q, settings.gumbel_min_q_range)
    scale = (settings.gumbel_visit_offset + max_visits) * settings.gumbel_value_scale / q_range
    return _Sigma(mixed_value, lowest_q, scale)


@inline
def _log_prior(edge: Edge) -> float:
    return math.log(edge.prior + _TINY_PRIOR)


@inline
def _logit_gain(nodes: Array, edge: Edge, sigma: _Sigma) -> float:
    completed_q = -q_value(nodes[edge.child]) if _visits_of(nodes, edge.child) else sigma.mixed_value
    return sigma.scale * (completed_q - sigma.lowest_q)


@inline
def note_log_priors(tree: Tree) -> None:
    """Get ready for a Gumbel search, once the root's edges are sorted."""
    root = tree.nodes[ROOT]
    for i in range(root.edge_count):
        tree.root_log_priors[i] = _log_prior(tree.edges[root.first_edge + i])


@kernel
def improved_logits(nodes: Array, edges: Array, settings: SearchSettings, logits: Array) -> None:
    """Write log prior + sigma(completed Q) for each root move. Their softmax is the paper's improved policy."""
    root = nodes[ROOT]
    sigma = _find_sigma(nodes, edges, settings)
    for i in range(root.edge_count):
        edge = edges[root.first_edge + i]
        logits[i] = _log_prior(edge) + _logit_gain(nodes, edge, sigma)


@inline
def _best_move_selected(tree: Tree, times: int, sigma: _Sigma) -> int:
    """Among the root moves that have been selected so many `times`, the one with the best noisy improved logit."""
    root = tree.nodes[ROOT]
    best = 0
    best_score = -math.inf
    for i in range(root.edge_count):
        if tree.root_selections[i] == times:
            gain = _logit_gain(tree.nodes, tree.edges[root.first_edge + i], sigma)
            score = tree.root_log_priors[i] + gain + tree.root_noise[i]
            if score > best_score:
                best = i
                best_score = score
    return best


@inline
def select_root_edge(tree: Tree, settings: SearchSettings) -> int:
    """The edge that sequential halving visits next, or NONE if its child awaits an evaluation."""
    state = tree.state
    root = tree.nodes[ROOT]
    selections = state.selections
    # Simulations that evaluated the root or proved a mate were not selected here, so they are not part of the budget.
    budget = state.budget - state.simulations + selections
    times = considered_visit_count(min(state.considered_moves, root.edge_count), budget, selections)
    if times != state.sigma_round:
        state.sigma_round = times
        state.mixed_value, state.lowest_q, state.sigma_scale = _find_sigma(tree.nodes, tree.edges, settings)
    best = _best_move_selected(tree, times, _Sigma(state.mixed_value, state.lowest_q, state.sigma_scale))
    edge_index: int = root.first_edge + best
    child = tree.edges[edge_index].child
    if child != NONE and tree.nodes[child].awaits_evaluation:
        return NONE
    tree.root_selections[best] += 1
    state.selections += 1
    return edge_index


@inline
def halving_winner(tree: Tree, settings: SearchSettings) -> int:
    """Which root move, counted from 0, has survived the halving. NONE if there was none."""
    if not uses_gumbel(tree.state):
        return NONE
    max_selections = 0
    for i in range(tree.nodes[ROOT].edge_count):
        max_selections = max(max_selections, tree.root_selections[i])
    if max_selections == 0:
        return NONE
    return _best_move_selected(tree, max_selections, _find_sigma(tree.nodes, tree.edges, settings))
