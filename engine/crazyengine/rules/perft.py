"""Counting move sequences: the standard check of a move generator."""

from collections.abc import Iterator

import numpy as np

from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.play import play

_DEPTH_OF_A_PIECE = 4


@kernel
def _count(stack: Array, moves: Array, left: Array) -> int:
    # A loop, since a recursive kernel cannot be cached.
    leaves, level = 0, 0
    left[0] = legal_moves(stack[0], moves[0])
    while level >= 0:
        if level == len(stack) - 1 or left[level] == 0:
            leaves += left[level]
            level -= 1
        else:
            left[level] -= 1
            stack[level + 1] = stack[level]
            play(stack[level + 1], moves[level, left[level]])
            level += 1
            left[level] = legal_moves(stack[level], moves[level])
    return leaves


def perft(position: Array, depth: int) -> int:
    """The number of legal sequences of `depth` moves from an array of one position."""
    if depth < 1:
        return 1
    return _count(np.repeat(position, depth), np.empty((depth, MAX_MOVES), np.int16), np.zeros(depth, np.int64))


def perft_by_subtree(position: Array, depth: int) -> Iterator[int]:
    """Numbers that add up to `perft`, each found in a moment, so that the caller can give up."""
    if depth <= _DEPTH_OF_A_PIECE:
        yield perft(position, depth)
        return
    moves = np.empty(MAX_MOVES, np.int16)
    for move in moves[: legal_moves(position[0], moves)].tolist():
        play((after := position.copy())[0], move)
        yield from perft_by_subtree(after, depth - 1)
