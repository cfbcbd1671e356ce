"""The Gluon back end: a hybridized block computes gradients, and the shared optimizer applies them."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from crazyengine.inference import AUXILIARY, PLIES, POLICY, VALUE, WDL
from crazyengine.jit import Array
from DeepCrazyhouse.nets.from_to_policy import PAIRS, split_policy
from DeepCrazyhouse.nets.mxnet.gluon_blocks import block_from_graph
from DeepCrazyhouse.nets.mxnet.library import import_mxnet
from DeepCrazyhouse.training.backends.base import OPTIMIZER, WEIGHTS, check_state
from DeepCrazyhouse.training.backends.gluon_loss import Loss
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.figures import of_step
from DeepCrazyhouse.training.optimizers import Optimizer
from DeepCrazyhouse.training.targets import Targets, loss_factors

mx = import_mxnet()


def _shared(array: Array) -> Any:
    """An NDArray on the same memory. MXNet marks its argument read-only, so it gets a view."""
    return mx.nd.from_numpy(np.ascontiguousarray(array).view(), zero_copy=True)


def _prepare_own_block(block: Any, layout: Layout, seed: int) -> list[str]:
    """Give a user's block its weights if it has none yet, and name its outputs."""
    if not isinstance(block, mx.gluon.HybridBlock):
        raise InputError(f"A network is a model file, an ONNX model or a HybridBlock, not {type(block).__name__}.")
    mx.random.seed(seed)
    with warnings.catch_warnings(action="ignore"):  # about the parameters that already have values, which stay
        block.initialize(mx.init.Xavier())
    try:
        outputs = block(mx.nd.zeros((2, *layout.shape)))
    except mx.MXNetError as error:
        raise InputError(f"The block does not take the {layout.channels} planes of {layout.name}.") from error
    if not isinstance(outputs, tuple | list) or len(outputs) not in (2, 5):
        raise InputError("A block must return (value, policy) or (value, policy, auxiliary, wdl, plies).")
    return [VALUE, POLICY, AUXILIARY, WDL, PLIES][: len(outputs)]


class GluonBackend:
    steps_per_reading = feeding_threads = 1

    def __init__(self, net: Any, layout: Layout, config: TrainConfig) -> None:
        self._places = None
        if isinstance(net, onnx.ModelProto):
            if config.mask_illegal_moves:
                net, self._places = split_policy(net)
            self.block, self._outputs = block_from_graph(net), [port.name for port in net.graph.output]
            self._is_random = any(node.op_type == "Dropout" for node in net.graph.node)
            norms = {name for node in net.graph.node if node.op_type == "BatchNormalization" for name in node.input}
            parameters = self.block.collect_params()
            self._parameters = {k: p for k, p in parameters.items() if p.grad_req != "null" or k in norms}
        else:
            self.block, self._outputs, self._is_random = net, _prepare_own_block(net, layout, config.seed), True
            # Gluon's own names count the blocks made so far in the process, so they differ when a run is continued.
            self._parameters = {str(i): p for i, p in enumerate(net.collect_params().values())}
        self._seed, self._figures = config.seed, list[dict[str, float]]()
        self.block.hybridize(static_alloc=True, static_shape=True)
        self.loss = Loss(self._outputs, config)
        self.loss.hybridize()
        self._factors = loss_factors(config)
        self._learned = {name: p for name, p in self._parameters.items() if p.grad_req != "null"}
        weights = {name: parameter.data().asnumpy() for name, parameter in self._learned.items()}
        self._optimizer = Optimizer(config.optimizer_name, weights, config.wd, config.max_grad_norm)
        self._weight_views = {name: _shared(view) for name, view in self._optimizer.weights.items()}
        self._blank = np.zeros((2, *layout.shape), np.float32)
        probe = self._forward(self._blank)
        self.output_widths = {name: values.shape[1] for name, values in probe.items()}

    def loss_inputs(self, targets: Targets) -> list[Any]:
        rows = np.arange(len(targets.moves), dtype=np.int32)[:, None]
        arrays = [*targets._replace(moves=targets.moves + rows * self.output_widths[POLICY])]
        if self._places is not None:
            arrays.append(self._places[targets.moves].astype(np.int32) + rows * self.output_widths[PAIRS])
        return [_shared(array) for array in arrays]

    def prepare(self, planes: Array, targets: Targets) -> tuple[Array, Targets]:
        return planes, targets

    def warm_up(self, batch: tuple[Array, Targets]) -> None:
        """Gluon compiles nothing."""

    def step(self, batch: tuple[Array, Targets], rate: float, momentum: float, number: int) -> None:
        planes, targets = batch
        if self._is_random:
            mx.random.seed(int(np.random.default_rng([self._seed, number]).integers(2**31)))
        with mx.autograd.record(), warnings.catch_warnings(action="ignore"):  # about outputs that have no loss
            total, figures = self.loss(*self.block(_shared(planes)), *self.loss_inputs(targets))
        total.backward()
        for name, parameter in self._learned.items():
            self._optimizer.gradients[name][...] = parameter.grad().asnumpy()
        with np.errstate(all="ignore"):  # the loop deals with a NaN
            norm, ratio = self._optimizer.step(rate, momentum)
        for name, parameter in self._learned.items():
            self._weight_views[name].copyto(parameter.data()).wait_to_read()
        scalars = of_step(dict(zip(self.loss.names, figures.asnumpy().tolist(), strict=True)), self._factors)
        self._figures.append(scalars | {"gradient_norm": float(norm), "update_ratio": float(ratio)})

    def read_metrics(self) -> list[dict[str, float]]:
        figures, self._figures = self._figures, []
        return figures

    def predict(self, planes: Array) -> dict[str, Array]:
        outputs = self._forward(planes)
        if self._places is not None:
            outputs[POLICY] += outputs.pop(PAIRS).take(self._places, axis=1)
        return outputs

    def _forward(self, planes: Array) -> dict[str, Array]:
        outputs = zip(self._outputs, self.block(_shared(planes)), strict=True)
        return {name: values.asnumpy().reshape(len(planes), -1) for name, values in outputs}

    def gradients(self) -> Mapping[str, Array]:
        return self._optimizer.gradients

    def state(self) -> dict[str, Array]:
        weights = {WEIGHTS + name: parameter.data().asnumpy() for name, parameter in self._parameters.items()}
        return weights | {OPTIMIZER + name: view.copy() for name, view in self._optimizer.state().items()}

    def load_state(self, state: Mapping[str, Array]) -> None:
        check_state(self.state(), state)
        with mx.autograd.train_mode():  # predicting leaves some weights in an order that cannot be written to
            self._forward(self._blank)
        for name, parameter in self._parameters.items():
            parameter.set_data(mx.nd.array(state[WEIGHTS + name]))
        for name, view in self._optimizer.weights.items():
            view[...] = state[WEIGHTS + name]
        for name, view in self._optimizer.state().items():
            view[...] = state[OPTIMIZER + name]
