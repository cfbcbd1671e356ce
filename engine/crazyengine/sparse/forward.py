"""The forward pass of the shared-trunk architecture.

The position's features pick rows of one table, whose sum goes through a ReLU. The last of these hidden units are
*gates*, each of which multiplies one of the units before them. From the units, two small dense layers give the chances
of a loss, a draw and a win, and the *pace*, which is lower for a win that is far away. The value is the expectation
times the pace.

Another dense layer gives a *query*. A move's features pick rows of a second table, whose sum is its *key*. The second
half of that goes through a ReLU. The move's logit is the dot product of key and query.

The shapes of a model's arrays say what it has. Those of the first release have no gates, only the first half of the
key, and a single output, whose tanh is the value.

Nothing is updated incrementally, since one move changes the attacks all over the board.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from crazyengine.jit import Array, as_float64, inline, lanes, unsigned
from crazyengine.jit.lanes import LANES, Lanes
from crazyengine.rules.bitboards import lsb
from crazyengine.search.tree import Outlook
from crazyengine.sparse.architecture import ModelArrays
from crazyengine.sparse.layers import apply_gates, key_of_move, logit_of_move, sum_rows
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.move_features import MoveFeatures

VALUE_UNITS = LANES
KEY_UNITS = 2 * LANES
OUTPUTS = 4  # The logits of a loss, a draw, a win and the pace.
LEAKY_SLOPE = 0.1  # Of the value's hidden layer, whose few units must not die.

_HEAD_UNITS = VALUE_UNITS + KEY_UNITS  # The activations begin with those of both heads.

# The names of a sparse model's arrays. Each dense layer has a NAME.weight of [outputs, inputs] and a NAME.bias.
POSITION_TABLE = "position.table"
MOVE_TABLE = "move.table"
HIDDEN_BIAS = "position.bias"
VALUE_LAYER = "value.hidden"
OUTPUT_LAYER = "value.output"
QUERY_LAYER = "policy.query"
# Only an int8 model has these, with a float32 for each column of a table, and for each output of a layer.
SCALES_OF_TABLE = {POSITION_TABLE: "position.scales", MOVE_TABLE: "move.scales"}
# The first release left the layers in float32.
SCALES_OF_LAYER = {f"{layer}.weight": f"{layer}.scales" for layer in (VALUE_LAYER, QUERY_LAYER)}


class TrunkSizes(NamedTuple):
    width: int  # Of the position table: the units and the gates.
    gates: int
    key_units: int
    outputs: int

    def array_shapes(self, layout: FeatureLayout) -> dict[str, tuple[int, ...]]:
        """Return the shapes of a float32 network's arrays."""
        shapes: dict[str, tuple[int, ...]] = {
            POSITION_TABLE: (layout.position_rows, self.width),
            MOVE_TABLE: (layout.move_rows, self.key_units),
            HIDDEN_BIAS: (self.width,),
        }
        units = self.width - self.gates
        layers = {
            VALUE_LAYER: (VALUE_UNITS, units),
            OUTPUT_LAYER: (self.outputs, VALUE_UNITS),
            QUERY_LAYER: (self.key_units, units),
        }
        for layer, (outputs, inputs) in layers.items():
            shapes[f"{layer}.weight"] = (outputs, inputs)
            shapes[f"{layer}.bias"] = (outputs,)
        return shapes


