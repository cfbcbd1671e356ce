"""The kernels that compute the gradients of a sparse network's two tables. Several threads may share each of them.

A framework's embedding layer would first copy every row that a batch names, and is many times slower.
"""

import math
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline, kernel, lanes, unsigned
from crazyengine.jit.alignment import cache_aligned
from crazyengine.jit.crew import Stripe
from crazyengine.jit.exponential import quick_exp
from crazyengine.jit.lanes import LANES, Lanes
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.sparse.attack_maps import NO_FEATURE
from crazyengine.sparse.layers import apply_gates, key_of_move, logit_of_move, sum_rows
from crazyengine.sparse.layout import EncodedRows, count_moves, count_position_features, move_features_of
from crazyengine.sparse.move_features import MoveFeatures, feature_of_move


@kernel
def gather_units(table: Array, bias: Array, encoded: EncodedRows, hidden: Array, units: Array, stripe: Stripe) -> None:
    """Write each position's hidden layer after its ReLU, and the units that remain once the gates have been applied."""
    for row in range(stripe.first, len(hidden), stripe.step):
        sums = hidden[row]
        sum_rows(table, encoded.rows[row][: count_position_features(encoded, row)], sums)
        for column in range(len(sums)):
            sums[column] = max(sums[column] + bias[column], np.float32(0))
        own_units = units[row]
        for column in range(len(own_units)):
            own_units[column] = sums[column]
        apply_gates(own_units, sums[len(own_units) :])


@kernel
def back_through_gates(unit_gradient: Array, hidden: Array, stripe: Stripe) -> None:
    """Replace the hidden layer that `gather_units` wrote by the gradient of its sums."""
    unit_count = unit_gradient.shape[1]
    plain_count = 2 * unit_count - hidden.shape[1]
    zero = np.float32(0)
    for row in range(stripe.first, len(hidden), stripe.step):
        plain = hidden[row][:plain_count]
        of_plain = unit_gradient[row]
        for i in range(len(plain)):
            gradient = of_plain[i]
            plain[i] = gradient if plain[i] > 0 else zero
        gated = hidden[row][plain_count:unit_count]
        gates = hidden[row][unit_count:]
        of_products = unit_gradient[row][plain_count:]
        for i in range(len(gates)):
            of_gated = of_products[i] * gates[i]
            of_gate = of_products[i] * gated[i]
            gated[i] = of_gated if gated[i] > 0 else zero
            gates[i] = of_gate if gates[i] > 0 else zero


class FeatureIndex(NamedTuple):
    """For each row of the position table, the positions of a batch that have its feature."""

    starts: Array  # Those of the row `r` are `positions[starts[r] : starts[r + 1]]`.
    positions: Array


@kernel
def _sort_by_feature(encoded: EncodedRows, index: FeatureIndex) -> None:
    # This is a counting sort. Each row's count is noted two places on, and ends up as the next row's start.
    starts = index.starts
    for row in range(len(encoded.rows)):
        features = encoded.rows[row]
        for i in range(count_position_features(encoded, row)):
            starts[unsigned(features[i] + 2)] += 1
    for feature in range(1, len(starts)):
        starts[feature] += starts[feature - 1]
    for row in range(len(encoded.rows)):
        features = encoded.rows[row]
        for i in range(count_position_features(encoded, row)):
            place = starts[unsigned(features[i] + 1)]
            starts[unsigned(features[i] + 1)] = place + 1
            index.positions[place] = row


def index_features(encoded: EncodedRows, table_rows: int) -> FeatureIndex:
    positions = np.empty(len(encoded.rows) * encoded.position_slots, np.uint32)
    index = FeatureIndex(np.zeros(table_rows + 2, np.uint32), positions)
    _sort_by_feature(encoded, index)
    return index


@kernel
def sum_gradients(
    hidden_gradient: Array, index: FeatureIndex, gradient: Array, is_named: Array, stripe: Stripe
) -> None:
    """Write the position table's gradient. Only rows that this batch or the last one has named are touched."""
    for row in range(stripe.first, len(gradient), stripe.step):
        positions = index.positions[index.starts[row] : index.starts[row + 1]]
        if len(positions) or is_named[row]:
            sum_rows(hidden_gradient, positions, gradient[row])
        is_named[row] = len(positions) > 0


class PolicyScratch(NamedTuple):
    """Each array has a first axis for the threads."""

    table_gradients: Array  # They are zero between steps.
    keys: Array
    logits: Array

    @classmethod
    def allocate(cls, table: Array, threads: int) -> "PolicyScratch":
        shapes = (table.shape, (MAX_MOVES, 2 * LANES), (MAX_MOVES,))
        return cls(*(cache_aligned(np.zeros((threads, *shape), np.float32)) for shape in shapes))


