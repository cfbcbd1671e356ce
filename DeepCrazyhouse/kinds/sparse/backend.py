"""The back end for sparse networks of any architecture."""

import contextlib
from collections.abc import Iterator, Mapping

import numpy as np
import onnx
import threadpoolctl

from crazyengine.interfaces import POLICY, VALUE
from crazyengine.jit import Array
from crazyengine.jit.alignment import cache_aligned
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.network import SparseNetwork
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
from DeepCrazyhouse.backends.step_metrics import means_of_batch, metrics_of_step
from DeepCrazyhouse.devices import CPU, import_torch
from DeepCrazyhouse.kinds.sparse.architecture import OpenDenseLayers
from DeepCrazyhouse.kinds.sparse.fused_adamw import FusedAdamW
from DeepCrazyhouse.kinds.sparse.network import architecture_of, checked_arrays
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.library import mxnet_threads


class SparseBackend(Backend):
    """Trains a sparse network on the CPU."""

    def __init__(
        self,
        model: onnx.ModelProto,
        layout: FeatureLayout,
        settings: BackendSettings,
        distributed: DistributedContext,
        open_dense_layers: OpenDenseLayers,
    ) -> None:
        arrays = checked_arrays(model)
        self.output_widths = {VALUE: 1, POLICY: MAX_MOVES}
        self._layout = layout
        self._distributed = distributed
        self._loss_factors = settings.loss_factors

        # The network has no convolutions, so Muon would leave all its weights to AdamW.
        optimizer_class = Optimizer if settings.optimizer_name == "nag" else FusedAdamW
        learned = {name: arrays[name] for name in models.learned_names(model)}
        self._optimizer = optimizer_class(settings, learned, cache_aligned)
        self._gradient = architecture_of(arrays).open_gradient(self._optimizer, open_dense_layers)
        self._state = {WEIGHTS_PREFIX + name: view for name, view in self._optimizer.weights.items()}
        self._state |= {OPTIMIZER_PREFIX + name: view for name, view in self._optimizer.state().items()}

        self._unread_metrics: list[dict[str, float]] = []
        self._predictor: SparseNetwork | None = None  # It is made anew when the weights have changed.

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
        self._optimizer.gradient_vector.fill(0)
        losses, is_right = self._gradient(encoded, targets, self._loss_factors)
        batch_means = means_of_batch(losses, is_right, targets, self._loss_factors)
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

    def predict(self, inputs: Array) -> dict[str, Array]:
        if self._predictor is None:
            # Weights that have diverged must show as a bad loss, from which the loop can recover.
            self._predictor = SparseNetwork(self._layout, self._optimizer.weights, checks_weights=False)
        return self._predictor(inputs)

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
