"""The Gluon back end. A hybridized block computes the gradients, and the shared optimizer applies them in NumPy."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from crazyengine.convolutional.layout import PlaneLayout
from crazyengine.errors import InputError
from crazyengine.interfaces import AUXILIARY, PLIES, POLICY, VALUE, WDL
from crazyengine.jit import Array
from DeepCrazyhouse.backends.base import (
    OPTIMIZER_PREFIX,
    WEIGHTS_PREFIX,
    Backend,
    BackendSettings,
    Targets,
    check_state,
)
from DeepCrazyhouse.backends.optimizers import Optimizer
from DeepCrazyhouse.backends.step_metrics import metrics_of_step
from DeepCrazyhouse.kinds.convolutional.from_to_policy import PAIRS, join_policy, split_policy
from DeepCrazyhouse.kinds.convolutional.loss import loss_and_metrics
from DeepCrazyhouse.nets.mxnet.gluon_blocks import block_from_graph
from DeepCrazyhouse.nets.mxnet.library import import_mxnet, zero_copy

mx = import_mxnet()

# The names of a user's block's outputs, by how many it has.
_BLOCK_OUTPUTS = {2: [VALUE, POLICY], 5: [VALUE, POLICY, AUXILIARY, WDL, PLIES]}


class _GluonNetwork(NamedTuple):
    block: Any
    output_names: list[str]
    parameters: dict[str, Any]  # All that change in training, by their names in a checkpoint.
    is_random: bool  # Whether it may draw random numbers, as dropout does.


def _is_learned(parameter: Any) -> bool:
    return bool(parameter.grad_req != "null")


def _network_from_graph(model: onnx.ModelProto) -> _GluonNetwork:
    block = block_from_graph(model)
    nodes = model.graph.node
    # Batch normalization's running statistics have no gradient, but they change in training too.
    norm_inputs = {name for node in nodes if node.op_type == "BatchNormalization" for name in node.input}
    everything = block.collect_params()
    parameters = {name: each for name, each in everything.items() if _is_learned(each) or name in norm_inputs}
    return _GluonNetwork(
        block=block,
        output_names=[output.name for output in model.graph.output],
        parameters=parameters,
        is_random=any(node.op_type == "Dropout" for node in nodes),
    )


def _network_from_users_block(block: Any, layout: PlaneLayout, seed: int) -> _GluonNetwork:
    """Check a user's block, and initialize those of its parameters that have no values yet."""
    if not isinstance(block, mx.gluon.HybridBlock):
        raise InputError(f"A network is a model file, an ONNX model or a HybridBlock, not {type(block).__name__}.")
    mx.random.seed(seed)
    with warnings.catch_warnings(action="ignore"):  # Gluon warns of each parameter that keeps its values.
        block.initialize(mx.init.Xavier())
    try:
        outputs = block(mx.nd.zeros((2, *layout.shape)))
    except mx.MXNetError as error:
        raise InputError(f"The block does not take the {layout.channels} planes of {layout.name}.") from error
    if not isinstance(outputs, tuple | list) or len(outputs) not in _BLOCK_OUTPUTS:
        raise InputError("A block must return (value, policy) or (value, policy, auxiliary, wdl, plies).")

    # The parameters are numbered, because Gluon's own names count the blocks that the process has made so far,
    # and would differ when a run is continued.
    parameters = {str(number): parameter for number, parameter in enumerate(block.collect_params().values())}
    return _GluonNetwork(block=block, output_names=_BLOCK_OUTPUTS[len(outputs)], parameters=parameters, is_random=True)


def _gather(table: Any, flat_indices: Any) -> Any:
    """Pick [rows, width] entries from a [rows, columns] table. In `reshape`, a 0 keeps the size of that axis."""
    return table.reshape((-1, 1)).take(flat_indices).reshape((0, -1))


class GluonLoss(mx.gluon.HybridBlock):  # type: ignore[misc,name-defined]
    """Returns the loss to minimize, and a vector with the batch mean of each metric in `metric_names`.

    A hybridized block takes only a flat list of arrays. This one takes the network's outputs, then the fields of
    Targets, and last, for a split policy, each move's index in PAIRS. All indices count through the whole batch.
    """

    def __init__(self, output_names: list[str], settings: BackendSettings) -> None:
        super().__init__()
        self._output_names = output_names
        self._settings = settings
        self.metric_names: list[str] = []  # The first call fills this in.

    def hybrid_forward(self, ops: Any, *arrays: Any) -> tuple[Any, Any]:
        """Compute both results with `ops`, Gluon's F: mx.sym once the block is hybridized, and mx.nd before."""
        remaining = iter(arrays)
        outputs = {name: next(remaining) for name in self._output_names}
        targets = Targets(**{name: next(remaining) for name in Targets._fields})
        means = loss_and_metrics(ops, _gather, outputs, targets, self._settings, move_pairs=next(remaining, None))
        self.metric_names = list(means)
        return means["loss"], ops.concat(*map(ops.stop_gradient, means.values()), dim=0)


