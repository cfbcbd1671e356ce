"""The forward pass of the shared-trunk architecture, which the bundled networks have.

The position's features pick rows of one table, whose sum goes through a ReLU. From these hidden units, two small dense
layers give the value, and another gives a *query*. A move's features pick rows of a second table, and its logit is the
dot product of their sum with the query.

The tables are float32 or int8. The rows of an int8 table are added as integers, and only their sum is scaled.
Nothing is updated incrementally, since one move changes the attacks all over the board.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from crazyengine.jit import Array, inline, kernel, lanes
from crazyengine.jit.lanes import LANES, Lanes
from crazyengine.rules.bitboards import lsb
from crazyengine.sparse.architecture import ModelArrays
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.move_features import FEATURES_PER_MOVE

# The value's hidden layer and the query each fill one set of lanes.
VALUE_UNITS = LANES
QUERY_UNITS = LANES
LEAKY_SLOPE = 0.1  # Of the value's hidden layer, whose few units must not die.

_BLOCK = 4 * LANES  # So many hidden units are summed in one pass over the features.


# The names of a sparse model's arrays. Each dense layer has a NAME.weight of [outputs, inputs] and a NAME.bias.
POSITION_TABLE = "position.table"
MOVE_TABLE = "move.table"
HIDDEN_BIAS = "position.bias"
VALUE_LAYER = "value.hidden"
OUTPUT_LAYER = "value.output"
QUERY_LAYER = "policy.query"
# Only an int8 model has these, with a float32 for each column of the table.
SCALES_OF_TABLE = {POSITION_TABLE: "position.scales", MOVE_TABLE: "move.scales"}


def array_shapes(layout: FeatureLayout, width: int) -> dict[str, tuple[int, ...]]:
    """Return the shapes of a float32 network's arrays."""
    shapes: dict[str, tuple[int, ...]] = {
        POSITION_TABLE: (layout.position_rows, width),
        MOVE_TABLE: (layout.move_rows, QUERY_UNITS),
        HIDDEN_BIAS: (width,),
    }
    layers = {VALUE_LAYER: (VALUE_UNITS, width), OUTPUT_LAYER: (1, VALUE_UNITS), QUERY_LAYER: (QUERY_UNITS, width)}
    for layer, (outputs, inputs) in layers.items():
        shapes[f"{layer}.weight"] = (outputs, inputs)
        shapes[f"{layer}.bias"] = (outputs,)
    return shapes


class SharedTrunk(NamedTuple):
    """The SparseWeights of this architecture. All but the tables are float32. Its scratch is the hidden units."""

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

    @classmethod
    def from_arrays(cls, arrays: ModelArrays, layout: FeatureLayout) -> Self:
        width = arrays.size_of(HIDDEN_BIAS, multiple_of=LANES)
        is_int8 = SCALES_OF_TABLE[POSITION_TABLE] in arrays
        checked = {}
        for key, shape in array_shapes(layout, width).items():
            if key in SCALES_OF_TABLE:
                scales = SCALES_OF_TABLE[key]
                checked[key] = arrays.table(key, shape, np.int8 if is_int8 else np.float32)
                checked[scales] = arrays.get(scales, shape[1:]) if is_int8 else np.ones(shape[1:], np.float32)
            else:
                checked[key] = arrays.get(key, shape)
        move_scales = checked[SCALES_OF_TABLE[MOVE_TABLE]]
        return cls(
            position_table=checked[POSITION_TABLE],
            position_scales=checked[SCALES_OF_TABLE[POSITION_TABLE]],
            hidden_bias=checked[HIDDEN_BIAS],
            value_weights=checked[f"{VALUE_LAYER}.weight"].T,
            value_bias=checked[f"{VALUE_LAYER}.bias"],
            output_weights=checked[f"{OUTPUT_LAYER}.weight"][0],
            output_bias=checked[f"{OUTPUT_LAYER}.bias"],
            query_weights=checked[f"{QUERY_LAYER}.weight"].T * move_scales,
            query_bias=checked[f"{QUERY_LAYER}.bias"] * move_scales,
            move_table=checked[MOVE_TABLE],
        )

    @property
    def scratch_size(self) -> int:
        return len(self.hidden_bias)

    @inline
    def value(self, features: Array, count: int, hidden: Array) -> float:
        _compute_hidden(self, features, count, hidden)
        units = _dense_after_relu(hidden, self.value_weights, self.value_bias)
        units = lanes.maximum(units, lanes.multiply(units, lanes.broadcast(LEAKY_SLOPE)))
        logit = lanes.total(lanes.multiply(units, lanes.load(self.output_weights, 0))) + self.output_bias[0]
        return math.tanh(logit)

    @inline
    def logits(
        self, features: Array, count: int, hidden: Array, after_value: bool, move_features: Array, logits: Array
    ) -> None:
        if not after_value:
            _compute_hidden(self, features, count, hidden)
        query = _dense_after_relu(hidden, self.query_weights, self.query_bias)
        for i in range(len(logits)):
            key = sum_of_rows(self.move_table, move_features[FEATURES_PER_MOVE * i :], FEATURES_PER_MOVE, 0)
            logits[i] = lanes.total(lanes.multiply(lanes.to_float(key), query))


@inline
def sum_of_rows(table: Array, features: Array, count: int, start: int) -> Lanes:
    """Add up the rows of the first `count` features, from the column `start` on."""
    total = lanes.load(table[features[0]], start)
    for i in range(1, count):
        total = lanes.add(total, lanes.load(table[features[i]], start))
    return total


@inline
def _store_hidden(weights: SharedTrunk, total: Lanes, start: int, hidden: Array) -> None:
    scales = lanes.load(weights.position_scales, start)
    bias = lanes.load(weights.hidden_bias, start)
    lanes.store(hidden, start, lanes.multiply_add(lanes.to_float(total), scales, bias))


@inline
def _compute_block(weights: SharedTrunk, features: Array, count: int, start: int, hidden: Array) -> None:
    """Write _BLOCK hidden units. Four sums at once read whole cache lines, and look a row up a quarter as often."""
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


@kernel
def _compute_hidden(weights: SharedTrunk, features: Array, count: int, hidden: Array) -> None:
    """Write the hidden units, before their ReLU."""
    in_whole_blocks = len(hidden) - len(hidden) % _BLOCK
    for start in range(0, in_whole_blocks, _BLOCK):
        _compute_block(weights, features, count, start, hidden)
    for start in range(in_whole_blocks, len(hidden), LANES):
        _store_hidden(weights, sum_of_rows(weights.position_table, features, count, start), start, hidden)


@inline
def _dense_after_relu(hidden: Array, weights: Array, bias: Array) -> Lanes:
    """Apply the ReLU and a dense layer. Most hidden units are then zero, and only the others are multiplied."""
    total = lanes.load(bias, 0)
    for start in range(0, len(hidden), LANES):
        active = lanes.positive(lanes.load(hidden, start))
        while active:
            # An unsigned index spares Numba's test for a negative one.
            unit = np.uint32(start + lsb(active))
            total = lanes.multiply_add(lanes.broadcast(hidden[unit]), lanes.load(weights[unit], 0), total)
            active &= active - 1
    return total
