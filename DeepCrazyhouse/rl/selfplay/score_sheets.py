"""The moves of the games that one thread is playing, in arrays with one row for each slot.

A sparse network finds a move in a tenth of a millisecond, so no Python may run for each single move.
"""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from crazyengine.search.selfplay import PlayedMoves

_FIRST_TARGET_ROOM = 1024  # entries in each row; the rows grow when a game needs more


class ScoreSheet(NamedTuple):
    """The moves of one game, and what the search found before each of them."""

    moves: Array
    values: Array  # For the side that played the move. It is NaN if there was no search.
    target_lengths: Array  # The number of moves in the policy target. It is 0 for a move that is not learnt.
    target_moves: Array  # This and the weights hold the targets end to end.
    target_weights: Array


class ScoreSheets:
    def __init__(self, slots: int, max_plies: int) -> None:
        self.plies = np.zeros(slots, np.int64)
        self._moves = np.zeros((slots, max_plies), np.int16)
        self._values = np.zeros((slots, max_plies), np.float64)
        self._target_lengths = np.zeros((slots, max_plies), np.int16)
        self._target_entries = np.zeros(slots, np.int64)
        self._target_moves = np.zeros((slots, _FIRST_TARGET_ROOM), np.int16)
        self._target_weights = np.zeros((slots, _FIRST_TARGET_ROOM), np.float32)

    def write(self, slots: Array, played: PlayedMoves) -> None:
        """Add a move to the sheet of each of these slots."""
        plies = self.plies[slots]
        lengths = played.target_lengths[slots]
        self._moves[slots, plies] = played.moves[slots]
        self._values[slots, plies] = played.values[slots]
        self._target_lengths[slots, plies] = lengths
        self.plies[slots] += 1

        longest = lengths.max()
        self._make_room(self._target_entries.max() + longest)
        rows, columns = np.nonzero(np.arange(longest) < lengths[:, None])
        entry_slots = slots[rows]
        places = self._target_entries[entry_slots] + columns
        self._target_moves[entry_slots, places] = played.target_moves[entry_slots, columns]
        self._target_weights[entry_slots, places] = played.target_weights[entry_slots, columns]
        self._target_entries[slots] += lengths

    def take(self, slot: int) -> ScoreSheet:
        """Return a slot's sheet, and leave an empty one."""
        plies = self.plies[slot]
        entries = self._target_entries[slot]
        self.plies[slot] = 0
        self._target_entries[slot] = 0
        return ScoreSheet(
            moves=self._moves[slot, :plies].copy(),
            values=self._values[slot, :plies].copy(),
            target_lengths=self._target_lengths[slot, :plies].copy(),
            target_moves=self._target_moves[slot, :entries].copy(),
            target_weights=self._target_weights[slot, :entries].copy(),
        )

    def _make_room(self, entries: int) -> None:
        if entries > self._target_moves.shape[1]:
            padding = ((0, 0), (0, entries))
            self._target_moves = np.pad(self._target_moves, padding)
            self._target_weights = np.pad(self._target_weights, padding)
