"""Filling a batch with xiangqi samples, in NumPy."""

import numpy as np

from crazyengine.convolutional.xiangqi import flip_moves
from crazyengine.jit import Array
from DeepCrazyhouse.data.loader.records import Batch, SampleRows
from DeepCrazyhouse.data.xiangqi import rules


def fill(
    chosen: SampleRows, may_mirror: bool, policy_index: Array, lists_legal_moves: bool, batch: Batch, first_row: int
) -> None:
    """Write the chosen samples into the batch, from `first_row` on, as the kernel in `batches` does for chess."""
    samples = chosen.samples
    batch_rows = slice(first_row, first_row + len(chosen.rows))
    positions = samples.positions[chosen.rows]
    batch.positions[batch_rows] = positions
    batch.results[batch_rows] = samples.results[chosen.rows]
    batch.evals[batch_rows] = samples.evals[chosen.rows]
    batch.plies_left[batch_rows] = samples.plies_left[chosen.rows]

    mirrored = chosen.mirrored & may_mirror
    positions["board"][mirrored] = positions["board"][mirrored, :, ::-1]
    batch.planes[batch_rows] = positions

    mirrored_label = flip_moves(np.arange(len(policy_index)), axis=1)
    for i, sample in enumerate(chosen.rows):
        target_start = chosen.target_starts[sample]
        entries = slice(target_start, target_start + samples.target_lengths[sample])
        labels = samples.target_labels[entries]
        if mirrored[i]:
            labels = mirrored_label[labels]
        target_indices = policy_index[labels]
        if lists_legal_moves:
            legal_labels = rules.policy_labels(positions[i], rules.legal_moves(rules.fen_of(positions[i])))
            indices = np.union1d(target_indices, policy_index[legal_labels])
            target_columns = np.searchsorted(indices, target_indices)
        else:
            indices = target_indices
            target_columns = np.arange(len(indices))
        row = first_row + i
        batch.policy_indices[row, : len(indices)] = indices
        batch.move_counts[row] = len(indices)
        batch.targets[row, target_columns] = samples.target_weights[entries]
