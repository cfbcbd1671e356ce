"""The shared-trunk architecture: its first weights, its ONNX graph and its gradient.

`crazyengine.sparse.forward` describes it, and computes the same as the graph.
"""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import TensorProto, helper

from crazyengine.interfaces import INPUT, POLICY, VALUE
from crazyengine.jit import Array
from crazyengine.jit.alignment import cache_aligned
from crazyengine.rules.moves import MAX_MOVES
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
    SharedTrunk,
    array_shapes,
)
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.move_features import FEATURES_PER_MOVE
from DeepCrazyhouse.backends.base import Targets
from DeepCrazyhouse.backends.optimizers import Optimizer
from DeepCrazyhouse.kinds.sparse.architecture import OpenDenseLayers, PositionResults, TrainableArchitecture
from DeepCrazyhouse.kinds.sparse.kernels import PolicyResults, gather_hidden, scatter_hidden, train_policy
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import BATCH_AXIS, GraphBuilder, Tensor

_QUERY = "query_out"  # The second output of the dense layers.
_TABLE_DEVIATION = 0.03  # Of a new table's weights. A sum of a hundred rows then starts well below 1.
_OUTPUT_GAIN = 0.3
_TO_THE_END = 2**31 - 1


def _new_arrays(layout: FeatureLayout, width: int, seed: int) -> dict[str, Array]:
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
    return {VALUE: value, _QUERY: linear(QUERY_LAYER, active)}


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


def _graph(arrays: Mapping[str, Array]) -> onnx.ModelProto:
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
    query = builder.reshape("policy.query_column", dense_outputs[_QUERY], [QUERY_UNITS, 1])
    logits = builder.flatten("policy.logits", builder.op("MatMul", "policy.products", keys, query), features=1)

    model = builder.finish({VALUE: dense_outputs[VALUE], POLICY: logits})
    # Unlike planes, the input holds integers, and its length and that of the policy depend on the batch.
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info(INPUT, TensorProto.UINT16, [BATCH_AXIS, "features"]))
    model.graph.output[1].CopyFrom(helper.make_tensor_value_info(POLICY, TensorProto.FLOAT, [BATCH_AXIS, "moves"]))
    models.declare_learned(model, [POSITION_TABLE, MOVE_TABLE, HIDDEN_BIAS])
    return model


def _count_flops(arrays: Mapping[str, Array]) -> int:
    """Count the operations of a forward pass, for a position of typical size: 80 features and 40 moves."""
    width = len(arrays[HIDDEN_BIAS])
    dense = 2 * (width * (VALUE_UNITS + QUERY_UNITS) + VALUE_UNITS)
    return 80 * width + dense + 40 * (FEATURES_PER_MOVE + 2) * QUERY_UNITS


class _SharedTrunkGradient:
    """Implements Gradient. Kernels gather and scatter the tables' rows, around a framework's dense layers."""

    def __init__(self, optimizer: Optimizer, open_dense_layers: OpenDenseLayers) -> None:
        self._optimizer = optimizer
        builder = GraphBuilder([len(optimizer.weights[HIDDEN_BIAS])])
        dense_graph = builder.finish(_add_dense_layers(builder, builder.input, optimizer.weights))
        self._dense_layers = open_dense_layers(dense_graph, optimizer)
        self._keys = cache_aligned(np.zeros((MAX_MOVES, QUERY_UNITS), np.float32))
        self._logits = np.zeros(MAX_MOVES, np.float32)

    def __call__(self, encoded: Array, targets: Targets, loss_factors: Mapping[str, float]) -> PositionResults:
        weights = self._optimizer.weights
        gradients = self._optimizer.gradients
        rows = len(encoded)
        hidden = np.empty((rows, len(weights[HIDDEN_BIAS])), np.float32)
        gather_hidden(weights[POSITION_TABLE], weights[HIDDEN_BIAS], encoded, hidden)
        values, queries = self._dense_layers.forward(hidden)

        policy = PolicyResults(
            query_gradient=np.empty_like(queries), losses=np.empty((rows,), np.float32), is_right=np.empty(rows, bool)
        )
        train_policy(
            table=weights[MOVE_TABLE],
            queries=queries,
            encoded=encoded,
            targets=targets.policy,
            loss_factor=loss_factors["policy_loss"] / rows,
            table_gradient=gradients[MOVE_TABLE],
            results=policy,
            keys=self._keys,
            logits=self._logits,
        )
        gradients[MOVE_TABLE][NO_FEATURE] = 0  # A move has this row in place of a feature that needs a missing king.

        errors = values - targets.value
        value_gradient = np.float32(2 * loss_factors["value_loss"] / rows) * errors * targets.value_weight
        hidden_gradient = self._dense_layers.backward(value_gradient, policy.query_gradient)
        scatter_hidden(hidden_gradient, encoded, gradients[POSITION_TABLE])
        hidden_gradient.sum(axis=0, out=gradients[HIDDEN_BIAS])

        losses = {"policy_loss": policy.losses[:, None], "value_loss": errors**2 * targets.value_weight}
        return PositionResults(losses, policy.is_right[:, None])


SHARED_TRUNK = TrainableArchitecture(
    weights=SharedTrunk,
    scales_of_table=SCALES_OF_TABLE,
    new_arrays=_new_arrays,
    graph=_graph,
    count_flops=_count_flops,
    open_gradient=_SharedTrunkGradient,
)
