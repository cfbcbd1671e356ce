"""The MCTS solver: proven wins, losses and draws pass up the tree by minimax."""

from crazyengine.jit import Array, inline
from crazyengine.rules.outcome import LOSS, ONGOING, WIN
from crazyengine.search.tree import NONE, ROOT, Node, Tree

_PLIES_OF_A_MATE_IN_TWO = 3


@inline
def _is_unproven(nodes: Array, child: int) -> bool:
    return bool(child == NONE or nodes[child].proof == ONGOING)


@inline
def update_proof(node: Node, nodes: Array, edges: Array) -> None:
    """Prove a node from its children, if that is possible.

    One child that is lost proves a win. A draw or a loss needs every child proven. The winner takes the shortest mate,
    and the loser the longest.
    """
    best_result = LOSS
    best_plies = 0
    all_are_proven = node.sorted_edges == node.edge_count
    for edge_index in range(node.first_edge, node.first_edge + node.sorted_edges):
        child = edges[edge_index].child
        if _is_unproven(nodes, child):
            all_are_proven = False
            continue
        result = -nodes[child].proof
        plies = nodes[child].plies_to_mate + 1
        has_better_length = plies < best_plies if result == WIN else plies > best_plies
        if result > best_result or (result == best_result and has_better_length):
            best_result = result
            best_plies = plies
    if best_result == WIN or all_are_proven:
        node.proof = best_result
        node.plies_to_mate = best_plies


@inline
def is_solved(tree: Tree) -> bool:
    """Whether the root is proven so fully that more simulations cannot change the move."""
    root = tree.nodes[ROOT]
    if root.proof != WIN:
        return bool(root.proof != ONGOING)

    # A mate in one is never overlooked, so nothing can beat a mate in two.
    if root.plies_to_mate <= _PLIES_OF_A_MATE_IN_TWO and not tree.state.searches_past_mate:
        return True

    # A move that is not proven yet may still mate sooner.
    has_unproven_move = False
    for edge_index in range(root.first_edge, root.first_edge + root.edge_count):
        has_unproven_move |= _is_unproven(tree.nodes, tree.edges[edge_index].child)
    return not has_unproven_move
