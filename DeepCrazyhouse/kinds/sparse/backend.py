"""The back end for sparse networks: kernels gather and scatter the tables' rows, around a framework's dense layers."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Protocol

import numpy as np
import onnx
import threadpoolctl

from crazyengine.interfaces import POLICY, VALUE
from crazyengine.jit import Array
from crazyengine.jit.alignment import cache_aligned
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.sparse.attack_maps import NO_FEATURE
from crazyengine.sparse.forward import HIDDEN_BIAS, MOVE_TABLE, POSITION_TABLE, QUERY_UNITS
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.network import SparseNetwork, check_sparse_arrays
from DeepCrazyhouse.backends.base import (
    OPTIMIZER_PREFIX,
    WEIGHTS_PREFIX,
    Backend,
    BackendSettings,
    Machine,
    Targets,
    check_state,
)
from DeepCrazyhouse.backends.distributed import DistributedContext
from DeepCrazyhouse.backends.optimizers import Optimizer
from DeepCrazyhouse.backends.step_metrics import POLICY_SHARE, VALUE_SHARE, metrics_of_step
from DeepCrazyhouse.devices import CPU, import_torch
from DeepCrazyhouse.kinds.sparse.fused_adamw import FusedAdamW
from DeepCrazyhouse.kinds.sparse.graph import dense_layers
from DeepCrazyhouse.kinds.sparse.kernels import PolicyResults, gather_hidden, scatter_hidden, train_policy
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.library import mxnet_threads


class DenseLayers(Protocol):
    """The graph of `dense_layers` in a framework. It reads an optimizer's weights, and writes its gradients."""

    def forward(self, hidden: Array) -> tuple[Array, Array]:
        """Return the values and the queries."""

    def backward(self, value_gradient: Array, query_gradient: Array) -> Array:
        """Write the layers' gradients for the last `forward`, and return that of the hidden units."""


