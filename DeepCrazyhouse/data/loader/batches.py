"""Encoding chosen samples into the arrays of a batch."""

from collections.abc import Iterator, Sequence

import numpy as np

from crazyengine.encoding.policy import PolicyOrder, policy_label
from crazyengine.interfaces import Layout
from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES, MIRROR_FILES
from crazyengine.rules.play import mirror_files
from crazyengine.rules.position import Position
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.loader import xiangqi
from DeepCrazyhouse.data.loader.records import Batch, SampleRows
from DeepCrazyhouse.data.samples import ROUNDING_OF_A_TARGET, Samples


@inline
def _list_legal_moves(position: Position, policy_index: Array, policy_indices: Array) -> int:
    """Write the policy indices of the legal moves into one row of a batch, and return their number.

    The row first serves as the move generator's buffer. Each move code is then replaced by its policy index.
    """
    move_codes = policy_indices
    count = legal_moves(position, move_codes)
    for column in range(count):
        policy_indices[column] = policy_index[policy_label(position, move_codes[column])]
    # The generator leaves the moves that it has ruled out behind the others.
    column = count
    while column < len(move_codes) and move_codes[column]:
        move_codes[column] = 0
        column += 1
    return count


@inline
def _add_target(policy_indices: Array, targets: Array, count: int, index: int, weight: float) -> int:
    """Add a weight to the move with this policy index, in a row that lists `count` moves. Returns the new count.

    A move that is not yet listed is appended, if the row has room for it.
    """
    column = 0
    while column < count and policy_indices[column] != index:
        column += 1
    if column == len(policy_indices):
        return count
    policy_indices[column] = index
    targets[column] += weight
    return max(count, column + 1)


@inline
def _spread(weight: float, targets: Array) -> None:
    """Share a weight among the moves that have none. A target that lists only its best moves leaves this much."""
    others = 0
    for column in range(len(targets)):
        others += targets[column] == 0
    share = np.float32(weight / others)
    for column in range(len(targets)):
        targets[column] = share if targets[column] == 0 else targets[column]


@kernel
def _fill(
    chosen: SampleRows, may_mirror: bool, policy_index: Array, lists_legal_moves: bool, batch: Batch, first_row: int
) -> None:
    """Write the chosen samples into the batch, from `first_row` on. Its `planes` get the positions to encode."""
    samples = chosen.samples
    for i in range(len(chosen.rows)):
        sample = chosen.rows[i]
        row = first_row + i
        batch.positions[row] = samples.positions[sample]
        batch.results[row] = samples.results[sample]
        batch.evals[row] = samples.evals[sample]
        batch.plies_left[row] = samples.plies_left[sample]

        batch.planes[row] = samples.positions[sample]
        position = batch.planes[row]
        label_mirror = 0
        if may_mirror and chosen.mirrored[i] and not position.castling:
            mirror_files(position)
            label_mirror = MIRROR_FILES

        policy_indices = batch.policy_indices[row]
        count = 0
        if lists_legal_moves:
            count = _list_legal_moves(position, policy_index, policy_indices)
        target_start = chosen.target_starts[sample]
        unlisted_weight = 1.0
        for entry in range(target_start, target_start + samples.target_lengths[sample]):
            unlisted_weight -= samples.target_weights[entry]
            index = policy_index[samples.target_labels[entry] ^ label_mirror]
            if index >= 0:
                count = _add_target(policy_indices, batch.targets[row], count, index, samples.target_weights[entry])
        # A target without any weight is that of a position without a move, and stays empty.
        if lists_legal_moves and ROUNDING_OF_A_TARGET < unlisted_weight < 1:
            _spread(unlisted_weight, batch.targets[row][:count])
        batch.move_counts[row] = count


class BatchMaker:
    """Makes batches for one layout and policy order. Several threads may use one maker at the same time.

    With `lists_legal_moves`, a batch lists all legal moves, so that the loss can leave out the illegal ones.
    """

    def __init__(self, layout: Layout, policy: PolicyOrder, lists_legal_moves: bool = True) -> None:
        self.lists_legal_moves = lists_legal_moves
        self.layout = layout
        self._policy = policy

    def make(self, pieces: Sequence[SampleRows]) -> Batch:
        """Return one batch with the rows of all pieces, in order."""
        layout = self.layout
        batch = self._allocate(pieces)
        fill = xiangqi.fill if layout.variant == XIANGQI else _fill
        filled = 0
        for piece in pieces:
            fill(piece, layout.learns_from_mirroring, self._policy.index, self.lists_legal_moves, batch, filled)
            filled += len(piece.rows)
        width = batch.move_counts.max()
        inputs, policy_indices = layout.encode_batch(batch.planes, batch.policy_indices[:, :width])
        return batch._replace(planes=inputs, policy_indices=policy_indices, targets=batch.targets[:, :width])

    def in_order(self, samples: Samples, batch_size: int = 256) -> Iterator[Batch]:
        """Yield batches with every sample once, neither shuffled nor mirrored. The last batch may be short."""
        all_rows = SampleRows.of(samples, rows=np.arange(samples.size), mirrored=np.zeros(samples.size, bool))
        for start in range(0, samples.size, batch_size):
            yield self.make([all_rows.cut(start, start + batch_size)])

    def _allocate(self, pieces: Sequence[SampleRows]) -> Batch:
        """Return an empty batch for `_fill`, with room for the longest list of moves."""
        rows = sum(len(piece.rows) for piece in pieces)
        width = MAX_MOVES
        if not self.lists_legal_moves:
            width = max(piece.samples.target_lengths[piece.rows].max() for piece in pieces)
        position_dtype = pieces[0].samples.positions.dtype
        return Batch(
            planes=np.empty(rows, position_dtype),
            policy_indices=np.zeros((rows, width), np.int16),
            move_counts=np.empty(rows, np.int32),
            targets=np.zeros((rows, width), np.float32),
            results=np.empty(rows, np.int8),
            evals=np.empty(rows, np.int16),
            plies_left=np.empty(rows, np.int16),
            positions=np.empty(rows, position_dtype),
        )
