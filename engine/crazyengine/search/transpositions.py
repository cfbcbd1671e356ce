"""Transpositions: a node borrows the Q of its twin, an older node with the same position.

The twin's Q comes from a whole subtree, so it is better than the network's value, and it costs no evaluation. Only the
value is borrowed. Proofs are not, since they may rest on a repetition that only one of the two lines has.

`Tree.twins` maps a key to a node. An entry may be out of date, so the node is checked before it is believed.
"""

from crazyengine.jit import as_float64, inline
from crazyengine.rules.outcome import ONGOING
from crazyengine.rules.position import Position
from crazyengine.search.tree import NONE, Node, Tree

_CLOCK_THAT_MATTERS = 60  # From so many half-moves on, the fifty-move rule is near enough to change a value.


@inline
def _slot_of(tree: Tree, index: int) -> int:
    slot: int = tree.nodes[index].key & (len(tree.twins) - 1)
    return slot


@inline
def remember_node(tree: Tree, index: int) -> None:
    tree.twins[_slot_of(tree, index)] = index


@inline
def remember_all_nodes(tree: Tree) -> None:
    """The oldest node of a position is written last, since it has had the most time to get visits."""
    for index in range(tree.state.node_count - 1, -1, -1):
        remember_node(tree, index)


@inline
def _are_as_near_to_a_draw(first: Position, second: Position) -> bool:
    clocks_matter = max(first.halfmove_clock, second.halfmove_clock) >= _CLOCK_THAT_MATTERS
    if clocks_matter and first.halfmove_clock != second.halfmove_clock:
        return False
    return first.repetitions == second.repetitions


@inline
def find_twin(tree: Tree, index: int) -> int:
    """A node with the same position that has more visits, or NONE."""
    twin: int = tree.twins[_slot_of(tree, index)]
    if twin >= tree.state.node_count:
        return NONE
    node = tree.nodes[index]
    if tree.nodes[twin].key != node.key or tree.nodes[twin].visits <= node.visits:
        return NONE
    return twin if _are_as_near_to_a_draw(tree.positions[twin], tree.positions[index]) else NONE


@inline
def borrowed_value(twin: Node) -> float:
    """The twin's Q. It is read without a lock, so another thread's unfinished work must not take it out of range."""
    proof = twin.proof
    if proof != ONGOING:
        return as_float64(proof)
    return min(max(-as_float64(twin.q_for_parent), -1.0), 1.0)
