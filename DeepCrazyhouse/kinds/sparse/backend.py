"""The back end for sparse networks of any architecture."""

import contextlib
import math
from collections.abc import Iterator, Mapping

import numpy as np
import onnx
import threadpoolctl

from crazyengine.interfaces import POLICY, VALUE, WDL, WIDTHS_OF_OPTIONAL_OUTPUTS
from crazyengine.jit import Array
from crazyengine.jit.alignment import cache_aligned
from crazyengine.jit.crew import Crew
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
from DeepCrazyhouse.backends.optimizers import Optimizer
from DeepCrazyhouse.backends.step_metrics import means_of_batch, metrics_of_step
from DeepCrazyhouse.devices import CPU, import_torch
from DeepCrazyhouse.kinds.sparse.architecture import OpenDenseLayers, SparseBatch, Workplace
from DeepCrazyhouse.kinds.sparse.kernels import index_features
from DeepCrazyhouse.kinds.sparse.network import architecture_of, checked_arrays
from DeepCrazyhouse.kinds.sparse.row_adamw import RowAdamW, migrated_state
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.library import mxnet_threads

_MAX_THREADS = 8  # A step is short, and its dense layers have only one.
_SHARE_OF_PREPARING = 1 / 3  # Of all the work on a batch.


class SparseBackend(Backend):
    """Trains a sparse network on the CPU."""

    def __init__(
        self,
        model: onnx.ModelProto,
        layout: FeatureLayout,
        settings: BackendSettings,
        machine: Machine,
        open_dense_layers: OpenDenseLayers,
    ) -> None:
        arrays = checked_arrays(model)
        self.output_widths = {VALUE: 1, POLICY: MAX_MOVES}
        if WDL in models.port_shapes(model):
            self.output_widths[WDL] = WIDTHS_OF_OPTIONAL_OUTPUTS[WDL]
        self._layout = layout
        self._distributed = machine.distributed
        self._loss_factors = settings.loss_factors
        self._wd_samples = settings.wd_samples
        self._earlier_samples = models.count_in_metadata(model, models.EARLIER_SAMPLES)

        learned = {name: arrays[name] for name in models.learned_names(model)}
        architecture = architecture_of(arrays)
        threads = min(machine.threads, _MAX_THREADS)
        self.feeding_threads = math.ceil(threads * _SHARE_OF_PREPARING)
        crew = Crew(max(threads - self.feeding_threads, 1))  # It would wait for a member that has no core.
        self._named_rows = {table: np.zeros(len(arrays[table]), bool) for table in architecture.scales_of_table}
        self._optimizer: Optimizer
        if settings.optimizer_name == "nag":
            self._optimizer = Optimizer(settings, learned, cache_aligned)
        else:
            # The network has no convolutions, so Muon would leave all its weights to AdamW.
            self._optimizer = RowAdamW(settings, learned, layout, self._named_rows, crew)
        workplace = Workplace(self._optimizer, self._named_rows, crew, open_dense_layers)
        self._gradient = architecture.open_gradient(workplace)
        self._state = {WEIGHTS_PREFIX + name: view for name, view in self._optimizer.weights.items()}
        self._state |= {OPTIMIZER_PREFIX + name: view for name, view in self._optimizer.state().items()}

        self._unread_metrics: list[dict[str, float]] = []
        self._predictor: SparseNetwork | None = None  # It is made anew when the weights have changed.

    def prepare(self, inputs: Array, targets: Targets) -> SparseBatch:
        encoded = self._layout.for_kernels(inputs)
        return SparseBatch(encoded, index_features(encoded, self._layout.position_rows), targets)

    def warm_up(self, batch: SparseBatch) -> None:
        self._compute_gradient(batch)

    def step(self, batch: SparseBatch, learning_rate: float, momentum: float, step_number: int) -> None:
        if self._wd_samples:
            # Decay forgets within 1 / (rate * wd) steps. If it stayed as it is, a long run would soon stop gaining.
            samples = self._earlier_samples + step_number * len(batch.encoded.rows) * self._distributed.world_size
            self._optimizer.scale_weight_decay(math.sqrt(self._wd_samples / max(samples, self._wd_samples)))
        with np.errstate(all="ignore"):  # The loop deals with a NaN.
            batch_means = self._compute_gradient(batch)
            if self._distributed.world_size > 1:
                batch_means = self._average_over_processes(batch_means)
            norms = self._optimizer.step(learning_rate, momentum)
        self._predictor = None
        metrics = metrics_of_step(batch_means, self._loss_factors)
        self._unread_metrics.append(metrics | {name: float(norm) for name, norm in norms._asdict().items()})

    def _compute_gradient(self, batch: SparseBatch) -> dict[str, float]:
        """Fill the optimizer's gradients, and return the batch's means as `step_metrics` describes them."""
        losses, is_right = self._gradient(batch, self._loss_factors)
        batch_means = means_of_batch(losses, is_right, batch.targets, self._loss_factors)
        return {name: float(mean) for name, mean in batch_means.items()}

    def _average_over_processes(self, batch_means: dict[str, float]) -> dict[str, float]:
        torch = import_torch()
        self._distributed.all_reduce_mean(torch.from_numpy(self._optimizer.gradient_vector))
        for table, is_named in self._named_rows.items():
            is_named[:] = self._optimizer.gradients[table].any(axis=1)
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

    def weights(self) -> Mapping[str, Array]:
        return self._optimizer.weights

    def gradients(self) -> Mapping[str, Array]:
        return self._optimizer.gradients

    def state(self) -> dict[str, Array]:
        return {name: view.copy() for name, view in self._state.items()}

    def load_state(self, state: Mapping[str, Array]) -> None:
        state = migrated_state(state, self._state)
        check_state(self._state, state)
        for name, view in self._state.items():
            view[...] = state[name]
        self._predictor = None


@contextlib.contextmanager
def open_backend(
    model: onnx.ModelProto, layout: FeatureLayout, settings: BackendSettings, machine: Machine
) -> Iterator[Backend]:
    """Yield a back end whose framework has one thread, since the dense layers are so small that a second would spin."""
    if machine.framework == "gluon":
        from DeepCrazyhouse.kinds.sparse.gluon_dense import GluonDenseLayers

        with mxnet_threads(1):
            yield SparseBackend(model, layout, settings, machine, GluonDenseLayers)
    else:
        from DeepCrazyhouse.kinds.sparse.pytorch_dense import PyTorchDenseLayers
        from DeepCrazyhouse.nets.pytorch.library import pytorch_set_up

        with threadpoolctl.threadpool_limits(1, "blas"), pytorch_set_up(CPU, threads=1):
            yield SparseBackend(model, layout, settings, machine, PyTorchDenseLayers)
