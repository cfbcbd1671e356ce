"""Perft counts the move sequences of a given length. It is the standard test of a move generator."""

from collections.abc import Iterator

import numpy as np

from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.play import play

_SUBTREE_DEPTH = 4  # A tree of this depth is counted in a moment.


@kernel
def _count_leaves(positions: Array, moves: Array, moves_left: Array) -> int:
    """Walk the tree below `positions[0]` depth first. Each of the three arrays has one entry for each ply.

    The arrays take the place of a call stack, because a recursive kernel cannot be cached.
    """
    last_ply = len(positions) - 1
    leaves = 0
    ply = 0
    moves_left[0] = legal_moves(positions[0], moves[0])
    while ply >= 0:
        if ply == last_ply or moves_left[ply] == 0:
            leaves += moves_left[ply]  # The moves of the last ply are counted without being played.
            ply -= 1
        else:
            moves_left[ply] -= 1
            positions[ply + 1] = positions[ply]
            play(positions[ply + 1], moves[ply, moves_left[ply]])
            ply += 1
            moves_left[ply] = legal_moves(positions[ply], moves[ply])
    return leaves


def perft(position: Array, depth: int) -> int:
    """The number of legal sequences of `depth` moves. `position` is an array of one position."""
    if depth < 1:
        return 1
    return _count_leaves(
        positions=np.repeat(position, depth),
        moves=np.empty((depth, MAX_MOVES), np.int16),
        moves_left=np.zeros(depth, np.int64),
    )


def perft_by_subtree(position: Array, depth: int) -> Iterator[int]:
    """Yield the counts of small subtrees, which add up to `perft`. The caller can stop between any two."""
    if depth <= _SUBTREE_DEPTH:
        yield perft(position, depth)
        return
    moves = np.empty(MAX_MOVES, np.int16)
    count = legal_moves(position[0], moves)
    for move in moves[:count].tolist():
        child = position.copy()
        play(child[0], move)
        yield from perft_by_subtree(child, depth - 1)
