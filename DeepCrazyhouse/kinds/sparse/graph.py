"""The sparse network as an ONNX graph. `crazyengine.sparse.forward` describes it, and computes the same."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper
from pydantic import Field

from crazyengine.interfaces import INPUT, POLICY, VALUE
from crazyengine.jit import Array
from crazyengine.jit.lanes import LANES
from crazyengine.sparse.attack_maps import MAX_POSITION_FEATURES, NO_FEATURE
from crazyengine.sparse.forward import (
    HIDDEN_BIAS,
    LEAKY_SLOPE,
    MOVE_TABLE,
    OUTPUT_LAYER,
    POSITION_TABLE,
    QUERY_LAYER,
    QUERY_UNITS,
    SCALES_OF_TABLE,
    VALUE_LAYER,
    VALUE_UNITS,
    array_shapes,
)
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.move_features import FEATURES_PER_MOVE
from DeepCrazyhouse.kinds.base import ShapeSettings
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import BATCH_AXIS, GraphBuilder, Tensor

QUERY = "query_out"  # The second output of `dense_layers`.

_DEFAULT_WIDTH = 128
_TABLE_DEVIATION = 0.03  # Of a new table's weights. A sum of a hundred rows then starts well below 1.
_OUTPUT_GAIN = 0.3
_TO_THE_END = 2**31 - 1


class SparseShape(ShapeSettings):
    """The settings that shape a sparse network."""

    width: int | None = Field(default=None, ge=LANES, le=4096, multiple_of=LANES)  # The number of hidden units.


def full_shape(shape: SparseShape) -> dict[str, Any]:
    return {"model_type": shape.model_type, "width": shape.width or _DEFAULT_WIDTH}


def build_graph(shape: SparseShape, layout: FeatureLayout, seed: int) -> onnx.ModelProto:
    return sparse_graph(new_sparse_arrays(layout, shape.width or _DEFAULT_WIDTH, seed))


def new_sparse_arrays(layout: FeatureLayout, width: int, seed: int) -> dict[str, Array]:
    rng = np.random.default_rng(seed)
    arrays = {name: np.zeros(shape) for name, shape in array_shapes(layout, width).items()}
    for table in (POSITION_TABLE, MOVE_TABLE):
        arrays[table] = rng.normal(0, _TABLE_DEVIATION, arrays[table].shape)
        arrays[table][NO_FEATURE] = 0
    for layer, gain in ((VALUE_LAYER, 1), (OUTPUT_LAYER, _OUTPUT_GAIN), (QUERY_LAYER, 1)):
        outputs, inputs = arrays[f"{layer}.weight"].shape
        arrays[f"{layer}.weight"] = rng.normal(0, gain / np.sqrt(inputs), (outputs, inputs))
    # With this, the move table's first column starts out as each feature's own bias, whatever the position.
    arrays[f"{QUERY_LAYER}.bias"][0] = 1
    return {name: values.astype(np.float32) for name, values in arrays.items()}


def _add_dense_layers(builder: GraphBuilder, hidden: Tensor, arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    def linear(name: str, x: Tensor) -> Tensor:
        parameters = [builder.array(key, arrays[key]) for key in (f"{name}.weight", f"{name}.bias")]
        return builder.op("Gemm", name, x, *parameters, width=len(arrays[f"{name}.bias"]), transB=1)

    active = builder.relu(hidden)
    units = builder.op("LeakyRelu", f"{VALUE_LAYER}.relu", linear(VALUE_LAYER, active), alpha=LEAKY_SLOPE)
    value = builder.op("Tanh", "value", linear(OUTPUT_LAYER, units))
    return {VALUE: value, QUERY: linear(QUERY_LAYER, active)}


def dense_layers(arrays: Mapping[str, Array]) -> onnx.ModelProto:
    """Return the part of the network that a framework trains: from the hidden units to the value and the query."""
    builder = GraphBuilder([len(arrays[HIDDEN_BIAS])])
    return builder.finish(_add_dense_layers(builder, builder.input, arrays))


def _add_row_sums(builder: GraphBuilder, table: str, features: Tensor, arrays: Mapping[str, Array]) -> Tensor:
    """Add up the rows that the last axis of `features` names. An int8 table's rows are added as integers."""
    name = table.partition(".")[0]
    rows = builder.op("Gather", f"{name}.rows", builder.array(table, arrays[table]), features)
    feature_axis = builder.array(f"{name}.feature_axis", [-2])
    if arrays[table].dtype != np.int8:
        return builder.op("ReduceSum", f"{name}.sum", rows, feature_axis, keepdims=0)
    widened = builder.op("Cast", f"{name}.widened", rows, to=TensorProto.INT32)
    integer_sum = builder.op("ReduceSum", f"{name}.integer_sum", widened, feature_axis, keepdims=0)
    steps = builder.op("Cast", f"{name}.steps", integer_sum, to=TensorProto.FLOAT)
    scales = SCALES_OF_TABLE[table]
    return builder.op("Mul", f"{name}.sum", steps, builder.array(scales, arrays[scales]))


def sparse_graph(arrays: Mapping[str, Array]) -> onnx.ModelProto:
    """Return the whole network with these float32 or int8 arrays. It takes the rows that a FeatureLayout encodes."""
    builder = GraphBuilder([MAX_POSITION_FEATURES])
    features = builder.op("Cast", "features", builder.input, to=TensorProto.INT32)

    bounds = builder.slice_bounds("position.features", axis=1, begin=0, end=MAX_POSITION_FEATURES)
    position_features = builder.op("Slice", "position.features", features, *bounds)
    position_sum = _add_row_sums(builder, POSITION_TABLE, position_features, arrays)
    hidden = builder.op("Add", "position.hidden", position_sum, builder.array(HIDDEN_BIAS, arrays[HIDDEN_BIAS]))
    dense_outputs = _add_dense_layers(builder, hidden, arrays)

    bounds = builder.slice_bounds("move.features", axis=1, begin=MAX_POSITION_FEATURES, end=_TO_THE_END)
    move_features = builder.op("Slice", "move.features", features, *bounds)
    move_features = builder.reshape("move.features_by_move", move_features, [-1, FEATURES_PER_MOVE])
    keys = _add_row_sums(builder, MOVE_TABLE, move_features, arrays)
    query = builder.reshape("policy.query_column", dense_outputs[QUERY], [QUERY_UNITS, 1])
    logits = builder.flatten("policy.logits", builder.op("MatMul", "policy.products", keys, query), features=1)

    model = builder.finish({VALUE: dense_outputs[VALUE], POLICY: logits})
    # Unlike planes, the input holds integers, and its length and that of the policy depend on the batch.
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info(INPUT, TensorProto.UINT16, [BATCH_AXIS, "features"]))
    model.graph.output[1].CopyFrom(helper.make_tensor_value_info(POLICY, TensorProto.FLOAT, [BATCH_AXIS, "moves"]))
    models.declare_learned(model, [POSITION_TABLE, MOVE_TABLE, HIDDEN_BIAS])
    return model


def count_flops(model: onnx.ModelProto) -> int:
    """Count the operations of a forward pass, for a position of typical size: 80 features and 40 moves."""
    width = len(models.arrays(model)[HIDDEN_BIAS])
    dense = 2 * (width * (VALUE_UNITS + QUERY_UNITS) + VALUE_UNITS)
    return 80 * width + dense + 40 * (FEATURES_PER_MOVE + 2) * QUERY_UNITS
