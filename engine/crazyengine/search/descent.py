"""The first half of a simulation: walking down from the root to a leaf, and expanding that leaf."""

from crazyengine.jit import inline
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.outcome import ONGOING, WIN, outcome
from crazyengine.rules.play import play, update_repetitions
from crazyengine.search.backup import add_virtual_loss
from crazyengine.search.gumbel import note_log_priors, select_root_edge
from crazyengine.search.mates import MATE, NO_CHECK, find_checks_and_mates, find_short_mate
from crazyengine.search.puct import add_dirichlet_noise, select_edge, sort_all_edges
from crazyengine.search.scratch import MoveScratch, SearchScratch
from crazyengine.search.tree import (
    MAX_DEPTH,
    NONE,
    ROOT,
    Tree,
    TreeState,
    add_edges,
    add_node,
    lock,
    unlock,
    uses_gumbel,
)
from crazyengine.search.volatility import exploration_scale
from crazyengine.tunables import SearchSettings

_MULTIPV_SHARE = 0.25  # The lines of MultiPV get at least this share of the visits, in equal parts.
# PUCT might have turned to another move sooner, so a burst adds only a small share to a node's visits.
_VISITS_PER_EXTRA_SIMULATION = 8


@inline
def is_searching(state: TreeState) -> bool:
    return state.simulations < state.budget and not state.is_solved


@inline
def prepare_root(tree: Tree, settings: SearchSettings, scratch: SearchScratch, wants_mate_in_two: bool) -> None:
    """Add noise to the root's priors, sort its edges and look for a short mate. Each search needs this once."""
    root = tree.nodes[ROOT]
    if tree.state.dirichlet_noise:
        add_dirichlet_noise(root, tree.edges, tree.root_noise, settings.dirichlet_epsilon)
    sort_all_edges(root, tree.edges)
    if uses_gumbel(tree.state):
        note_log_priors(tree)
    in_two = wants_mate_in_two and scratch.finds_mate_in_two
    tree.state.mating_edge_offset = find_short_mate(tree.positions[ROOT], root, tree.edges, scratch, in_two)
    tree.state.root_is_prepared = True


@inline
def _mate_needs_visits(tree: Tree) -> bool:
    """Whether the root has a short mate that the solver has yet to prove.

    The search for mates ignores repetitions and the fifty-move rule, so a proof may never come. The move is therefore
    given up after two visits for each reply.
    """
    if tree.state.mating_edge_offset == NONE:
        return False
    child_index = tree.edges[tree.nodes[ROOT].first_edge + tree.state.mating_edge_offset].child
    if child_index == NONE:
        return True
    child = tree.nodes[child_index]
    return bool(child.proof == ONGOING and (child.lacks_priors or child.visits <= 2 * child.edge_count))


@inline
def _neglected_multipv_edge(tree: Tree) -> int:
    """One of the root's likeliest edges that has too few visits for a score of its own, or NONE."""
    root = tree.nodes[ROOT]
    min_visits = _MULTIPV_SHARE * root.visits / tree.state.multipv
    for edge_index in range(root.first_edge, root.first_edge + min(tree.state.multipv, root.edge_count)):
        if tree.edges[edge_index].child == NONE:
            return edge_index
        child = tree.nodes[tree.edges[edge_index].child]
        can_be_visited = child.proof == ONGOING and not child.awaits_evaluation
        if can_be_visited and child.visits + child.virtual_loss < min_visits:
            return edge_index
    return NONE


@inline
def _choose_edge(tree: Tree, node_index: int, settings: SearchSettings) -> int:
    """The edge by which a simulation leaves a node, or NONE if it has to wait. Only the root has rules besides PUCT."""
    node = tree.nodes[node_index]
    if node_index == ROOT:
        if _mate_needs_visits(tree):
            mating_edge: int = node.first_edge + tree.state.mating_edge_offset
            child = tree.edges[mating_edge].child
            is_blocked = child != NONE and tree.nodes[child].awaits_evaluation
            return NONE if is_blocked else mating_edge
        if uses_gumbel(tree.state):
            return select_root_edge(tree, settings)
        if tree.state.multipv > 1:
            neglected_edge = _neglected_multipv_edge(tree)
            if neglected_edge != NONE:
                return neglected_edge
    return select_edge(node, tree.nodes, tree.edges, settings, exploration_scale(tree, settings.volatility_weight))


@inline
def _add_child(tree: Tree, parent: int, edge_index: int, ply: int) -> int:
    """Play an edge's move for the first time, and return the index of its new node."""
    child = add_node(tree, parent)
    tree.edges[edge_index].child = child
    tree.positions[child] = tree.positions[parent]
    play(tree.positions[child], tree.edges[edge_index].move)
    update_repetitions(tree.positions[child], tree.keys, ply)
    tree.nodes[child].key = tree.keys[ply]
    return child


