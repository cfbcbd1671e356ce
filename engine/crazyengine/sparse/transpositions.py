"""Transpositions: a node takes the Q of its TT node, an older one that the transposition table has for its position.

That Q comes from a whole subtree, so it is better than the network's value, and it costs no evaluation. Proofs are not
taken over, since they may rest on a repetition that only one of the two lines has.

The table maps a key to a node. An entry may be out of date, so the node is checked before it is believed.
"""

from crazyengine.jit import as_float64, inline
from crazyengine.rules.outcome import ONGOING
from crazyengine.rules.position import Position
from crazyengine.search.tables import stored_node
from crazyengine.search.tree import NONE, Node, Outlook, Tree, outlook_of_proof

_CLOCK_THAT_MATTERS = 60  # From so many half-moves on, the fifty-move rule is near enough to change a value.


@inline
def _are_as_near_to_a_draw(first: Position, second: Position) -> bool:
    clocks_matter = max(first.halfmove_clock, second.halfmove_clock) >= _CLOCK_THAT_MATTERS
    if clocks_matter and first.halfmove_clock != second.halfmove_clock:
        return False
    return first.repetitions == second.repetitions


@inline
def probe(tree: Tree, index: int) -> int:
    """Return a node with the same position that has more visits, or NONE."""
    tt_node = stored_node(tree, index)
    if tt_node == NONE or tt_node >= tree.state.node_count:
        return NONE
    node = tree.nodes[index]
    if tree.nodes[tt_node].key != node.key or tree.nodes[tt_node].visits <= node.visits:
        return NONE
    return tt_node if _are_as_near_to_a_draw(tree.positions[tt_node], tree.positions[index]) else NONE


@inline
def tt_outlook(tt_node: Node) -> Outlook:
    """Return a TT node's means. They are read without a lock, so Q is clipped in case another thread is changing it."""
    proof = tt_node.proof
    if proof != ONGOING:
        return outlook_of_proof(proof)
    value = min(max(-as_float64(tt_node.q_for_parent), -1.0), 1.0)
    return Outlook(value, as_float64(tt_node.expectation), as_float64(tt_node.draw))