class PolicyResults(NamedTuple):
    """What `train_policy` writes. Each array has one row for each position."""

    query_gradient: Array
    losses: Array  # The cross-entropy, times the sum of the target.
    is_right: Array  # Whether the likeliest move is the target's.


@inline
def _cross_entropy(logits: Array, target: Array) -> tuple[float, bool]:
    """Return the loss, and whether the likeliest move is the target's. The logits become their own gradients."""
    likeliest = 0
    highest_logit = logits[0]
    target_move = 0
    highest_target = target[0]
    for i in range(len(logits)):
        likeliest = i if logits[i] > highest_logit else likeliest
        highest_logit = max(highest_logit, logits[i])
        target_move = i if target[i] > highest_target else target_move
        highest_target = max(highest_target, target[i])

    target_sum = np.float32(0)
    target_logit = np.float32(0)
    for i in range(len(logits)):
        target_sum += target[i]
        target_logit += target[i] * (logits[i] - highest_logit)
    weights = logits
    for i in range(len(logits)):
        weights[i] = quick_exp(logits[i] - highest_logit)
    total_weight = np.float32(0)
    for i in range(len(logits)):
        total_weight += weights[i]
    for i in range(len(logits)):
        logits[i] = weights[i] * (target_sum / total_weight) - target[i]
    return float(target_sum * math.log(total_weight) - target_logit), likeliest == target_move


@inline
def _add_to_rows(gradient: Array, moves: MoveFeatures, move: int, linear: Lanes, rectified: Lanes) -> None:
    last = gradient.shape[1] - LANES
    for slot in range(len(moves.slot_starts)):
        row = gradient[unsigned(feature_of_move(moves, move, slot))]
        lanes.store(row, 0, lanes.add(lanes.load(row, 0), linear))
        lanes.store(row, last, lanes.add(lanes.load(row, last), rectified))


@kernel
def train_policy(
    table: Array,
    queries: Array,
    encoded: EncodedRows,
    targets: Array,
    loss_factor: float,
    results: PolicyResults,
    scratch: PolicyScratch,
    stripe: Stripe,
) -> None:
    """Compute the policy's loss and, times `loss_factor`, its gradients. Each thread adds to its own for the table.

    Both passes over a position follow at once, while its rows are still in the cache.
    """
    zero = lanes.broadcast(0)
    last = table.shape[1] - LANES
    keys = scratch.keys[stripe.first]
    table_gradient = scratch.table_gradients[stripe.first]
    for row in range(stripe.first, len(queries), stripe.step):
        moves = move_features_of(encoded, row)
        logits = scratch.logits[stripe.first][: count_moves(moves)]
        query = (lanes.load(queries[row], 0), lanes.load(queries[row], last) if last else zero)
        for i in range(len(logits)):
            key = key_of_move(table, moves, i)
            lanes.store(keys[i], 0, key[0])
            lanes.store(keys[i], LANES, key[1])
            logits[i] = logit_of_move(key, query)
        results.losses[row], results.is_right[row] = _cross_entropy(logits, targets[row])

        of_linear = zero
        of_rectified = zero
        for i in range(len(logits)):
            of_logit = lanes.broadcast(np.float32(loss_factor) * logits[i])
            rectified = lanes.load(keys[i], LANES)
            of_linear = lanes.multiply_add(of_logit, lanes.load(keys[i], 0), of_linear)
            of_rectified = lanes.multiply_add(of_logit, rectified, of_rectified)
            through_relu = lanes.where_positive(rectified, lanes.multiply(of_logit, query[1]), zero)
            _add_to_rows(table_gradient, moves, i, lanes.multiply(of_logit, query[0]), through_relu)
        # A key without a second half has `last` at 0, so the order matters.
        lanes.store(results.query_gradient[row], last, of_rectified)
        lanes.store(results.query_gradient[row], 0, of_linear)


@kernel
def collect_move_gradient(parts: Array, gradient: Array, is_named: Array, stripe: Stripe) -> None:
    """Sum the threads' gradients of the move table, and clear them."""
    zero = lanes.broadcast(0)
    for row in range(stripe.first, len(gradient), stripe.step):
        was_named = is_named[row]
        is_named[row] = False
        for start in range(0, gradient.shape[1], LANES):
            total = zero
            for part in range(len(parts)):
                total = lanes.add(total, lanes.load(parts[part][row], start))
            is_zero = lanes.total(lanes.multiply(total, total)) == 0
            if not is_zero:
                for part in range(len(parts)):
                    lanes.store(parts[part][row], start, zero)
            # A move has the row NO_FEATURE in place of a feature that needs a missing king.
            if (was_named or not is_zero) and row != NO_FEATURE:
                lanes.store(gradient[row], start, total)
                is_named[row] |= not is_zero
