"""Reading a tree: which moves are best, and why."""

from typing import NamedTuple

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.outcome import DRAW, LOSS, ONGOING, WIN
from crazyengine.search.gumbel import best_at_level, improved_logits
from crazyengine.search.settings import SearchSettings
from crazyengine.search.simulate import Trees
from crazyengine.search.solver import worth
from crazyengine.search.tree import NONE, ROOT, Edge

_PROVEN = 1e15  # above any number of visits


class Line(NamedTuple):
    """A root move, for the side that plays it."""

    moves: list[int]
    visits: int
    value: float
    draw: float
    mate: int | None  # in moves; negative if it is mated


@inline
def _merit(nodes: Array, edge: Edge) -> float:
    """Quick wins, then the most visited moves, then slow losses."""
    if edge.child == NONE:
        return edge.prior
    child = nodes[edge.child]
    merit: float = child.visits + edge.prior
    if child.proof == LOSS or child.proof == WIN:
        merit = -child.proof * (_PROVEN - child.plies)
    return merit


@kernel
def root_merits(trees: Trees, t: int, s: SearchSettings, out: Array) -> None:
    """A number for each root move, which is highest for the one to play."""
    nodes, edges, picks = trees.nodes[t], trees.edges[t], trees.picks[t]
    root, most, survivor = nodes[ROOT], 0, NONE
    for i in range(root.edge_count if trees.states[t].considered else 0):
        most = max(most, picks[i])
    if most:
        improved_logits(nodes, edges, s, out)
        survivor = best_at_level(root.edge_count, out, trees.noise[t], picks, most)
    for i in range(root.edge_count):
        # The survivor of halving goes ahead of the other open moves, but a proof still counts more.
        out[i] = _merit(nodes, edges[root.first_edge + i]) + (root.visits if i == survivor else 0)


@kernel
def _follow(nodes: Array, edges: Array, e: int, moves: Array) -> int:
    length = 0
    while True:
        moves[length], length, n = edges[e].move, length + 1, edges[e].child
        if n == NONE or nodes[n].edge_count == 0 or length == len(moves):
            return length
        e = nodes[n].first_edge
        for i in range(e, e + nodes[n].edge_count):
            e = i if _merit(nodes, edges[i]) > _merit(nodes, edges[e]) else e


def read_line(nodes: Array, edges: Array, place: int, scratch: Array) -> Line:
    """The line that starts with the root's move at `place`. An untried move gets the root's own value."""
    root = nodes[ROOT]
    e = int(root["first_edge"]) + place
    moves = scratch[: _follow(nodes, edges, e, scratch)].tolist()
    if edges[e]["child"] == NONE:
        return Line(moves, 0, float(root["value"]), float(root["draw_sum"] / root["visits"]), None)
    child = nodes[edges[e]["child"]]
    proof, plies, visits = int(child["proof"]), int(child["plies"]) + 1, int(child["visits"])
    draw = float(child["draw_sum"] / visits if proof == ONGOING else proof == DRAW)
    return Line(moves, visits, -worth(child), draw, -proof * ((plies + 1) // 2) if proof in (WIN, LOSS) else None)
