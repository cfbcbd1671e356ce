"""The shared-trunk architecture: its ONNX graph and its gradient.

`crazyengine.sparse.forward` describes it, and computes the same as the graph.
"""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import TensorProto, helper

from crazyengine.interfaces import INPUT, POLICY, VALUE, WDL
from crazyengine.jit import Array
from crazyengine.jit.alignment import aligned_zeros
from crazyengine.jit.lanes import LANES
from crazyengine.sparse.forward import (
    HIDDEN_BIAS,
    LEAKY_SLOPE,
    MOVE_TABLE,
    OUTPUT_LAYER,
    OUTPUTS,
    POSITION_TABLE,
    QUERY_LAYER,
    SCALES_OF_LAYER,
    SCALES_OF_TABLE,
    VALUE_LAYER,
    SharedTrunk,
)
from crazyengine.sparse.layout import FeatureLayout
from DeepCrazyhouse.kinds.sparse import trunk_weights
from DeepCrazyhouse.kinds.sparse.architecture import PositionResults, SparseBatch, TrainableArchitecture, Workplace
from DeepCrazyhouse.kinds.sparse.kernels import (
    PolicyResults,
    PolicyScratch,
    back_through_gates,
    collect_move_gradient,
    gather_units,
    sum_gradients,
    train_policy,
)
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import BATCH_AXIS, GraphBuilder, Tensor

_QUERY = "query_out"  # An output of the dense layers.
_TO_THE_END = 2**31 - 1


def _columns(builder: GraphBuilder, name: str, x: Tensor, begin: int, end: int, axis: int = 1) -> Tensor:
    return builder.op("Slice", name, x, *builder.slice_bounds(name, axis=axis, begin=begin, end=end), width=end - begin)


def _add_units(builder: GraphBuilder, hidden: Tensor, arrays: Mapping[str, Array]) -> Tensor:
    width = len(arrays[HIDDEN_BIAS])
    units = arrays[f"{VALUE_LAYER}.weight"].shape[1]
    active = builder.relu(hidden)
    if units == width:
        return active
    plain = _columns(builder, "position.plain", active, 0, 2 * units - width)
    gated = _columns(builder, "position.gated", active, 2 * units - width, units)
    products = builder.op("Mul", "position.products", gated, _columns(builder, "position.gates", active, units, width))
    return builder.op("Concat", "position.units", plain, products, width=units, axis=1)


def _add_heads(builder: GraphBuilder, units: Tensor, arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    def linear(name: str, x: Tensor) -> Tensor:
        weight, bias = (builder.array(key, arrays[key]) for key in (f"{name}.weight", f"{name}.bias"))
        if arrays[weight.name].dtype == np.int8:
            scales = SCALES_OF_LAYER[weight.name]
            steps = builder.op("Cast", f"{name}.steps", weight, to=TensorProto.FLOAT)
            weight = builder.op("Mul", f"{name}.scaled", steps, builder.array(scales, arrays[scales]))
        return builder.op("Gemm", name, x, weight, bias, width=len(arrays[f"{name}.bias"]), transB=1)

    value_units = builder.op("LeakyRelu", f"{VALUE_LAYER}.relu", linear(VALUE_LAYER, units), alpha=LEAKY_SLOPE)
    outputs = linear(OUTPUT_LAYER, value_units)
    query = linear(QUERY_LAYER, units)
    if outputs.width == 1:
        return {VALUE: builder.op("Tanh", "value", outputs), _QUERY: query}
    wdl = _columns(builder, "value.wdl", outputs, 0, OUTPUTS - 1)
    pace = builder.op("Sigmoid", "value.pace", _columns(builder, "value.pace_logit", outputs, OUTPUTS - 1, OUTPUTS))
    return {VALUE: builder.op("Mul", "value", builder.expectation(wdl), pace), _QUERY: query, WDL: wdl}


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


def _add_keys(builder: GraphBuilder, features: Tensor, arrays: Mapping[str, Array], layout: FeatureLayout) -> Tensor:
    move_features = _columns(builder, "move.features", features, layout.position_slots, _TO_THE_END)
    move_features = builder.reshape("move.features_by_move", move_features, [-1, len(layout.move_slots)])
    sums = _add_row_sums(builder, MOVE_TABLE, move_features, arrays)
    if arrays[MOVE_TABLE].shape[1] == LANES:
        return sums
    linear = _columns(builder, "move.linear", sums, 0, LANES, axis=2)
    rectified = builder.relu(_columns(builder, "move.second_half", sums, LANES, 2 * LANES, axis=2))
    return builder.op("Concat", "move.keys", linear, rectified, axis=2)


def _graph(arrays: Mapping[str, Array], layout: FeatureLayout) -> onnx.ModelProto:
    """Return the whole network with these float32 or int8 arrays. It takes the rows that the layout encodes."""
    builder = GraphBuilder([layout.position_slots])
    features = builder.op("Cast", "features", builder.input, to=TensorProto.INT32)
    position_features = _columns(builder, "position.features", features, 0, layout.position_slots)
    position_sum = _add_row_sums(builder, POSITION_TABLE, position_features, arrays)
    hidden = builder.op("Add", "position.hidden", position_sum, builder.array(HIDDEN_BIAS, arrays[HIDDEN_BIAS]))
    heads = _add_heads(builder, _add_units(builder, hidden, arrays), arrays)

    query = heads.pop(_QUERY)
    query = builder.reshape("policy.query_column", query, [query.width, 1])
    products = builder.op("MatMul", "policy.products", _add_keys(builder, features, arrays, layout), query)
    logits = builder.flatten("policy.logits", products, features=1)

    if WDL in heads:
        heads[WDL] = builder.op("LogSoftmax", "value.log_chances", heads[WDL], axis=1)  # The kernels give only these.
    model = builder.finish({VALUE: heads[VALUE], POLICY: logits} | heads)
    # Unlike planes, the input holds integers, and its length and that of the policy depend on the batch.
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info(INPUT, TensorProto.UINT16, [BATCH_AXIS, "features"]))
    model.graph.output[1].CopyFrom(helper.make_tensor_value_info(POLICY, TensorProto.FLOAT, [BATCH_AXIS, "moves"]))
    models.declare_learned(model, [POSITION_TABLE, MOVE_TABLE, HIDDEN_BIAS])
    return model


