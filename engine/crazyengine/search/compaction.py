"""Freeing a tree's pools: when the root moves on, and when they are full.

What is kept slides to the front of each pool and stays in order. Nothing is then overwritten before it has been moved,
so no second pool is needed.
"""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.outcome import WIN
from crazyengine.search.tables import store_all_nodes
from crazyengine.search.tree import NONE, ROOT, Tree, edge_pool_use

# The lines of a proof are needed to play the mate out, so their visits count this many times and they are cut last.
_PROOF_WEIGHT = 256


@inline
def _choose_nodes(tree: Tree, new_root: int, min_visits: int, new_indices: Array) -> int:
    """Give each node that stays its new index and each other one NONE. Returns how many stay."""
    kept = 0
    for index in range(tree.state.node_count):
        node = tree.nodes[index]
        new_indices[index] = NONE
        if index == new_root:
            new_indices[index] = kept
            kept += 1
        elif index > new_root and new_indices[node.parent] != NONE and tree.nodes[node.parent].edge_count:
            new_indices[index] = kept
            kept += 1
            is_part_of_proof = abs(node.proof) == WIN and tree.nodes[node.parent].proof == -node.proof
            weight = _PROOF_WEIGHT if is_part_of_proof else 1
            if weight * node.visits < min_visits:
                node.edge_count = 0
                node.sorted_edges = 0
    return kept


@inline
def _move_edges(tree: Tree, new_indices: Array) -> None:
    edges = tree.edges
    edge_count = 0
    expanded_count = 0
    for i in range(tree.state.expanded_count):
        index = tree.expanded_nodes[i]
        node = tree.nodes[index]
        if new_indices[index] == NONE or node.edge_count == 0:
            continue
        for k in range(node.edge_count):
            # The child is read before the copy, since reading it from the copy would stall the processor.
            child = edges[node.first_edge + k].child
            edges[edge_count + k] = edges[node.first_edge + k]
            if child != NONE:
                edges[edge_count + k].child = new_indices[child]
        node.first_edge = edge_count
        edge_count += node.edge_count
        tree.expanded_nodes[expanded_count] = new_indices[index]
        expanded_count += 1
    tree.state.edge_count = edge_count
    tree.state.expanded_count = expanded_count


@inline
def _move_nodes(tree: Tree, new_indices: Array) -> None:
    for index in range(tree.state.node_count):
        new_index = new_indices[index]
        if new_index != NONE:
            tree.nodes[new_index] = tree.nodes[index]
            tree.positions[new_index] = tree.positions[index]
            node = tree.nodes[new_index]
            node.parent = NONE if new_index == ROOT else new_indices[node.parent]


@kernel
def keep_subtree(tree: Tree, new_root: int, min_visits: int, new_indices: Array) -> None:
    """Make a node the root, and drop all that is not below it. No simulation may be under way.

    A node with fewer than `min_visits` keeps its statistics but loses its edges, and with them its subtree.
    `new_indices` is scratch space with one entry for each node.
    """
    kept = _choose_nodes(tree, new_root, min_visits, new_indices)
    _move_edges(tree, new_indices)
    _move_nodes(tree, new_indices)
    tree.state.node_count = kept
    store_all_nodes(tree)


@inline
def make_room(tree: Tree, new_indices: Array) -> None:
    """Forget the least visited lines until half of each pool is free."""
    min_visits = 2
    while 2 * tree.state.node_count > len(tree.nodes) or 2 * edge_pool_use(tree.state) > len(tree.edges):
        keep_subtree(tree, ROOT, min_visits, new_indices)
        min_visits *= 2
