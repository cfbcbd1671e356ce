"""The kernels that train a sparse network's two tables.

A framework's embedding layer would first copy every row that a batch names, and is many times slower.
"""

import math
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline, kernel, lanes
from crazyengine.jit.lanes import LANES, Lanes
from crazyengine.sparse.forward import sum_of_rows
from crazyengine.sparse.layout import count_moves, count_position_features, features_of_move
from crazyengine.sparse.move_features import FEATURES_PER_MOVE


@inline
def _add_to_rows(table: Array, features: Array, count: int, start: int, addend: Lanes) -> None:
    for i in range(count):
        row = table[features[i]]
        lanes.store(row, start, lanes.add(lanes.load(row, start), addend))


@kernel
def gather_hidden(table: Array, bias: Array, encoded: Array, hidden: Array) -> None:
    """Write each position's hidden units, before their ReLU."""
    for row in range(len(encoded)):
        count = count_position_features(encoded[row])
        for start in range(0, len(bias), LANES):
            total = sum_of_rows(table, encoded[row], count, start)
            lanes.store(hidden[row], start, lanes.add(total, lanes.load(bias, start)))


@kernel
def scatter_hidden(hidden_gradient: Array, encoded: Array, table_gradient: Array) -> None:
    """Add the gradient of each position's hidden units to the rows of its features."""
    for row in range(len(encoded)):
        count = count_position_features(encoded[row])
        for start in range(0, hidden_gradient.shape[1], LANES):
            _add_to_rows(table_gradient, encoded[row], count, start, lanes.load(hidden_gradient[row], start))


class PolicyResults(NamedTuple):
    """What `train_policy` writes. Each array has one row for each position."""

    query_gradient: Array
    losses: Array  # The cross-entropy, times the sum of the target.
    is_right: Array  # Whether the likeliest move is the target's.


@kernel
def train_policy(
    table: Array,
    queries: Array,
    encoded: Array,
    targets: Array,
    loss_factor: float,
    table_gradient: Array,
    results: PolicyResults,
    keys: Array,
    logits: Array,
) -> None:
    """Compute the policy's loss and, times `loss_factor`, its gradients. `keys` and `logits` are scratch.

    Both passes over a position follow at once, while its rows are still in the cache.
    """
    for row in range(len(encoded)):
        features = encoded[row]
        target = targets[row]
        move_count = count_moves(features)
        query = lanes.load(queries[row], 0)

        likeliest = 0
        target_move = 0
        for i in range(move_count):
            key = sum_of_rows(table, features_of_move(features, i), FEATURES_PER_MOVE, 0)
            lanes.store(keys[i], 0, key)
            logits[i] = lanes.total(lanes.multiply(key, query))
            likeliest = i if logits[i] > logits[likeliest] else likeliest
            target_move = i if target[i] > target[target_move] else target_move
        results.is_right[row] = likeliest == target_move

        highest_logit = logits[likeliest]
        total_weight = np.float32(0)
        target_sum = np.float32(0)
        target_logit = np.float32(0)
        weights = logits  # Each weight takes the place of its logit.
        for i in range(move_count):
            logit = logits[i] - highest_logit
            target_sum += target[i]
            target_logit += target[i] * logit
            weights[i] = math.exp(logit)
            total_weight += weights[i]
        results.losses[row] = target_sum * math.log(total_weight) - target_logit

        query_gradient = lanes.broadcast(0)
        weight_scale = target_sum / total_weight
        for i in range(move_count):
            logit_gradient = lanes.broadcast(np.float32(loss_factor) * (weights[i] * weight_scale - target[i]))
            query_gradient = lanes.multiply_add(logit_gradient, lanes.load(keys[i], 0), query_gradient)
            key_gradient = lanes.multiply(logit_gradient, query)
            _add_to_rows(table_gradient, features_of_move(features, i), FEATURES_PER_MOVE, 0, key_gradient)
        lanes.store(results.query_gradient[row], 0, query_gradient)
