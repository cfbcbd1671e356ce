"""Trees of moves in python-chess, for comparing them."""

from DeepCrazyhouse.data.pgn.documents import comments_of, starting_comments_of


def tree_of(node):
    """Return all that a PGN says of a node and what follows it, however it was wrapped."""
    before = starting_comments_of(node) if node.parent else []
    texts = [" ".join(comments).split() for comments in (before, comments_of(node))]
    return node.move, sorted(node.nags), texts, [tree_of(child) for child in node.variations]


def movetext_of(game):
    """Return the moves on one line."""
    return " ".join(str(game).partition("\n\n")[2].split())
