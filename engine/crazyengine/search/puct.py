"""Choosing the move to explore, and carrying a result back to the root."""

import math

import numpy as np

from crazyengine.jit import Array, inline
from crazyengine.rules.outcome import DRAW, ONGOING
from crazyengine.search.settings import SearchSettings
from crazyengine.search.solver import update_proof, worth
from crazyengine.search.tree import NONE, Node

_FEW_VISITS = 256  # below this, the growth of exploration is not worth a logarithm


@inline
def _rank_next(node: Node, edges: Array) -> None:
    """Sort one more edge into place. Most nodes never need more than a few."""
    rest = edges[node.first_edge + node.ranked : node.first_edge + node.edge_count]
    best, highest = 0, rest[0].prior
    for i in range(len(rest)):
        if rest[i].prior > highest:
            best, highest = i, rest[i].prior
    a, b = rest[0], rest[best]
    a.prior, a.move, a.threat, b.prior, b.move, b.threat = b.prior, b.move, b.threat, a.prior, a.move, a.threat
    node.ranked += 1


@inline
def rank_all(node: Node, edges: Array) -> None:
    while node.ranked < node.edge_count:
        _rank_next(node, edges)


@inline
def add_noise(node: Node, edges: Array, draws: Array, share: float) -> None:
    """Mix Dirichlet noise, given as gamma draws, into the priors of a node that has ranked no edge yet."""
    total = 1e-300
    for i in range(node.edge_count):
        total += draws[i]
    for i in range(node.edge_count):
        edges[node.first_edge + i].prior += share * (draws[i] / total - edges[node.first_edge + i].prior)


@inline
def select(node: Node, nodes: Array, edges: Array, s: SearchSettings) -> int:
    """The edge with the best value plus exploration, or NONE if each is decided or waits for the evaluator."""
    visits = node.visits + node.pending
    growth = 0.0 if visits < _FEW_VISITS else math.log(1 + visits / s.cpuct_base)
    scale = np.float32(s.cpuct + growth) * math.sqrt(np.float32(visits))
    ranked = edges[node.first_edge : node.first_edge + node.ranked]
    best, highest, untried, tried_prior = NONE, np.float32(-math.inf), len(ranked), np.float32(0)
    for i in range(len(ranked)):
        if ranked[i].child == NONE:
            untried = min(untried, i)
        else:
            child = nodes[np.uint32(ranked[i].child)]
            tried_prior += ranked[i].prior
            score = scale * ranked[i].prior * child.share + child.appeal
            best, highest = i if score > highest else best, score if score > highest else highest
    if untried < node.edge_count:
        if untried == node.ranked:
            _rank_next(node, edges)
        urgency = (-node.appeal if node.proof == ONGOING else 0.0) - s.fpu_reduction * math.sqrt(tried_prior)
        if urgency + scale * edges[node.first_edge + untried].prior > highest:
            best = untried
    return NONE if best == NONE else node.first_edge + best


@inline
def add_pending(node: Node, change: int) -> None:
    node.pending += change
    node.share = 1 / (1 + node.visits + node.pending)


@inline
def back_up(nodes: Array, edges: Array, n: int, value: float, draw: float) -> None:
    """Add a result for the side to move at node `n` to it and its ancestors, and pass a proof on."""
    proven = False
    while n != NONE:
        node = nodes[n]
        if proven:
            update_proof(node, nodes, edges)
        proven = node.proof != ONGOING
        if proven and node.parent != NONE:
            value, draw = node.proof + 0.0, 1.0 * (node.proof == DRAW)
        node.visits, node.pending = node.visits + 1, node.pending - 1
        node.value_sum += value
        node.draw_sum += draw
        node.appeal = -math.inf if proven and node.proof != DRAW else -worth(node)
        n, value = node.parent, -value


@inline
def abandon(nodes: Array, n: int) -> None:
    """Take back a simulation that has come as far as node `n`."""
    while n != NONE:
        add_pending(nodes[n], -1)
        n = nodes[n].parent
