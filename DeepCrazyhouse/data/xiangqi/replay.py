"""Replaying stored xiangqi games, which gives the position before each move."""

import numpy as np

from crazyengine.convolutional.xiangqi import XIANGQI_POSITION, flip_moves
from crazyengine.jit import Array
from DeepCrazyhouse.data.xiangqi import rules


def positions_before_moves(first_positions: list[Array], move_lists: list[Array]) -> Array:
    """Play each game's moves from its first position, which is an array of one. The moves are taken to be legal."""
    positions = np.empty(sum(map(len, move_lists)), XIANGQI_POSITION)
    row = 0
    for first_position, moves in zip(first_positions, move_lists, strict=True):
        position = first_position.copy()[0]
        for move in moves.tolist():
            positions[row] = position
            rules.play(position, move)
            row += 1
    return positions


def policy_labels(positions: Array, moves: Array) -> Array:
    """Return each position's move as its mover sees it: Black's moves have their ranks reversed."""
    return np.where(positions["side"], flip_moves(moves, axis=0), moves)
