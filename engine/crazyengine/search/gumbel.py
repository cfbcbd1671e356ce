"""Gumbel search at the root, after Danihelka et al., "Policy improvement by planning with Gumbel" (2022)."""

import math

from crazyengine.jit import Array, inline, kernel
from crazyengine.search.settings import SearchSettings
from crazyengine.search.solver import worth
from crazyengine.search.tree import NONE, ROOT


@kernel
def halving_level(considered: int, budget: int, simulation: int) -> int:
    """How often the move for a simulation has been picked before, when sequential halving spends `budget`."""
    if considered <= 1:
        return simulation
    phases, level = math.ceil(math.log2(considered)), 0
    while True:
        rounds = max(budget // (phases * considered), 1)
        if simulation < rounds * considered:
            return level + simulation // considered
        simulation, level, considered = simulation - rounds * considered, level + rounds, max(considered // 2, 2)


@inline
def _visits(nodes: Array, child: int) -> int:
    visits: int = 0 if child == NONE else nodes[child].visits
    return visits


@kernel
def improved_logits(nodes: Array, edges: Array, s: SearchSettings, out: Array) -> None:
    """For each root move, its log prior plus its completed value, which is scaled to 0..1 and then by the visits."""
    root = nodes[ROOT]
    total, most, tried_prior, tried_value = 0, 0, 1e-30, 0.0
    for i in range(root.edge_count):
        edge = edges[root.first_edge + i]
        visits = _visits(nodes, edge.child)
        if visits:
            total, most = total + visits, max(most, visits)
            tried_prior += edge.prior
            tried_value -= edge.prior * worth(nodes[edge.child])
    mixed = (root.value + total * tried_value / tried_prior) / (1 + total)
    low, high = math.inf, -math.inf
    for i in range(root.edge_count):
        child = edges[root.first_edge + i].child
        out[i] = -worth(nodes[child]) if _visits(nodes, child) else mixed
        low, high = min(low, out[i]), max(high, out[i])
    scale = (s.gumbel_visit_offset + most) * s.gumbel_value_scale / max(high - low, 1e-6)
    for i in range(root.edge_count):
        out[i] = math.log(edges[root.first_edge + i].prior + 1e-30) + scale * (out[i] - low)


@inline
def best_at_level(count: int, logits: Array, noise: Array, picks: Array, level: int) -> int:
    """The place of the best root move among those picked `level` times."""
    best, highest = 0, -math.inf
    for i in range(count):
        if picks[i] == level and logits[i] + noise[i] > highest:
            best, highest = i, logits[i] + noise[i]
    return best
