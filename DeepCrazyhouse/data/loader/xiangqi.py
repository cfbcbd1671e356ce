"""Filling a batch with xiangqi samples, in NumPy."""

import numpy as np

from crazyengine.encoding.xiangqi import XIANGQI_LAYOUT, flip_moves
from crazyengine.jit import Array
from DeepCrazyhouse.data.loader.records import Batch, SampleRows
from DeepCrazyhouse.data.xiangqi import rules


def fill(draw: SampleRows, index: Array, masks: bool, batch: Batch, first: int) -> None:
    samples, rows, out = draw.samples, draw.rows, slice(first, first + len(draw.rows))
    positions = batch.positions[out] = samples.positions[rows]
    positions["board"][draw.mirrored] = positions["board"][draw.mirrored, :, ::-1]
    batch.planes[out] = XIANGQI_LAYOUT.encode(positions).reshape(batch.planes[out].shape)
    batch.results[out], batch.evals[out] = samples.results[rows], samples.evals[rows]
    batch.plies_left[out] = samples.plies_left[rows]
    mirror = flip_moves(np.arange(len(index)), 1)
    for k, (p, start, length) in enumerate(
        zip(positions, draw.target_starts[rows], samples.target_lengths[rows], strict=True)
    ):
        labels = samples.target_labels[start : start + length]
        wanted = index[mirror[labels] if draw.mirrored[k] else labels]
        moves = wanted
        if masks:
            legal = rules.legal_moves(rules.fen_of(p))
            moves = np.union1d(wanted, index[flip_moves(legal, 0) if p["side"] else legal])
        batch.moves[first + k, : len(moves)], batch.move_counts[first + k] = moves, len(moves)
        places = np.searchsorted(moves, wanted) if masks else slice(length)
        batch.targets[first + k, places] = samples.target_weights[start : start + length]
