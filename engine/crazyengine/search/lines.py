"""Reading the result of a search: the order of the root moves, and the principal variation of each."""

import math
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, KernelLoader, inline, kernel
from crazyengine.rules.outcome import DRAW, LOSS, ONGOING, WIN
from crazyengine.search.gumbel import halving_winner
from crazyengine.search.tree import MAX_DEPTH, NONE, ROOT, Edge, Tree, TreeArrays, q_value, tree_at, uses_gumbel
from crazyengine.tunables import SearchSettings

_MATE_PREFERENCE = 1e15  # It lies above any number of visits.
_MIN_LCB_VISIT_SHARE = 0.15  # A move with fewer visits is never played for its Q.


class Line(NamedTuple):
    """A root move and what the search found out about it, for the side that plays it."""

    moves: list[int]  # The principal variation, which begins with that move.
    visits: int
    value: float  # The move's Q.
    expectation: float  # The chance to win less the chance to lose.
    draw: float  # The chance of a draw.
    mate: int | None  # The moves to a proven mate. It is negative if the side is mated.


class RootMoves(NamedTuple):
    """Each array has one entry for each move of the root."""

    moves: Array
    visits: Array
    priors: Array
    is_mate: Array  # The move is proven to win or to lose.


@inline
def _is_mate(nodes: Array, edge: Edge) -> bool:
    """Whether a move is proven to win or to lose."""
    return bool(edge.child != NONE and abs(nodes[edge.child].proof) == WIN)


@inline
def _preference(nodes: Array, edge: Edge) -> float:
    """A number that orders moves for play: quick wins first, then by visits and prior, and quick losses last."""
    if edge.child == NONE:
        return edge.prior
    child = nodes[edge.child]
    preference: float = child.visits + edge.prior
    if child.proof == LOSS:
        preference = _MATE_PREFERENCE - child.plies_to_mate
    elif child.proof == WIN:
        preference = child.plies_to_mate - _MATE_PREFERENCE
    return preference


@inline
def _visits_unless_mate(nodes: Array, edge: Edge) -> int:
    if edge.child == NONE or _is_mate(nodes, edge):
        return 0
    visits: int = nodes[edge.child].visits
    return visits


@inline
def _best_by_lower_bound(tree: Tree, margin: float) -> int:
    """The root move, counted from 0, whose Q is best after a margin for its uncertainty. NONE if none has a Q.

    Visits lag behind Q, so a move that the search has only just come to like is not yet the most visited.
    """
    root = tree.nodes[ROOT]
    edges = tree.edges[root.first_edge : root.first_edge + root.edge_count]
    max_visits = 0
    for i in range(len(edges)):
        max_visits = max(max_visits, _visits_unless_mate(tree.nodes, edges[i]))

    best = NONE
    best_bound = -math.inf
    for i in range(len(edges)):
        visits = _visits_unless_mate(tree.nodes, edges[i])
        if visits > _MIN_LCB_VISIT_SHARE * max_visits:
            bound = -q_value(tree.nodes[edges[i].child]) - margin / math.sqrt(visits)
            if bound > best_bound:
                best = i
                best_bound = bound
    return best


@kernel
def root_preferences(trees: TreeArrays, tree_index: int, settings: SearchSettings, preferences: Array) -> None:
    """Write a number for each root move, which is highest for the move to play."""
    tree = tree_at(trees, tree_index)
    root = tree.nodes[ROOT]
    winner = halving_winner(tree, settings)
    if settings.lcb_margin and not uses_gumbel(tree.state):
        winner = _best_by_lower_bound(tree, settings.lcb_margin)
    for i in range(root.edge_count):
        preferences[i] = _preference(tree.nodes, tree.edges[root.first_edge + i])

    # The winner goes ahead of every unproven move, but proven mates keep their order by length.
    if winner != NONE and not _is_mate(tree.nodes, tree.edges[root.first_edge + winner]):
        preferences[winner] += root.visits


@kernel
def _principal_variation(nodes: Array, edges: Array, edge_index: int, moves: Array) -> int:
    """Write the move of an edge and the preferred moves after it. Returns how many there are."""
    length = 0
    while True:
        moves[length] = edges[edge_index].move
        length += 1
        child = edges[edge_index].child
        if child == NONE or nodes[child].edge_count == 0 or nodes[child].lacks_priors or length == len(moves):
            return length
        first_edge = nodes[child].first_edge
        edge_index = first_edge
        for rival in range(first_edge, first_edge + nodes[child].edge_count):
            if _preference(nodes, edges[rival]) > _preference(nodes, edges[edge_index]):
                edge_index = rival


class LineReader:
    """The part of a forest that reads the root moves of its trees."""

    def __init__(self, trees: TreeArrays, settings: SearchSettings, load_kernel: KernelLoader) -> None:
        self._trees = trees
        self._settings = settings
        self._moves = np.empty(MAX_DEPTH, np.int16)
        self._root_preferences = load_kernel(root_preferences, trees, 0, settings, preferences=np.empty(0))
        self._principal_variation = load_kernel(_principal_variation, trees.nodes[0], trees.edges[0], 0, self._moves)
        self._q_value = load_kernel(q_value, trees.nodes[0, ROOT])

    def lines(self, tree_index: int, count: int = 1) -> list[Line]:
        """The lines of the best root moves, starting with the one to play. There are none if the game is over."""
        nodes = self._trees.nodes[tree_index]
        preferences = np.empty(nodes[ROOT]["edge_count"])
        self._root_preferences(self._trees, tree_index, self._settings, preferences)
        order = np.argsort(-preferences, kind="stable")[:count].tolist()
        return [self.line_of(tree_index, root_move) for root_move in order]

    def root_moves(self, tree_index: int) -> RootMoves:
        nodes = self._trees.nodes[tree_index]
        first_edge = nodes[ROOT]["first_edge"]
        edges = self._trees.edges[tree_index, first_edge : first_edge + nodes[ROOT]["edge_count"]]
        has_child = edges["child"] != NONE
        children = nodes[np.where(has_child, edges["child"], ROOT)]
        return RootMoves(
            moves=edges["move"].copy(),
            visits=np.where(has_child, children["visits"], 0),
            priors=edges["prior"].astype(np.float64),
            is_mate=has_child & (np.abs(children["proof"]) == WIN),
        )

    def line_of(self, tree_index: int, root_move: int) -> Line:
        """Return the line of one of the `root_moves`, by its index. Without a visit, it has the root's evaluation."""
        nodes = self._trees.nodes[tree_index]
        edges = self._trees.edges[tree_index]
        edge_index = int(nodes[ROOT]["first_edge"]) + root_move
        length = self._principal_variation(nodes, edges, edge_index, self._moves)
        moves = self._moves[:length].tolist()

        if edges[edge_index]["child"] == NONE:
            root = nodes[ROOT]
            return Line(moves, 0, float(root["network_value"]), float(root["expectation"]), float(root["draw"]), None)

        child = nodes[edges[edge_index]["child"]]
        is_proven = child["proof"] != ONGOING
        moves_to_mate = int(child["plies_to_mate"]) // 2 + 1
        mate = {LOSS: moves_to_mate, WIN: -moves_to_mate}.get(child["proof"])
        return Line(
            moves=moves,
            visits=int(child["visits"]),
            value=-float(self._q_value(child)),
            expectation=-float(child["proof"] if is_proven else child["expectation"]),
            draw=float(child["proof"] == DRAW if is_proven else child["draw"]),
            mate=mate,
        )
