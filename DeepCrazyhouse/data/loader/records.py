"""A batch, and the rows of samples that it is made from."""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import Samples


class Batch(NamedTuple):
    """The inputs and targets of one training step, with one row for each position.

    A policy target is given over the position's own list of moves, which is far shorter than the network's output.
    A network without a fixed order of moves outputs that very list.
    """

    planes: Array  # The inputs, which for a sparse network are rows of features. Users' own metrics read this name.
    policy_indices: Array  # [rows, width]: the legal moves, or without `lists_legal_moves` the target's moves.
    move_counts: Array  # The number of moves in each row. The rest of the row is padding.
    targets: Array  # [rows, width]: the probability of each of `policy_indices`. All are 0 if no move is known.
    results: Array
    evals: Array
    plies_left: Array
    positions: Array  # These are never mirrored, even where the inputs are.

    @property
    def is_move(self) -> Array:
        """Which entries of `policy_indices` are moves rather than padding."""
        columns = np.arange(self.policy_indices.shape[1], dtype=self.move_counts.dtype)
        is_move: Array = columns < self.move_counts[:, None]
        return is_move


class SampleRows(NamedTuple):
    """A choice of rows from some samples. It refers to the samples, and copies nothing."""

    samples: Samples
    target_starts: Array  # For each of the samples, chosen or not, the index at which its policy target starts.
    rows: Array  # The indices of the chosen samples.
    mirrored: Array  # For each chosen sample, whether to swap left and right. This is ignored if a side may castle.

    @classmethod
    def of(cls, samples: Samples, rows: Array, mirrored: Array) -> "SampleRows":
        return cls(samples=samples, target_starts=starts_of(samples.target_lengths), rows=rows, mirrored=mirrored)

    def cut(self, start: int, stop: int) -> "SampleRows":
        """Return a slice of the chosen rows."""
        return self._replace(rows=self.rows[start:stop], mirrored=self.mirrored[start:stop])
