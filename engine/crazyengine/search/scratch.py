"""The working space of a forest, since kernels cannot allocate their own."""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import POSITION


class MoveScratch(NamedTuple):
    """Space for looking at the moves of one position."""

    moves: Array
    effects: Array  # The effect of each of `moves`.
    next_position: Array  # An array of one position, in which a move is tried.
    replies: Array  # The legal moves of `next_position`.


class SearchScratch(NamedTuple):
    """Working space that the trees of a forest share, since only one of them runs at a time."""

    moves: MoveScratch
    # The search for a mate in two needs these three. Each position is an array of one.
    after_move: Array
    replies: Array
    after_reply: Array
    root_scores: Array  # A float64 for each root move.
    new_indices: Array  # An entry for each node, for compaction.
    simulations_per_call: int  # A tree runs at most so many in a row. Then the caller may look at its clock.
    finds_mate_in_two: bool


def allocate_move_scratch() -> MoveScratch:
    return MoveScratch(
        moves=np.zeros(MAX_MOVES, np.int16),
        effects=np.zeros(MAX_MOVES, np.int16),
        next_position=np.zeros(1, POSITION),
        replies=np.zeros(MAX_MOVES, np.int16),
    )


def allocate_scratch(nodes_per_tree: int, simulations_per_call: int, finds_mate_in_two: bool = True) -> SearchScratch:
    return SearchScratch(
        moves=allocate_move_scratch(),
        after_move=np.zeros(1, POSITION),
        replies=np.zeros(MAX_MOVES, np.int16),
        after_reply=np.zeros(1, POSITION),
        root_scores=np.zeros(MAX_MOVES, np.float64),
        new_indices=np.zeros(nodes_per_tree, np.int32),
        simulations_per_call=simulations_per_call,
        finds_mate_in_two=finds_mate_in_two,
    )
