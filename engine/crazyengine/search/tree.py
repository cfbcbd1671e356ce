"""A search tree in two pools, of nodes and of edges. Node 0 is the root, and a child comes after its parent."""

from typing import Protocol

import numpy as np

from crazyengine.jit import Array, constant, inline, kernel
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import ONGOING, WIN

ROOT, NONE = constant(0), constant(-1)
PLAIN, CHECK, MATE = map(constant, range(3))
NOT_LOOKED_FOR = constant(-2)
_PROOF_WEIGHT = 256
MAX_DEPTH = 256
REMEMBERED_PLIES = 1024


class Node(Protocol):
    key: int
    visits: int
    value_sum: float  # like `value` and `proof`, for the side to move at this node
    draw_sum: float
    value: float  # the evaluator's own
    appeal: float  # to the parent: its value, or minus infinity if there is no point in going there now
    share: float  # of the exploration bonus: 1 / (1 + visits + pending)
    parent: int
    first_edge: int
    pending: int  # simulations on their way through it
    edge_count: int  # 0 if the game is over, or the node is not expanded
    ranked: int  # so many edges are in order of prior; the others are not tried yet
    plies: int  # to mate, if that is proven
    proof: int
    waiting: int  # for the evaluator


class Edge(Protocol):
    prior: float
    child: int
    move: int
    threat: int  # PLAIN, CHECK or MATE


class Tree(Protocol):
    nodes: int  # how many are in use
    edges: int
    ply: int  # the root's place among the game's keys
    budget: int
    simulations: int  # begun in this search
    deepest: int
    considered: int  # root moves for Gumbel search; 0 for PUCT
    noisy: int  # the root's priors get Dirichlet noise
    multipv: int  # so many root moves are shown, and each needs a score of its own
    thorough: int  # go on with the other moves after a short win is proven
    exhausted: int  # nothing is left to learn
    mating: int  # the place of a root move that mates in one or two, NONE, or NOT_LOOKED_FOR
    allowed: int  # the number of moves that the root is limited to, or 0


NODE = np.dtype(
    list(zip(Node.__annotations__, "i8 i8 f8 f8 f4 f4 f4 i4 i4 i4 i2 i2 i2 i1 i1".split(), strict=True)),  # noqa: SIM905
    align=True,
)
EDGE = np.dtype([("prior", "f4"), ("child", "i4"), ("move", "i2"), ("threat", "i2")], align=True)
TREE = np.dtype([(name, "i8") for name in Tree.__annotations__])


@inline
def has_room(tree: Tree, nodes: Array, edges: Array) -> bool:
    return tree.nodes < len(nodes) and tree.edges + MAX_MOVES < len(edges)


@inline
def new_node(tree: Tree, nodes: Array, parent: int) -> int:
    node = nodes[tree.nodes]
    node.visits = node.pending = node.edge_count = node.ranked = node.plies = node.waiting = 0
    node.value_sum = node.draw_sum = node.value = 0.0
    node.parent, node.proof = parent, ONGOING
    tree.nodes += 1
    return tree.nodes - 1


@inline
def new_edges(tree: Tree, nodes: Array, edges: Array, n: int, count: int) -> None:
    """A node's edges follow a header, which names the node and lets `compact` walk the pool."""
    edges[tree.edges].child, edges[tree.edges].move = n, count
    nodes[n].first_edge, nodes[n].edge_count, nodes[n].ranked = tree.edges + 1, count, 0
    tree.edges += count + 1


@kernel
def compact(tree: Tree, nodes: Array, edges: Array, positions: Array, root: int, fewest_visits: int) -> None:
    """Keep only the subtree of `root`. A node with fewer visits keeps its statistics and loses its edges.

    No simulation may be pending, since `pending` holds each node's new place meanwhile.
    """
    kept = 0
    for n in range(tree.nodes):
        node = nodes[n]
        if n == root or (n > root and nodes[node.parent].pending != NONE and nodes[node.parent].edge_count):
            node.pending, kept = kept, kept + 1
            if n != root:
                parent_proof, node.parent = nodes[node.parent].proof, nodes[node.parent].pending
                # The lines of a proof are needed to play it out, so they go last.
                proves = abs(node.proof) == WIN and parent_proof == -node.proof
                if node.visits * (_PROOF_WEIGHT if proves else 1) < fewest_visits:
                    node.edge_count = node.ranked = 0
        else:
            node.pending = NONE
    header = end = 0
    while header < tree.edges:
        owner, count = nodes[edges[header].child], edges[header].move
        if owner.pending != NONE and owner.edge_count:
            for i in range(count + 1):
                edges[end + i] = edges[header + i]
                if edges[end + i].child != NONE:
                    edges[end + i].child = nodes[edges[end + i].child].pending
            owner.first_edge, end = end + 1, end + count + 1
        header += count + 1
    for n in range(tree.nodes):
        place = nodes[n].pending
        if place != NONE:
            nodes[place] = nodes[n]
            positions[place] = positions[n]
            nodes[place].pending = 0
    nodes[ROOT].parent, tree.nodes, tree.edges = NONE, kept, end


@kernel
def make_room(tree: Tree, nodes: Array, edges: Array, positions: Array) -> None:
    """Forget the least visited lines until half of both pools is free."""
    fewest_visits = 2
    while 2 * tree.nodes > len(nodes) or 2 * tree.edges > len(edges):
        compact(tree, nodes, edges, positions, ROOT, fewest_visits)
        fewest_visits *= 2
