"""Moving a tree's root along a game, and beginning a search there."""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.outcome import ONGOING
from crazyengine.rules.play import play, update_repetitions
from crazyengine.search.compaction import keep_subtree
from crazyengine.search.tables import clear_history, decay_history
from crazyengine.search.tree import NONE, REMEMBERED_PLIES, ROOT, Tree, TreeArrays, add_node, tree_at
from crazyengine.search.volatility import reset_volatility


@inline
def _child_after(tree: Tree, index: int, move: int) -> int:
    """The node that a move leads to from the node `index`. NONE if either of the two does not exist."""
    if index == NONE:
        return NONE
    node = tree.nodes[index]
    for edge_index in range(node.first_edge, node.first_edge + node.edge_count):
        if tree.edges[edge_index].move == move:
            child: int = tree.edges[edge_index].child
            return child
    return NONE


@inline
def _play_at_root(tree: Tree, move: int) -> None:
    state = tree.state
    if state.root_ply == REMEMBERED_PLIES - 1:
        # The game has outgrown its list of keys, so the older half is forgotten.
        forgotten = REMEMBERED_PLIES // 2
        state.root_ply -= forgotten
        for ply in range(state.root_ply + 1):
            tree.keys[ply] = tree.keys[ply + forgotten]
    state.root_ply += 1
    play(tree.positions[ROOT], move)
    update_repetitions(tree.positions[ROOT], tree.keys, state.root_ply)


@inline
def _can_be_root(tree: Tree, index: int) -> bool:
    """Whether a node has an edge for every legal move, as a root must."""
    if index == NONE:
        return False
    node = tree.nodes[index]
    # A proof of one ply is nearly always a mate in one, and such a node has kept only the mating move.
    is_proven_in_one_ply = node.proof != ONGOING and node.plies_to_mate == 1
    return bool(node.edge_count > 0 and not is_proven_in_one_ply)


@inline
def _reset(tree: Tree) -> None:
    """Leave nothing but an unexpanded root."""
    tree.state.node_count = 0
    tree.state.edge_count = 0
    tree.state.expanded_count = 0
    tree.state.searchmove_count = 0
    add_node(tree, NONE)
    tree.nodes[ROOT].key = tree.keys[tree.state.root_ply]
    clear_history(tree)


@kernel
def advance_root(trees: TreeArrays, tree_index: int, moves: Array, reuse_tree: bool, new_indices: Array) -> None:
    """Play legal moves at the root. With `reuse_tree`, the subtree of the new position is kept if there is one.

    `new_indices` is scratch space with one entry for each node.
    """
    tree = tree_at(trees, tree_index)
    update_repetitions(tree.positions[ROOT], tree.keys, tree.state.root_ply)

    # A tree that was limited to some root moves is of no use to the next search.
    new_root = ROOT if reuse_tree and not tree.state.searchmove_count else NONE
    for move in moves:
        new_root = _child_after(tree, new_root, move)
        _play_at_root(tree, move)

    if not _can_be_root(tree, new_root):
        _reset(tree)
    elif new_root != ROOT:
        keep_subtree(tree, new_root, min_visits=0, new_indices=new_indices)


@kernel
def begin_search(trees: TreeArrays, tree_index: int, simulations: int, considered_moves: int, reuse_tree: bool) -> None:
    """Begin a Gumbel search of `considered_moves`, or with 0 a PUCT search. The other options start switched off."""
    tree = tree_at(trees, tree_index)
    state = tree.state

    # A single simulation is meant to give the plain policy, so it never builds on earlier visits.
    builds_on_tree = reuse_tree and simulations > 1 and not state.searchmove_count
    if builds_on_tree and _can_be_root(tree, ROOT):
        decay_history(tree)
    else:
        _reset(tree)

    reset_volatility(tree)
    state.budget = simulations
    state.simulations = 0
    state.seldepth = 0
    state.is_solved = False
    state.considered_moves = considered_moves
    state.dirichlet_noise = False
    state.multipv = 1
    state.searches_past_mate = False
    state.root_is_prepared = False
    state.mating_edge_offset = NONE
    if considered_moves:
        state.selections = 0
        state.sigma_round = NONE
        for i in range(len(tree.root_selections)):
            tree.root_selections[i] = 0
