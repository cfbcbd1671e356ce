"""A batch, and the rows of samples that it is made from."""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import Samples


class Batch(NamedTuple):
    """The policy is given over each position's own moves, which is far smaller than the network's output."""

    planes: Array  # [rows, channels, ranks, files]
    moves: Array  # [rows, width]: policy indices of the legal moves, or without masks of the targets alone
    move_counts: Array  # how many of `moves` are real
    targets: Array  # [rows, width]: the probability of each of `moves`
    results: Array
    evals: Array
    plies_left: Array
    positions: Array  # never mirrored

    @property
    def mask(self) -> Array:
        """Which of `moves` are real."""
        real: Array = np.arange(self.moves.shape[1]) < self.move_counts[:, None]
        return real


class SampleRows(NamedTuple):
    """Some rows of some samples."""

    samples: Samples
    target_starts: Array
    rows: Array
    mirrored: Array  # per drawn row; it applies only where nobody may castle

    @classmethod
    def of(cls, samples: Samples, rows: Array, mirrored: Array) -> "SampleRows":
        return cls(samples, starts_of(samples.target_lengths), rows, mirrored)

    def cut(self, start: int, stop: int) -> "SampleRows":
        return self._replace(rows=self.rows[start:stop], mirrored=self.mirrored[start:stop])
