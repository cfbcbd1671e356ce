"""Xiangqi's samples and batches, in NumPy."""

from typing import TYPE_CHECKING

import numpy as np

from crazyengine.encoding.xiangqi import XIANGQI_LAYOUT, XIANGQI_POSITION, flipped
from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.xiangqi import rules

if TYPE_CHECKING:
    from DeepCrazyhouse.data.loader.batches import Batch, SampleRows


def replay(games: Games, labels: Array) -> Array:
    """The position before each move. `labels` are those moves, and are turned to the mover's side."""
    positions, moves = np.empty(len(games.moves), XIANGQI_POSITION), iter(enumerate(games.moves.tolist()))
    for setup, length in zip(games.setup_ids, games.lengths, strict=True):
        p = games.setups[setup].position.copy()[0]
        for _ in range(length):
            row, move = next(moves)
            positions[row] = p
            rules.play(p, move)
    labels[:] = np.where(positions["side"], flipped(labels, 0), labels)
    return positions


def fill(draw: "SampleRows", index: Array, masks: bool, batch: "Batch", first: int) -> None:
    samples, rows, out = draw.samples, draw.rows, slice(first, first + len(draw.rows))
    positions = batch.positions[out] = samples.positions[rows]
    positions["board"][draw.mirrored] = positions["board"][draw.mirrored, :, ::-1]
    batch.planes[out] = XIANGQI_LAYOUT.encode(positions).reshape(batch.planes[out].shape)
    batch.results[out], batch.evals[out] = samples.results[rows], samples.evals[rows]
    batch.plies_left[out] = samples.plies_left[rows]
    mirror = flipped(np.arange(len(index)), 1)
    for k, (p, start, length) in enumerate(
        zip(positions, draw.target_starts[rows], samples.target_lengths[rows], strict=True)
    ):
        labels = samples.target_labels[start : start + length]
        wanted = index[mirror[labels] if draw.mirrored[k] else labels]
        moves = wanted
        if masks:
            legal = rules.legal_moves(rules.fen_of(p))
            moves = np.union1d(wanted, index[flipped(legal, 0) if p["side"] else legal])
        batch.moves[first + k, : len(moves)], batch.move_counts[first + k] = moves, len(moves)
        places = np.searchsorted(moves, wanted) if masks else slice(length)
        batch.targets[first + k, places] = samples.target_weights[start : start + length]


def augment(x: Array, y_policy: Array) -> None:
    """Swap left and right in xiangqi planes and their flat or map policies, in place. Either may be one or many."""
    if x.shape[-3:] != XIANGQI_LAYOUT.shape:
        raise InputError(f"augment is for xiangqi planes of {XIANGQI_LAYOUT.shape}, not {x.shape[-3:]}.")
    order = XIANGQI_LAYOUT.policy_of_size(y_policy.shape[-1])
    x[...] = x[..., ::-1]
    y_policy[...] = y_policy[..., order.index[flipped(order.labels, 1)]] * (order.labels > 0)