def _scales_of_layers(arrays: Mapping[str, Array]) -> Mapping[str, str]:
    """Return none for a network of the first release, so that its int8 form stays the one that it came with."""
    return SCALES_OF_LAYER if len(arrays[f"{OUTPUT_LAYER}.bias"]) == OUTPUTS else {}


def _count_flops(arrays: Mapping[str, Array]) -> int:
    """Count the operations of a forward pass, for a position of typical size: 100 features and 40 moves of 10."""
    dense = 2 * sum(arrays[f"{layer}.weight"].size for layer in (VALUE_LAYER, OUTPUT_LAYER, QUERY_LAYER))
    return 100 * len(arrays[HIDDEN_BIAS]) + dense + 40 * (10 + 2) * len(arrays[f"{QUERY_LAYER}.bias"])


def _cross_entropy(logits: Array, targets: Array) -> tuple[Array, Array]:
    """Return each row's loss, and the gradient of the logits. A row of targets may have any sum."""
    log_chances = logits - np.logaddexp.reduce(logits.T.copy())[:, None]
    ones = np.ones((logits.shape[1], 1), np.float32)  # NumPy sums short rows far more slowly than it multiplies them.
    return -(targets * log_chances) @ ones, np.exp(log_chances) * (targets @ ones) - targets


class _SharedTrunkGradient:
    """Implements Gradient. Kernels deal with the tables' rows, around a framework's dense layers."""

    def __init__(self, workplace: Workplace) -> None:
        self._workplace = workplace
        weights = workplace.optimizer.weights
        builder = GraphBuilder([weights[f"{VALUE_LAYER}.weight"].shape[1]])
        dense_graph = builder.finish(_add_heads(builder, builder.input, weights))
        self._dense_layers = workplace.open_dense_layers(dense_graph, workplace.optimizer)
        self._policy_scratch = PolicyScratch.allocate(weights[MOVE_TABLE], workplace.crew.size)

    def __call__(self, batch: SparseBatch, loss_factors: Mapping[str, float]) -> PositionResults:
        optimizer, named_rows, crew, _ = self._workplace
        weights = optimizer.weights
        gradients = optimizer.gradients
        targets = batch.targets
        rows = len(targets.value)
        hidden = aligned_zeros((rows, len(weights[HIDDEN_BIAS])), np.float32)
        units = aligned_zeros((rows, weights[f"{VALUE_LAYER}.weight"].shape[1]), np.float32)
        crew.run(gather_units, weights[POSITION_TABLE], weights[HIDDEN_BIAS], batch.encoded, hidden, units)
        values, queries, *wdl_logits = self._dense_layers.forward(units)

        policy = self._train_policy(batch, queries, loss_factors["policy_loss"] / rows)
        errors = values - targets.value
        losses = {"policy_loss": policy.losses[:, None], "value_loss": errors**2 * targets.value_weight}
        value_gradient = np.float32(2 * loss_factors["value_loss"] / rows) * errors * targets.value_weight
        output_gradients = [value_gradient, policy.query_gradient]
        if wdl_logits:
            losses["wdl_loss"], wdl_gradient = _cross_entropy(wdl_logits[0], targets.wdl)
            output_gradients.append(np.float32(loss_factors["wdl_loss"] / rows) * wdl_gradient)

        crew.run(back_through_gates, self._dense_layers.backward(*output_gradients), hidden)
        hidden_gradient = hidden
        crew.run(
            sum_gradients, hidden_gradient, batch.by_feature, gradients[POSITION_TABLE], named_rows[POSITION_TABLE]
        )
        hidden_gradient.sum(axis=0, out=gradients[HIDDEN_BIAS])
        return PositionResults(losses, policy.is_right[:, None])

    def _train_policy(self, batch: SparseBatch, queries: Array, loss_factor: float) -> PolicyResults:
        optimizer, named_rows, crew, _ = self._workplace
        results = PolicyResults(
            np.empty_like(queries), np.empty(len(queries), np.float32), np.empty(len(queries), bool)
        )
        table = optimizer.weights[MOVE_TABLE]
        scratch = self._policy_scratch
        crew.run(train_policy, table, queries, batch.encoded, batch.targets.policy, loss_factor, results, scratch)
        crew.run(
            collect_move_gradient, scratch.table_gradients, optimizer.gradients[MOVE_TABLE], named_rows[MOVE_TABLE]
        )
        return results


SHARED_TRUNK = TrainableArchitecture(
    weights=SharedTrunk,
    scales_of_table=SCALES_OF_TABLE,
    scales_of_layers=_scales_of_layers,
    new_arrays=trunk_weights.new_arrays,
    carried_over=trunk_weights.carried_over,
    graph=_graph,
    count_flops=_count_flops,
    open_gradient=_SharedTrunkGradient,
)
