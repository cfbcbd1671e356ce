"""What must hold for any search tree between two steps."""

import numpy as np

from crazyengine.rules.outcome import DRAW, LOSS, ONGOING, WIN
from DeepCrazyhouse.arena.game import Game


def nodes_of(forest):
    """Return the nodes of the first tree, without its unused slots."""
    trees = forest._trees
    return trees.nodes[0, : trees.state[0]["node_count"]]


def check_tree(forest):
    """Every link is mutual, no simulation is under way, and no node has fewer visits than its children."""
    trees = forest._trees
    nodes = nodes_of(forest)
    edges = trees.edges[0, : trees.state[0]["edge_count"]]
    assert not (nodes["virtual_loss"].any() or nodes["awaits_evaluation"].any() or nodes["lock"].any())
    assert np.allclose(nodes["u_factor"] * (1 + nodes["visits"]), 1)

    # The nodes' edges fill the pool without a gap or an overlap, in the order of `expanded_nodes`.
    expanded = trees.expanded_nodes[0, : trees.state[0]["expanded_count"]]
    assert sorted(expanded) == np.flatnonzero(nodes["edge_count"]).tolist()
    counts = nodes["edge_count"][expanded].astype(int)
    assert (nodes["first_edge"][expanded] == np.cumsum(counts) - counts).all()

    has_child = edges["child"] >= 0
    children = edges["child"][has_child]
    parents = np.repeat(expanded, counts)[has_child]
    assert sorted(children) == list(range(1, len(nodes)))
    assert (nodes["parent"][children] == parents).all() and (parents < children).all()
    assert (np.bincount(parents, nodes["visits"][children], len(nodes)) < nodes["visits"]).all()


def check_proofs(forest):
    """A node with children is proven exactly if minimax over their proofs says so, and by the right length."""
    nodes = nodes_of(forest)
    children = nodes[1:]

    def count(is_counted):
        return np.bincount(children["parent"][is_counted], minlength=len(nodes))

    expected = np.full(len(nodes), ONGOING)
    expected[count((children["proof"] == WIN) | (children["proof"] == DRAW)) == nodes["edge_count"]] = DRAW
    expected[count(children["proof"] == WIN) == nodes["edge_count"]] = LOSS
    expected[count(children["proof"] == LOSS) > 0] = WIN
    has_children = count(np.ones(len(children), bool)) > 0
    assert (nodes["proof"] == expected)[has_children].all()

    shortest = np.full(len(nodes), 10_000)
    mated = children[children["proof"] == LOSS]
    np.minimum.at(shortest, mated["parent"], mated["plies_to_mate"] + 1)
    assert (nodes["plies_to_mate"] == shortest)[has_children & (expected == WIN)].all()
    return int(np.count_nonzero(has_children & (expected != ONGOING)))


def search(forest, board, nodes, **options):
    """Search a board in the forest's first tree, check that tree, and return the forest."""
    game = Game(board)
    forest.set_game(0, game.start, game.moves)
    forest.begin(0, nodes, **options)
    forest.run()
    check_tree(forest)
    return forest