def _sizes_of(arrays: ModelArrays) -> TrunkSizes:
    width = arrays.size_of(HIDDEN_BIAS, range(LANES, 1 << 16, LANES))
    weights = arrays.size_of(f"{VALUE_LAYER}.weight", range(width * VALUE_UNITS // 2, width * VALUE_UNITS + 1))
    return TrunkSizes(
        width=width,
        gates=width - weights // VALUE_UNITS,
        key_units=arrays.size_of(f"{QUERY_LAYER}.bias", (LANES, KEY_UNITS)),
        outputs=arrays.size_of(f"{OUTPUT_LAYER}.bias", (1, OUTPUTS)),
    )


class SharedTrunk(NamedTuple):
    """The SparseWeights of this architecture. The tables and `head_weights` may be int8, and the rest is float32."""

    position_table: Array  # [rows, width]
    position_scales: Array  # [width]: what one step of each column of the table is worth.
    hidden_bias: Array  # [width]
    # These three are the value's hidden layer and then the query, which has the move table's scales multiplied in.
    head_weights: Array  # [units, VALUE_UNITS + key units]
    head_scales: Array
    head_bias: Array
    output_weights: Array  # [outputs, VALUE_UNITS]
    output_bias: Array
    move_table: Array  # [rows, key units]

    @classmethod
    def from_arrays(cls, arrays: ModelArrays, layout: FeatureLayout) -> Self:
        sizes = _sizes_of(arrays)
        checked = {}
        for key, shape in sizes.array_shapes(layout).items():
            if key in SCALES_OF_TABLE:
                scales = SCALES_OF_TABLE[key]
                is_int8 = SCALES_OF_TABLE[POSITION_TABLE] in arrays
                checked[key] = arrays.table(key, shape, np.int8 if is_int8 else np.float32)
                checked[scales] = arrays.get(scales, shape[1:]) if is_int8 else np.ones(shape[1:], np.float32)
            elif key in SCALES_OF_LAYER:
                scales = SCALES_OF_LAYER[key]
                is_int8 = f"{VALUE_LAYER}.scales" in arrays
                checked[key] = arrays.get(key, shape, np.int8 if is_int8 else np.float32)
                checked[scales] = arrays.get(scales, (shape[0], 1)) if is_int8 else np.ones((shape[0], 1), np.float32)
            else:
                checked[key] = arrays.get(key, shape)

        def of_both_heads(part: str) -> Array:
            return np.concatenate([checked[f"{layer}.{part}"].T for layer in (VALUE_LAYER, QUERY_LAYER)], axis=-1)

        move_scales = np.concatenate([np.ones(VALUE_UNITS, np.float32), checked[SCALES_OF_TABLE[MOVE_TABLE]]])
        missing_half = (0, KEY_UNITS - sizes.key_units)  # Its query is zero.
        return cls(
            position_table=checked[POSITION_TABLE],
            position_scales=checked[SCALES_OF_TABLE[POSITION_TABLE]],
            hidden_bias=checked[HIDDEN_BIAS],
            head_weights=of_both_heads("weight"),
            head_scales=np.pad(of_both_heads("scales")[0] * move_scales, missing_half),
            head_bias=np.pad(of_both_heads("bias") * move_scales, missing_half),
            output_weights=checked[f"{OUTPUT_LAYER}.weight"],
            output_bias=checked[f"{OUTPUT_LAYER}.bias"],
            move_table=checked[MOVE_TABLE],
        )

    @property
    def activation_size(self) -> int:
        return _HEAD_UNITS + len(self.hidden_bias)

    @property
    def knows_draws(self) -> bool:
        return len(self.output_bias) == OUTPUTS

    @inline
    def activate(self, features: Array, count: int, activations: Array) -> None:
        hidden = activations[_HEAD_UNITS:]
        sum_rows(self.position_table, features[:count], hidden)
        for start in range(0, len(hidden), LANES):
            sums = lanes.load(hidden, start)
            sums = lanes.multiply_add(
                sums, lanes.load(self.position_scales, start), lanes.load(self.hidden_bias, start)
            )
            lanes.store(hidden, start, lanes.maximum(sums, lanes.broadcast(0)))
        units = len(self.head_weights)
        apply_gates(hidden[:units], hidden[units:])
        _compute_heads(self, hidden, activations)

    @inline
    def evaluate(self, activations: Array) -> Outlook:
        if len(self.output_bias) == 1:
            value = math.tanh(_output(self, activations, 0))
            return Outlook(value, value, 0.0)
        loss = _output(self, activations, 0)
        draw = _output(self, activations, 1)
        win = _output(self, activations, 2)
        highest = max(loss, draw, win)
        loss = math.exp(loss - highest)
        draw = math.exp(draw - highest)
        win = math.exp(win - highest)
        expectation = (win - loss) / (loss + draw + win)
        pace = 1 / (1 + math.exp(-_output(self, activations, 3)))
        return Outlook(expectation * pace, expectation, draw / (loss + draw + win))

    @inline
    def logits(self, activations: Array, moves: MoveFeatures, logits: Array) -> None:
        query = (lanes.load(activations, VALUE_UNITS), lanes.load(activations, VALUE_UNITS + LANES))
        for i in range(len(logits)):
            logits[i] = logit_of_move(key_of_move(self.move_table, moves, i), query)


@inline
def _compute_heads(weights: SharedTrunk, hidden: Array, activations: Array) -> None:
    """Apply the first layer of both heads. Most hidden units are zero, and only the others are multiplied."""
    of_value = lanes.broadcast(0)
    first_of_query = lanes.broadcast(0)
    second_of_query = lanes.broadcast(0)
    units = len(weights.head_weights)
    for start in range(0, units, LANES):
        active = lanes.positive(lanes.load(hidden, start)) & ((1 << min(units - start, LANES)) - 1)
        while active:
            unit = unsigned(start + lsb(active))
            active &= active - 1
            factor = lanes.broadcast(hidden[unit])
            row = weights.head_weights[unit]
            of_value = lanes.multiply_add(factor, lanes.to_float(lanes.load(row, 0)), of_value)
            first_of_query = lanes.multiply_add(factor, lanes.to_float(lanes.load(row, LANES)), first_of_query)
            second_of_query = lanes.multiply_add(
                factor, lanes.to_float(lanes.load(row, len(row) - LANES)), second_of_query
            )
    of_value = _scaled_head(weights, of_value, 0)
    lanes.store(activations, 0, lanes.maximum(of_value, lanes.multiply(of_value, lanes.broadcast(LEAKY_SLOPE))))
    lanes.store(activations, LANES, _scaled_head(weights, first_of_query, LANES))
    lanes.store(activations, 2 * LANES, _scaled_head(weights, second_of_query, 2 * LANES))


@inline
def _scaled_head(weights: SharedTrunk, sums: Lanes, start: int) -> Lanes:
    return lanes.multiply_add(sums, lanes.load(weights.head_scales, start), lanes.load(weights.head_bias, start))


@inline
def _output(weights: SharedTrunk, activations: Array, output: int) -> float:
    products = lanes.multiply(lanes.load(activations, 0), lanes.load(weights.output_weights[output], 0))
    return as_float64(lanes.total(products) + weights.output_bias[output])
