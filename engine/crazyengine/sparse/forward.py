"""The forward pass of a sparse network.

The position's features pick rows of one table, whose sum goes through a ReLU. From these hidden units, two small dense
layers give the value, and another gives a *query*. A move's features pick rows of a second table, and its logit is the
dot product of their sum with the query.

The tables are float32 or int8. The rows of an int8 table are added as integers, and only their sum is scaled.
Nothing is updated incrementally, since one move changes the attacks all over the board.
"""

import math
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline, kernel, lanes, macro
from crazyengine.jit.lanes import LANES, Lanes
from crazyengine.rules.bitboards import lsb
from crazyengine.sparse.attack_maps import MAX_POSITION_FEATURES, NO_FEATURE
from crazyengine.sparse.move_features import FEATURES_PER_MOVE

# The value's hidden layer and the query each fill one set of lanes.
VALUE_UNITS = LANES
QUERY_UNITS = LANES
LEAKY_SLOPE = 0.1  # Of the value's hidden layer, whose few units must not die.

_BLOCK = 4 * LANES  # So many hidden units are summed in one pass over the features.


class SparseWeights(NamedTuple):
    """The weights in the form that the kernels want. All but the tables are float32."""

    position_table: Array  # [rows, width]
    position_scales: Array  # [width]: what one step of each column of the table is worth.
    hidden_bias: Array  # [width]
    value_weights: Array  # [width, VALUE_UNITS]
    value_bias: Array
    output_weights: Array  # [VALUE_UNITS]
    output_bias: Array  # [1]
    query_weights: Array  # [width, QUERY_UNITS]. The scales of the move table are multiplied into these two.
    query_bias: Array
    move_table: Array  # [rows, QUERY_UNITS]


@inline
def sum_of_rows(table: Array, features: Array, count: int, start: int) -> Lanes:
    """Add up the rows of the first `count` features, from the column `start` on."""
    total = lanes.load(table[features[0]], start)
    for i in range(1, count):
        total = lanes.add(total, lanes.load(table[features[i]], start))
    return total


@inline
def count_position_features(encoded: Array) -> int:
    count = 0
    for i in range(MAX_POSITION_FEATURES):
        count += encoded[i] != NO_FEATURE
    return count


@macro
def features_of_move(encoded: Array, move: int) -> Array:
    """An encoded row from the features of one of its moves on. The first of them is NO_FEATURE only in the padding."""
    return encoded[MAX_POSITION_FEATURES + FEATURES_PER_MOVE * move :]


@inline
def count_moves(encoded: Array) -> int:
    room = (len(encoded) - MAX_POSITION_FEATURES) // FEATURES_PER_MOVE
    count = 0
    while count < room and features_of_move(encoded, count)[0] != NO_FEATURE:
        count += 1
    return count


@inline
def _store_hidden(weights: SparseWeights, total: Lanes, start: int, hidden: Array) -> None:
    scales = lanes.load(weights.position_scales, start)
    bias = lanes.load(weights.hidden_bias, start)
    lanes.store(hidden, start, lanes.multiply_add(lanes.to_float(total), scales, bias))


@inline
def _compute_block(weights: SparseWeights, features: Array, count: int, start: int, hidden: Array) -> None:
    """Four sums at once read whole cache lines, and look each row up a quarter as often."""
    row = weights.position_table[features[0]]
    first = lanes.load(row, start)
    second = lanes.load(row, start + LANES)
    third = lanes.load(row, start + 2 * LANES)
    fourth = lanes.load(row, start + 3 * LANES)
    for i in range(1, count):
        row = weights.position_table[features[i]]
        first = lanes.add(first, lanes.load(row, start))
        second = lanes.add(second, lanes.load(row, start + LANES))
        third = lanes.add(third, lanes.load(row, start + 2 * LANES))
        fourth = lanes.add(fourth, lanes.load(row, start + 3 * LANES))
    _store_hidden(weights, first, start, hidden)
    _store_hidden(weights, second, start + LANES, hidden)
    _store_hidden(weights, third, start + 2 * LANES, hidden)
    _store_hidden(weights, fourth, start + 3 * LANES, hidden)


@inline
def compute_hidden(weights: SparseWeights, features: Array, count: int, hidden: Array) -> None:
    """Write the hidden units, before their ReLU."""
    in_whole_blocks = len(hidden) - len(hidden) % _BLOCK
    for start in range(0, in_whole_blocks, _BLOCK):
        _compute_block(weights, features, count, start, hidden)
    for start in range(in_whole_blocks, len(hidden), LANES):
        _store_hidden(weights, sum_of_rows(weights.position_table, features, count, start), start, hidden)


@inline
def _dense_after_relu(hidden: Array, weights: Array, bias: Array) -> Lanes:
    """The ReLU silences most hidden units, and only the others are multiplied."""
    total = lanes.load(bias, 0)
    for start in range(0, len(hidden), LANES):
        active = lanes.positive(lanes.load(hidden, start))
        while active:
            # An unsigned index spares Numba's test for a negative one.
            unit = np.uint32(start + lsb(active))
            total = lanes.multiply_add(lanes.broadcast(hidden[unit]), lanes.load(weights[unit], 0), total)
            active &= active - 1
    return total


@inline
def value_of(weights: SparseWeights, hidden: Array) -> float:
    units = _dense_after_relu(hidden, weights.value_weights, weights.value_bias)
    units = lanes.maximum(units, lanes.multiply(units, lanes.broadcast(LEAKY_SLOPE)))
    logit = lanes.total(lanes.multiply(units, lanes.load(weights.output_weights, 0))) + weights.output_bias[0]
    return math.tanh(logit)


@inline
def compute_logits(weights: SparseWeights, hidden: Array, move_features: Array, count: int, logits: Array) -> None:
    """Write the logits of `count` moves, whose features lie one after another."""
    query = _dense_after_relu(hidden, weights.query_weights, weights.query_bias)
    for i in range(count):
        key = sum_of_rows(weights.move_table, move_features[FEATURES_PER_MOVE * i :], FEATURES_PER_MOVE, 0)
        logits[i] = lanes.total(lanes.multiply(lanes.to_float(key), query))


@kernel
def evaluate_rows(weights: SparseWeights, encoded: Array, hidden: Array, values: Array, logits: Array) -> None:
    """Evaluate encoded positions. The logits of the padding are left as they are, and `hidden` is scratch."""
    for row in range(len(encoded)):
        features = encoded[row]
        compute_hidden(weights, features, count_position_features(features), hidden)
        values[row, 0] = value_of(weights, hidden)
        compute_logits(weights, hidden, features_of_move(features, 0), count_moves(features), logits[row])
