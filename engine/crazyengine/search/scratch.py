"""The working space of a forest, since kernels cannot allocate their own."""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.search.mates import MateInTwoScratch, MoveScratch, allocate_mate_in_two_scratch, allocate_move_scratch


class SearchScratch(NamedTuple):
    """Working space that the trees of a forest share, since only one of them runs at a time."""

    moves: MoveScratch
    mate_in_two: MateInTwoScratch
    root_scores: Array  # A float64 for each root move, by which the moves are compared.
    root_policy: Array  # A float64 for each root move, for the policy target.
    new_indices: Array  # An entry for each node, for compaction.
    simulations_per_call: int  # A tree runs at most so many in a row. Then the caller may look at its clock.
    finds_mate_in_two: bool


def allocate_scratch(nodes_per_tree: int, simulations_per_call: int, finds_mate_in_two: bool = True) -> SearchScratch:
    return SearchScratch(
        moves=allocate_move_scratch(),
        mate_in_two=allocate_mate_in_two_scratch(),
        root_scores=np.zeros(MAX_MOVES, np.float64),
        root_policy=np.zeros(MAX_MOVES, np.float64),
        new_indices=np.zeros(nodes_per_tree, np.int32),
        simulations_per_call=simulations_per_call,
        finds_mate_in_two=finds_mate_in_two,
    )
