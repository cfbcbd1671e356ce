"""The records of a search tree.

Kernels cannot allocate, so a tree lives in two pools that are made in advance: one of nodes and one of edges. A node
stands for a position and holds the statistics. An edge stands for a legal move, and gets its child node on its first
visit. Node 0 is the root, a child always lies after its parent, and the edges of one node lie side by side.

Several threads may search one tree. A thread then changes a node or its edges only while it holds the node's lock, and
takes from the pools only while it holds the lock of the tree's state.
"""

import math
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from crazyengine.jit import Array, as_float64, constant, inline, macro
from crazyengine.jit.alignment import aligned_zeros
from crazyengine.jit.locks import Lockable, acquire, release
from crazyengine.jit.records import Float32, Int8, Int16, Int32, record_dtype
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import DRAW, ONGOING
from crazyengine.rules.position import POSITION

ROOT = constant(0)
NONE = constant(-1)  # It stands in place of the index of a node or an edge.

MAX_DEPTH = 256
MAX_VIRTUAL_LOSS = 2**15 - 1
REMEMBERED_PLIES = 1024  # So many of a game's positions are kept for finding repetitions.
EDGES_PER_NODE = 40  # The edge pool is this many times as long as the node pool.
_MAX_HISTORY_SLOTS = 1 << 14  # More would crowd the network out of the processor's cache.


class Outlook(NamedTuple):
    """What a network or the rules say of a position, for its side to move."""

    value: float  # What the search maximizes. It may be less than `expectation` for a win that is far away.
    expectation: float  # The chance to win less the chance to lose.
    draw: float  # The chance of a draw.


class Node(Protocol):
    key: int  # The position's hash, for repetitions and the cache.
    visits: int
    value_sum: float
    # The means of these two parts of the visits' outlooks. Only reports read them.
    expectation: Float32
    draw: Float32
    network_value: Float32

    # PUCT reads these two for every child, so they are kept ready for it. `q_for_parent` is the node's value with the
    # opposite sign. It is minus infinity while a visit would be of no use, so that PUCT passes the node over without a
    # branch. `u_factor` is 1 / (1 + visits + virtual_loss).
    q_for_parent: Float32
    u_factor: Float32

    parent: Int32
    first_edge: Int32
    virtual_loss: Int16  # Simulations that have passed here and are not backed up yet. They count as visits in U alone.
    edge_count: Int16  # It is 0 before expansion, at the end of the game, and after compaction has cut the subtree.
    sorted_edges: Int16  # So many edges are sorted by prior. The others have never been visited.
    plies_to_mate: Int16  # The length of a proven node's line, to the mate or to the drawn position.
    proof: Int8  # WIN, DRAW or LOSS once the result is proven, and ONGOING before.
    awaits_evaluation: Int8  # The node is in the batch that the network has yet to evaluate.
    lacks_priors: Int8  # A sparse network has given the node its value, but no priors. It may still lack its edges.
    lock: Int8


# A node fills one cache line.
NODE = record_dtype(Node)


class Edge(Protocol):
    prior: Float32
    child: Int32  # The index of a node, or NONE before the first visit.
    move: Int16
    effect: Int16  # NO_CHECK, CHECK or MATE, as in mates.py.


EDGE = record_dtype(Edge)


class Mean(Protocol):
    """An entry of the move history or of the value bias."""

    total: Float32
    samples: Float32


MEAN = record_dtype(Mean)


class Burst(Protocol):
    """The simulations that a node on the current descent runs in a row, before its parent selects again."""

    node: int
    length: int
    done: int
    # The sums of their outlooks, which the parent has yet to get.
    value: float
    expectation: float
    draw: float


BURST = record_dtype(Burst)


class TreeState(Protocol):
    """How full a tree's pools are, and where its current search stands."""

    node_count: int
    edge_count: int
    expanded_count: int
    lock: int

    budget: int  # The search ends after so many simulations.
    simulations: int  # So many have begun.
    seldepth: int  # The depth of the deepest of them.
    is_solved: int  # More simulations cannot change the move.

    root_ply: int  # The index of the root's key in `Tree.keys`.
    considered_moves: int  # Gumbel search samples so many root moves. For PUCT it is 0.
    selections: int  # The sum of `Tree.root_selections`.
    # Gumbel search finds its sigma once for each round over the surviving moves. That round, and the sigma's parts:
    sigma_round: int
    mixed_value: float
    lowest_q: float
    sigma_scale: float
    dirichlet_noise: int  # The root's priors get noise.
    multipv: int  # So many root moves are shown, and each of them needs a score of its own.
    searches_past_mate: int  # The other root moves are searched even after a short mate is proven.
    searchmove_count: int  # The root is limited to so many of `Tree.searchmoves`. With 0 it has all legal moves.

    root_is_prepared: int  # The root has got its noise, its edges are sorted, and `mating_edge_offset` is known.
    mating_edge_offset: int  # Which root edge, counted from 0, mates in one or two. NONE if none does.


TREE_STATE = record_dtype(TreeState)


State = TypeVar("State")


class TreeFields(NamedTuple, Generic[State]):
    """The arrays of one `Tree`. In `TreeArrays`, each has a first axis for the trees of a forest."""

    state: State
    nodes: Array
    edges: Array
    positions: Array  # Each node has its position, so that a descent plays no move twice.
    expanded_nodes: Array  # The nodes that have edges, in the order in which their edges lie in the pool.
    keys: Array  # The keys of the game's positions up to the root, followed by those of the current descent.
    # Like `keys`, these three belong to one thread's descent.
    bursts: Array  # One for each of its nodes.
    depth: Array  # One number: how far it has come.
    volatility: Array  # One number.
    searchmoves: Array
    # A draw for each root edge: Gumbel noise in their sorted order, or for PUCT a gamma draw before they are sorted.
    root_noise: Array
    root_log_priors: Array  # Gumbel search reads these in every simulation.
    root_selections: Array  # How often Gumbel search has selected each root move in this search.
    # The lengths of these three hash tables are powers of two. `tables` keeps them up.
    transposition_table: Array
    move_history: Array
    value_bias: Array
    is_shared: bool  # Other threads are searching the tree too.