@inline
def _begin_burst(tree: Tree, index: int, depth: int, max_length: int) -> None:
    """Plan a locked node's burst. Other descents must see at once how many visits the node is about to get."""
    node = tree.nodes[index]
    burst = tree.bursts[depth]
    burst.node = index
    burst.length = min(1 + node.visits // _VISITS_PER_EXTRA_SIMULATION, max_length)
    burst.done = 0
    burst.value = 0.0
    burst.expectation = 0.0
    burst.draw = 0.0
    add_virtual_loss(node, burst.length)


@inline
def begin_descent(tree: Tree, max_simulations: int) -> None:
    """Put the descent at the root, from where it will run at most so many simulations."""
    tree.depth[0] = 0
    lock(tree, tree.nodes[ROOT])
    _begin_burst(tree, ROOT, 0, max_simulations)
    unlock(tree, tree.nodes[ROOT])


@inline
def descend(tree: Tree, index: int, settings: SearchSettings) -> int:
    """Walk down to a node that is new, proven, without priors or at the greatest depth, and return its index.

    The walk begins at the node `index`, where the descent stands, and which the caller has locked. Every node on the
    way begins a burst. The last is still locked, so that no other thread expands it too. If the way is blocked by nodes
    that await their evaluation, the result is NONE, and nothing is locked.
    """
    nodes = tree.nodes
    depth = tree.depth[0]
    while nodes[index].edge_count and not nodes[index].lacks_priors and depth < MAX_DEPTH:
        # A proven root is searched on, since it may have a shorter mate.
        if index != ROOT and nodes[index].proof != ONGOING:
            break
        parent = nodes[index]
        edge_index = _choose_edge(tree, index, settings)
        if edge_index == NONE:
            unlock(tree, parent)
            index = NONE
            break
        simulations_left = tree.bursts[depth].length - tree.bursts[depth].done
        depth += 1
        ply = tree.state.root_ply + depth
        if tree.edges[edge_index].child == NONE:
            index = _add_child(tree, index, edge_index, ply)
            # A new node is locked first, so that the thread that made it is the one that evaluates it.
            lock(tree, nodes[index])
            unlock(tree, parent)
        else:
            index = tree.edges[edge_index].child
            unlock(tree, parent)
            lock(tree, nodes[index])
            tree.keys[ply] = nodes[index].key
        _begin_burst(tree, index, depth, simulations_left)
    tree.depth[0] = depth
    if depth > tree.state.seldepth:
        tree.state.seldepth = depth
    return index


@inline
def _give_edges(tree: Tree, index: int, move_count: int, scratch: MoveScratch) -> None:
    add_edges(tree, index, move_count)
    first_edge = tree.nodes[index].first_edge
    new_edges = tree.edges[first_edge : first_edge + move_count]
    for i in range(len(new_edges)):
        new_edges[i].prior = 0.0
        new_edges[i].child = NONE
        new_edges[i].move = scratch.moves[i]
        new_edges[i].effect = scratch.effects[i]


@inline
def expand(tree: Tree, index: int, scratch: MoveScratch) -> None:
    """Give a leaf its edges, which have no priors yet. If the game is over there or a move mates, prove it instead."""
    node = tree.nodes[index]
    position = tree.positions[index]
    move_count = legal_moves(position, scratch.moves)

    # The engine must move at the root even if a draw could be claimed there.
    if index != ROOT or move_count == 0:
        node.proof = outcome(position, move_count)
    if node.proof != ONGOING:
        return

    if index == ROOT and tree.state.searchmove_count:
        move_count = tree.state.searchmove_count
        for i in range(move_count):
            scratch.moves[i] = tree.searchmoves[i]

    mate = find_checks_and_mates(position, move_count, scratch)
    if mate != NONE and index != ROOT:
        node.proof = WIN
        node.plies_to_mate = 1
        # The node keeps only the mating move, so that the principal variation can show it.
        scratch.moves[0] = scratch.moves[mate]
        scratch.effects[0] = MATE
        move_count = 1

    _give_edges(tree, index, move_count, scratch)


@inline
def expand_quiet_node(tree: Tree, index: int, scratch: MoveScratch) -> None:
    """Like `expand`, for a node whose game is known to go on. No move is tried, so none counts as a check."""
    move_count = legal_moves(tree.positions[index], scratch.moves)
    for i in range(move_count):
        scratch.effects[i] = NO_CHECK
    _give_edges(tree, index, move_count, scratch)