class SparseBackend:
    """Implements Backend on the CPU."""

    steps_between_reads = 1
    feeding_threads = 1

    def __init__(
        self,
        model: onnx.ModelProto,
        layout: FeatureLayout,
        settings: BackendSettings,
        distributed: DistributedContext,
        open_dense_layers: Callable[[onnx.ModelProto, Optimizer], DenseLayers],
    ) -> None:
        arrays = models.arrays(model)
        check_sparse_arrays(arrays, layout, "The model")
        self.output_widths = {VALUE: 1, POLICY: MAX_MOVES}
        self._layout = layout
        self._distributed = distributed
        self._loss_factors = settings.loss_factors

        # The network has no convolutions, so Muon would leave all its weights to AdamW.
        optimizer_class = Optimizer if settings.optimizer_name == "nag" else FusedAdamW
        learned = {name: arrays[name] for name in models.learned_names(model)}
        self._optimizer = optimizer_class(settings, learned, cache_aligned)
        self._dense_layers = open_dense_layers(dense_layers(arrays), self._optimizer)
        self._state = {WEIGHTS_PREFIX + name: view for name, view in self._optimizer.weights.items()}
        self._state |= {OPTIMIZER_PREFIX + name: view for name, view in self._optimizer.state().items()}

        self._keys = cache_aligned(np.zeros((MAX_MOVES, QUERY_UNITS), np.float32))
        self._logits = np.zeros(MAX_MOVES, np.float32)
        self._unread_metrics: list[dict[str, float]] = []
        self._predictor: SparseNetwork | None = None  # It is made anew when the weights have changed.

    def prepare(self, encoded: Array, targets: Targets) -> tuple[Array, Targets]:
        return encoded, targets

    def warm_up(self, batch: tuple[Array, Targets]) -> None:
        self._compute_gradient(*batch)

    def step(self, batch: tuple[Array, Targets], learning_rate: float, momentum: float, step_number: int) -> None:
        with np.errstate(all="ignore"):  # The loop deals with a NaN.
            batch_means = self._compute_gradient(*batch)
            if self._distributed.world_size > 1:
                batch_means = self._average_over_processes(batch_means)
            norms = self._optimizer.step(learning_rate, momentum)
        self._predictor = None
        metrics = metrics_of_step(batch_means, self._loss_factors)
        self._unread_metrics.append(metrics | {name: float(norm) for name, norm in norms._asdict().items()})

    def _compute_gradient(self, encoded: Array, targets: Targets) -> dict[str, float]:
        """Fill the optimizer's gradients, and return the batch's means as `step_metrics` describes them."""
        weights = self._optimizer.weights
        gradients = self._optimizer.gradients
        rows = len(encoded)
        self._optimizer.gradient_vector.fill(0)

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
            loss_factor=self._loss_factors["policy_loss"] / rows,
            table_gradient=gradients[MOVE_TABLE],
            results=policy,
            keys=self._keys,
            logits=self._logits,
        )
        gradients[MOVE_TABLE][NO_FEATURE] = 0  # A move has this row in place of a feature that needs a missing king.

        errors = values - targets.value
        value_gradient = np.float32(2 * self._loss_factors["value_loss"] / rows) * errors * targets.value_weight
        hidden_gradient = self._dense_layers.backward(value_gradient, policy.query_gradient)
        scatter_hidden(hidden_gradient, encoded, gradients[POSITION_TABLE])
        hidden_gradient.sum(axis=0, out=gradients[HIDDEN_BIAS])

        inverse_weight = targets.inverse_phase_weight[:, 0]
        losses = {"policy_loss": policy.losses, "value_loss": (errors**2 * targets.value_weight)[:, 0]}
        batch_means = {
            "loss": sum(self._loss_factors[name] * loss.mean() for name, loss in losses.items()),
            **{name: (loss * inverse_weight).mean() for name, loss in losses.items()},
            "policy_acc": (policy.is_right & (inverse_weight > 0)).mean(),
            POLICY_SHARE: (inverse_weight > 0).mean(),
            VALUE_SHARE: (targets.value_weight > 0).mean(),
        }
        return {name: float(mean) for name, mean in batch_means.items()}

    def _average_over_processes(self, batch_means: dict[str, float]) -> dict[str, float]:
        torch = import_torch()
        self._distributed.all_reduce_mean(torch.from_numpy(self._optimizer.gradient_vector))
        means = torch.tensor(list(batch_means.values()))
        self._distributed.all_reduce_mean(means)
        return dict(zip(batch_means, means.tolist(), strict=True))

    def read_metrics(self) -> list[dict[str, float]]:
        metrics = self._unread_metrics
        self._unread_metrics = []
        return metrics

    def predict(self, encoded: Array) -> dict[str, Array]:
        if self._predictor is None:
            # Weights that have diverged must show as a bad loss, from which the loop can recover.
            self._predictor = SparseNetwork(self._layout, self._optimizer.weights, checks_weights=False)
        return self._predictor(encoded)

    def gradients(self) -> Mapping[str, Array]:
        return self._optimizer.gradients

    def state(self) -> dict[str, Array]:
        return {name: view.copy() for name, view in self._state.items()}

    def load_state(self, state: Mapping[str, Array]) -> None:
        check_state(self._state, state)
        for name, view in self._state.items():
            view[...] = state[name]
        self._predictor = None


@contextlib.contextmanager
def open_backend(
    model: onnx.ModelProto, layout: FeatureLayout, settings: BackendSettings, machine: Machine
) -> Iterator[Backend]:
    """Yield a back end on one thread, since the dense layers are so small that a second would only spin."""
    if machine.framework == "gluon":
        from DeepCrazyhouse.kinds.sparse.gluon_dense import GluonDenseLayers

        with mxnet_threads(1):
            yield SparseBackend(model, layout, settings, machine.distributed, GluonDenseLayers)
    else:
        from DeepCrazyhouse.kinds.sparse.pytorch_dense import PyTorchDenseLayers
        from DeepCrazyhouse.nets.pytorch.library import pytorch_set_up

        with threadpoolctl.threadpool_limits(1, "blas"), pytorch_set_up(CPU, threads=1):
            yield SparseBackend(model, layout, settings, machine.distributed, PyTorchDenseLayers)