Tree = TreeFields[TreeState]
TreeArrays = TreeFields[Array]


def allocate_trees(tree_count: int, nodes_per_tree: int, has_tables: bool = False) -> TreeArrays:
    """Return empty trees. Without `has_tables`, each hash table has a single slot, whose upkeep costs nothing."""
    slots = 1 << nodes_per_tree.bit_length() if has_tables else 1
    history_slots = min(slots, _MAX_HISTORY_SLOTS)
    return TreeFields(
        state=aligned_zeros((tree_count,), TREE_STATE),
        nodes=aligned_zeros((tree_count, nodes_per_tree), NODE),
        edges=np.zeros((tree_count, nodes_per_tree * EDGES_PER_NODE), EDGE),
        positions=np.zeros((tree_count, nodes_per_tree), POSITION),
        expanded_nodes=np.zeros((tree_count, nodes_per_tree), np.int32),
        keys=np.zeros((tree_count, REMEMBERED_PLIES + MAX_DEPTH), np.int64),
        bursts=aligned_zeros((tree_count, MAX_DEPTH + 1), BURST),
        depth=aligned_zeros((tree_count, 1), np.int64),
        volatility=aligned_zeros((tree_count, 1), np.float64),
        searchmoves=np.zeros((tree_count, MAX_MOVES), np.int16),
        root_noise=np.zeros((tree_count, MAX_MOVES), np.float64),
        root_log_priors=np.zeros((tree_count, MAX_MOVES), np.float64),
        root_selections=np.zeros((tree_count, MAX_MOVES), np.int64),
        transposition_table=np.zeros((tree_count, slots), np.int64),
        move_history=np.zeros((tree_count, history_slots), MEAN),
        value_bias=np.zeros((tree_count, history_slots), MEAN),
        is_shared=False,
    )


@macro
def tree_at(trees: TreeArrays, index: int) -> Tree:
    return TreeFields(
        state=trees.state[index],
        nodes=trees.nodes[index],
        edges=trees.edges[index],
        positions=trees.positions[index],
        expanded_nodes=trees.expanded_nodes[index],
        keys=trees.keys[index],
        bursts=trees.bursts[index],
        depth=trees.depth[index],
        volatility=trees.volatility[index],
        searchmoves=trees.searchmoves[index],
        root_noise=trees.root_noise[index],
        root_log_priors=trees.root_log_priors[index],
        root_selections=trees.root_selections[index],
        transposition_table=trees.transposition_table[index],
        move_history=trees.move_history[index],
        value_bias=trees.value_bias[index],
        is_shared=trees.is_shared,
    )


@inline
def lock(tree: Tree, record: Lockable) -> None:
    if tree.is_shared:
        acquire(record)


@inline
def unlock(tree: Tree, record: Lockable) -> None:
    if tree.is_shared:
        release(record)


@inline
def q_value(node: Node) -> float:
    """The value of a visited node for its side to move: the proven result, or else the mean of its visits."""
    if node.proof != ONGOING:
        return as_float64(node.proof)
    return node.value_sum / node.visits


@inline
def outlook_of_proof(proof: int) -> Outlook:
    return Outlook(as_float64(proof), as_float64(proof), as_float64(proof == DRAW))


@inline
def for_opponent(outlook: Outlook) -> Outlook:
    return Outlook(-outlook.value, -outlook.expectation, outlook.draw)


@inline
def uses_gumbel(state: TreeState) -> bool:
    return state.considered_moves > 0


@inline
def edge_pool_use(state: TreeState) -> int:
    """Return the edges in use, with one more for each entry of `expanded_nodes`."""
    return state.edge_count + state.expanded_count


@inline
def has_room(tree: Tree, simulations: int) -> bool:
    """Whether so many more simulations fit. Each adds at most one node and its edges."""
    has_nodes = tree.state.node_count + simulations <= len(tree.nodes)
    return has_nodes and edge_pool_use(tree.state) + simulations * (MAX_MOVES + 1) <= len(tree.edges)


@inline
def add_node(tree: Tree, parent: int) -> int:
    """Take an unvisited node from the pool, and return its index."""
    lock(tree, tree.state)
    index = tree.state.node_count
    tree.state.node_count += 1
    unlock(tree, tree.state)
    node = tree.nodes[index]
    node.visits = 0
    node.value_sum = 0.0
    node.expectation = 0.0
    node.draw = 0.0
    node.network_value = 0.0
    node.q_for_parent = -math.inf
    node.parent = parent
    node.virtual_loss = 0
    node.edge_count = 0
    node.sorted_edges = 0
    node.plies_to_mate = 0
    node.proof = ONGOING
    node.awaits_evaluation = False
    node.lacks_priors = False
    return index


@inline
def add_edges(tree: Tree, node_index: int, count: int) -> None:
    """Reserve `count` edges for a node. The caller fills them in."""
    state = tree.state
    node = tree.nodes[node_index]
    node.edge_count = count
    node.sorted_edges = 0
    lock(tree, state)
    node.first_edge = state.edge_count
    state.edge_count += count
    tree.expanded_nodes[state.expanded_count] = node_index
    state.expanded_count += 1
    unlock(tree, state)
