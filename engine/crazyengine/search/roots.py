"""Moving a tree's root along a game, and starting a search there."""

from crazyengine.jit import Array, constant, inline, kernel
from crazyengine.rules.play import play, update_repetitions
from crazyengine.search.simulate import Trees
from crazyengine.search.tree import NONE, NOT_LOOKED_FOR, REMEMBERED_PLIES, ROOT, Tree, compact, new_node

_ALL_NODES = constant(0)  # the fewest visits that keep a node expanded


@inline
def _clear(tree: Tree, nodes: Array) -> None:
    tree.nodes = tree.edges = tree.allowed = 0
    new_node(tree, nodes, NONE)


@kernel
def advance(trees: Trees, t: int, moves: Array, keep: bool) -> None:
    """Play legal moves at the root. With `keep`, what the tree knows about the new position stays."""
    tree, nodes, edges, keys = trees.states[t], trees.nodes[t], trees.edges[t], trees.keys[t]
    p = trees.positions[t, ROOT]
    update_repetitions(p, keys, tree.ply)
    n = ROOT if keep and not tree.allowed else NONE
    for move in moves:
        parent, n = n, NONE
        if parent != NONE:
            for i in range(nodes[parent].first_edge, nodes[parent].first_edge + nodes[parent].edge_count):
                n = edges[i].child if edges[i].move == move else n
        if tree.ply == REMEMBERED_PLIES - 1:
            tree.ply -= REMEMBERED_PLIES // 2
            for ply in range(tree.ply + 1):
                keys[ply] = keys[ply + REMEMBERED_PLIES // 2]
        tree.ply += 1
        play(p, move)
        update_repetitions(p, keys, tree.ply)
    # A node that was settled at first sight does not have all its moves, which a root needs.
    if n == NONE or nodes[n].edge_count == 0 or nodes[n].plies == 1:
        _clear(tree, nodes)
    elif n != ROOT:
        compact(tree, nodes, edges, trees.positions[t], n, _ALL_NODES)


@kernel
def start_search(trees: Trees, t: int, simulations: int, considered: int, keep: bool) -> None:
    """A PUCT search, or a Gumbel search of `considered` moves. With `keep` it adds to the tree that is there."""
    advance(trees, t, trees.allowed[t, :0], keep and simulations > 1)
    tree = trees.states[t]
    tree.budget, tree.considered, tree.mating = simulations, considered, NOT_LOOKED_FOR
    tree.simulations = tree.deepest = tree.exhausted = tree.thorough = tree.multipv = tree.noisy = 0
    if considered:
        for i in range(trees.picks.shape[1]):
            trees.picks[t, i] = 0
