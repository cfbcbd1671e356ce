"""Turning samples into the arrays of a batch."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from crazyengine.encoding.layouts import Layout
from crazyengine.encoding.planes import Encoder, encode
from crazyengine.encoding.policy import PolicyOrder, policy_label
from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES, MIRROR_FILES
from crazyengine.rules.play import mirror_files
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.loader import xiangqi
from DeepCrazyhouse.data.loader.records import Batch, SampleRows
from DeepCrazyhouse.data.samples import Samples


@kernel
def _fill(
    draw: SampleRows, encoder: Encoder, index: Array, masks: bool, batch: Batch, first: int, board: Array
) -> None:
    samples, p = draw.samples, board[0]
    for k in range(len(draw.rows)):
        row, out = draw.rows[k], first + k
        board[0] = batch.positions[out] = samples.positions[row]
        mirror = MIRROR_FILES if draw.mirrored[k] and not p.castling else 0
        if mirror:
            mirror_files(p)
        encode(p, encoder, batch.planes[out])
        moves, targets = batch.moves[out], batch.targets[out]
        count = legal_moves(p, moves) if masks else 0
        for i in range(count):
            moves[i] = index[policy_label(p, moves[i])]
        for entry in range(draw.target_starts[row], draw.target_starts[row] + samples.target_lengths[row]):
            wanted, i = index[samples.target_labels[entry] ^ mirror], 0
            while i < count and moves[i] != wanted:
                i += 1
            if wanted >= 0 and i < len(moves):
                moves[i], count = wanted, max(count, i + 1)
                targets[i] += samples.target_weights[entry]
        batch.move_counts[out] = count
        batch.results[out], batch.evals[out] = samples.results[row], samples.evals[row]
        batch.plies_left[out] = samples.plies_left[row]


class BatchMaker:
    """Several threads may use it at once."""

    def __init__(self, layout: Layout, policy: PolicyOrder, masks: bool = True) -> None:
        self._layout, self._policy, self.masks = layout, policy, masks
        self._encoder = None if layout.variant == XIANGQI else layout.encoder()

    def make(self, draws: Sequence[SampleRows]) -> Batch:
        rows = sum(len(draw.rows) for draw in draws)
        room = MAX_MOVES if self.masks else max(draw.samples.target_lengths[draw.rows].max() for draw in draws)
        batch = Batch(
            np.empty((rows, self._layout.channels, math.prod(self._layout.board)), np.float32),
            np.zeros((rows, room), np.int16),
            np.empty(rows, np.int32),
            np.zeros((rows, room), np.float32),
            *(np.empty(rows, kind) for kind in (np.int8, np.int16, np.int16, draws[0].samples.positions.dtype)),
        )
        first, encoder, board = 0, self._encoder and self._encoder.with_own_scratch(), np.zeros(1, POSITION)
        for draw in draws:
            if encoder:
                _fill(draw, encoder, self._policy.index, self.masks, batch, first, board)
            else:
                xiangqi.fill(draw, self._policy.index, self.masks, batch, first)
            first += len(draw.rows)
        width = batch.move_counts.max()
        return batch._replace(
            planes=batch.planes.reshape(rows, *self._layout.shape),
            moves=batch.moves[:, :width],
            targets=batch.targets[:, :width],
        )

    def in_order(self, samples: Samples, batch_size: int = 256) -> Iterator[Batch]:
        """Every sample once. The last batch may be short."""
        draw = SampleRows.of(samples, np.arange(samples.size), np.zeros(samples.size, bool))
        return (self.make([draw.cut(start, start + batch_size)]) for start in range(0, samples.size, batch_size))