class GluonBackend(Backend):
    """Trains an ONNX model or a user's HybridBlock on the CPU."""

    def __init__(self, net: Any, layout: PlaneLayout, settings: BackendSettings) -> None:
        # A masked loss needs a from-to policy only for the legal moves, which is cheaper in a split graph.
        self._pair_indices = None
        if isinstance(net, onnx.ModelProto):
            if settings.mask_illegal_moves:
                net, self._pair_indices = split_policy(net)
            self._network = _network_from_graph(net)
        else:
            self._network = _network_from_users_block(net, layout, settings.seed)
        self.block = self._network.block
        self.block.hybridize(static_alloc=True, static_shape=True)
        self.loss = GluonLoss(self._network.output_names, settings)
        self.loss.hybridize()

        parameters = self._network.parameters
        self._learned = {name: parameter for name, parameter in parameters.items() if _is_learned(parameter)}
        weights = {name: parameter.data().asnumpy() for name, parameter in self._learned.items()}
        self._optimizer = Optimizer(settings, weights)
        self._optimizer_weights = {name: zero_copy(view) for name, view in self._optimizer.weights.items()}

        self._settings = settings
        self._unread_metrics: list[dict[str, float]] = []
        self._empty_planes = np.zeros((2, *layout.shape), np.float32)
        self.output_widths = {name: values.shape[1] for name, values in self._forward(self._empty_planes).items()}

    def loss_inputs(self, targets: Targets) -> list[Any]:
        """Return the arrays that GluonLoss takes after the network's outputs. Its indices count through the batch."""
        rows = np.arange(len(targets.policy_indices), dtype=np.int32)[:, None]
        flat_indices = targets.policy_indices + rows * self.output_widths[POLICY]
        arrays = list(targets._replace(policy_indices=flat_indices))
        if self._pair_indices is not None:
            move_pairs = self._pair_indices[targets.policy_indices].astype(np.int32)
            arrays.append(move_pairs + rows * self.output_widths[PAIRS])
        return [zero_copy(array) for array in arrays]

    def warm_up(self, batch: tuple[Array, Targets]) -> None:
        """Do nothing, since Gluon compiles nothing."""

    def step(self, batch: tuple[Array, Targets], learning_rate: float, momentum: float, step_number: int) -> None:
        planes, targets = batch
        if self._network.is_random:
            rng = np.random.default_rng([self._settings.seed, step_number])
            mx.random.seed(int(rng.integers(2**31)))

        with mx.autograd.record(), warnings.catch_warnings(action="ignore"):  # Gluon warns of outputs without a loss.
            outputs = self.block(zero_copy(planes))
            loss, metric_vector = self.loss(*outputs, *self.loss_inputs(targets))
        loss.backward()

        for name, parameter in self._learned.items():
            self._optimizer.gradients[name][...] = parameter.grad().asnumpy()
        with np.errstate(all="ignore"):  # The loop deals with a NaN.
            norms = self._optimizer.step(learning_rate, momentum)
        for name, parameter in self._learned.items():
            self._optimizer_weights[name].copyto(parameter.data()).wait_to_read()

        batch_means = dict(zip(self.loss.metric_names, metric_vector.asnumpy().tolist(), strict=True))
        batch_means |= {name: float(norm) for name, norm in norms._asdict().items()}
        self._unread_metrics.append(metrics_of_step(batch_means, self._settings.loss_factors))

    def read_metrics(self) -> list[dict[str, float]]:
        metrics = self._unread_metrics
        self._unread_metrics = []
        return metrics

    def predict(self, inputs: Array) -> dict[str, Array]:
        outputs = self._forward(inputs)
        join_policy(outputs, self._pair_indices)
        return outputs

    def _forward(self, planes: Array) -> dict[str, Array]:
        outputs = zip(self._network.output_names, self.block(zero_copy(planes)), strict=True)
        return {name: values.asnumpy().reshape(len(planes), -1) for name, values in outputs}

    def gradients(self) -> Mapping[str, Array]:
        return self._optimizer.gradients

    def state(self) -> dict[str, Array]:
        state = {}
        for name, parameter in self._network.parameters.items():
            state[WEIGHTS_PREFIX + name] = parameter.data().asnumpy()
        for name, view in self._optimizer.state().items():
            state[OPTIMIZER_PREFIX + name] = view.copy()
        return state

    def load_state(self, state: Mapping[str, Array]) -> None:
        check_state(self.state(), state)
        # Predicting leaves some weights in a memory layout that cannot be written to. A training pass undoes that.
        with mx.autograd.train_mode():
            self._forward(self._empty_planes)
        for name, parameter in self._network.parameters.items():
            parameter.set_data(mx.nd.array(state[WEIGHTS_PREFIX + name]))
        for name, view in self._optimizer.weights.items():
            view[...] = state[WEIGHTS_PREFIX + name]
        for name, view in self._optimizer.state().items():
            view[...] = state[OPTIMIZER_PREFIX + name]
