"""The PyTorch back end.

A step has two halves, which a GPU records once as CUDA graphs and then replays. The first half computes the gradient,
the batch normalization statistics and the metrics, and joins them in one vector. The processes of a distributed run
average that vector in a single exchange. The second half applies it. The metrics stay on the device until
`read_metrics`, so the host can queue many steps without waiting.

A batch is a flat list of tensors, because a CUDA graph takes no records: the planes, and then the fields of Targets.
"""

import importlib.util
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import torch
from torch.nn import functional

from crazyengine.convolutional.layout import PlaneLayout
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.moves import MAX_MOVES
from DeepCrazyhouse.backends.base import (
    MASKED_LOGIT,
    OPTIMIZER_PREFIX,
    WEIGHTS_PREFIX,
    Backend,
    BackendSettings,
    Machine,
    Targets,
    check_state,
)
from DeepCrazyhouse.backends.optimizers import Optimizer, UpdateNorms
from DeepCrazyhouse.backends.step_metrics import metrics_of_step
from DeepCrazyhouse.kinds.convolutional.from_to_policy import join_policy, split_policy
from DeepCrazyhouse.kinds.convolutional.loss import loss_and_metrics
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.pytorch.cuda_graphs import WARM_UP_CALLS, CudaGraph
from DeepCrazyhouse.nets.pytorch.graph import Tensors, TorchGraph
from DeepCrazyhouse.nets.pytorch.transfers import DeviceCopier

_MAX_FEEDING_THREADS = 6
_AMPERE = 8  # The major compute capability of the first GPUs on which bfloat16 and compiling are the default.


class PyTorchBackend(Backend):
    """Trains an ONNX model on any device that PyTorch has."""

    steps_between_reads = 25

    def __init__(
        self, model: onnx.ModelProto, layout: PlaneLayout, settings: BackendSettings, machine: Machine
    ) -> None:
        self.feeding_threads = min(machine.threads, _MAX_FEEDING_THREADS)
        self._settings = settings
        self._device = torch.device(machine.device)
        self._on_cuda = self._device.type == "cuda"
        self._copier = DeviceCopier(self._device)
        self._distributed = machine.distributed

        # A masked loss needs a from-to policy only for the legal moves, which is cheaper in a split graph.
        self._pair_indices: torch.Tensor | None = None
        if settings.mask_illegal_moves:
            model, pair_indices = split_policy(model)
            if pair_indices is not None:
                self._pair_indices = self._to_device(pair_indices.astype(np.int64))
        self._graph = TorchGraph(model, self._device)
        self._set_up_state(model)

        is_modern_gpu = self._on_cuda and torch.cuda.get_device_capability(machine.device)[0] >= _AMPERE
        can_compile = is_modern_gpu and importlib.util.find_spec("triton") is not None
        self._use_bf16 = is_modern_gpu if settings.use_bf16 is None else settings.use_bf16
        # A user's loss may read a tensor's value or keep state in Python, which a recorded graph cannot follow.
        can_record = not settings.own_loss
        self._use_compile = (can_compile and can_record) if settings.use_compile is None else settings.use_compile
        try:
            if self._use_bf16:
                torch.autocast(self._device.type, torch.bfloat16)  # This raises if the device has none.
            self._run_forward = torch.compile(self._forward, dynamic=False) if self._use_compile else self._forward
        except RuntimeError as error:
            raise InputError(f"PyTorch {torch.__version__} refuses use_bf16 or use_compile here ({error}).") from error
        self._run_first_half = CudaGraph(self._compute_gradient, self._device) if can_record else self._compute_gradient
        self._run_second_half = CudaGraph(self._apply_gradient, self._device)

        self._metric_names: list[str] = []  # The first step fills this in.
        self._unread_metrics: list[torch.Tensor] = []
        empty_planes = self._to_device(np.zeros((2, *layout.shape), np.float32))
        self.output_widths = {name: values.shape[1] for name, values in self._graph(empty_planes, {}).items()}

    def _set_up_state(self, model: onnx.ModelProto) -> None:
        """Put the weights in one vector and the running statistics in another, and point the graph at their views."""
        arrays = models.arrays(model)
        learned = {name: arrays[name] for name in models.learned_names(model) if name in self._graph.arrays}
        self._optimizer = Optimizer(self._settings, learned, self._to_device)
        self._graph.arrays |= self._optimizer.weights

        decays = self._graph.batch_norm_decays
        sizes = [arrays[name].size for name in decays]
        # The empty array keeps the concatenation valid for a network without batch normalization.
        running_statistics = np.concatenate([np.zeros(0, np.float32), *(arrays[name] for name in decays)])
        self._running_statistics = self._to_device(running_statistics)
        self._graph.arrays |= dict(zip(decays, self._running_statistics.split(sizes), strict=False))
        # Each step moves a running statistic by this share of the way to the batch's.
        decay_of_each = np.repeat(np.array(list(decays.values()), np.float32), sizes)
        self._statistics_update_share = self._to_device(1 - decay_of_each)

        self._state = {WEIGHTS_PREFIX + name: self._graph.arrays[name] for name in (*learned, *decays)}
        self._state |= {OPTIMIZER_PREFIX + name: view for name, view in self._optimizer.state().items()}

    def _to_device(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, device=self._device)

    def prepare(self, inputs: Array, targets: Targets) -> list[torch.Tensor]:
        return [self._copier.pinned(array) for array in (inputs, *targets)]

    def on_device(self, batch: list[torch.Tensor]) -> list[torch.Tensor]:
        """Upload a batch. Compiled and replayed code needs one fixed shape, so for it the moves are padded in full."""
        planes, *target_tensors = self._copier.upload(batch)
        targets: Any = Targets._make(target_tensors)
        if self._use_compile or self._on_cuda:
            extra_columns = (0, MAX_MOVES - targets.policy_indices.shape[1])
            targets = targets._replace(
                policy_indices=functional.pad(targets.policy_indices, extra_columns, value=0),
                padding=functional.pad(targets.padding, extra_columns, value=MASKED_LOGIT),
                policy=functional.pad(targets.policy, extra_columns, value=0),
            )
        return [planes, *targets]

    def warm_up(self, batch: list[torch.Tensor]) -> None:
        if self._on_cuda:
            calls = WARM_UP_CALLS + 1  # The last call records the CUDA graph.
        elif self._use_compile:
            calls = 1
        else:
            return
        try:
            for _ in range(calls):
                self._run_first_half(*self.on_device(batch))
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"PyTorch cannot compile the network ({cause}). Set use_compile=false.") from error

    def step(self, batch: list[torch.Tensor], learning_rate: float, momentum: float, step_number: int) -> None:
        if self._graph.is_random:
            rng = np.random.default_rng([self._settings.seed, step_number, self._distributed.rank])
            torch.manual_seed(rng.integers(2**31))
        # A CUDA graph would freeze plain numbers when it is recorded, so these two go to the device as a tensor.
        schedule = self._copier.pinned(np.array([learning_rate, momentum], np.float32))
        (uploaded_schedule,) = self._copier.upload([schedule])
        self.learn(self.on_device(batch), uploaded_schedule)

    def learn(self, batch: list[torch.Tensor], schedule: torch.Tensor) -> None:
        """Take a step on a batch that is already on the device. `schedule` holds the learning rate and the momentum."""
        step_vector = self._run_first_half(*batch)
        self._distributed.all_reduce_mean(step_vector)
        metrics = self._run_second_half(step_vector, schedule)
        self._unread_metrics.append(metrics.clone())  # The next replay overwrites the original.

    def _forward(
        self, weight_vector: torch.Tensor, planes: torch.Tensor, *target_tensors: torch.Tensor
    ) -> tuple[torch.Tensor, Tensors, list[torch.Tensor]]:
        """Return the loss, the metrics, and the batch's normalization statistics."""
        shapes = self._optimizer.shapes
        pieces = weight_vector.split([math.prod(shape) for shape in shapes.values()])
        weights = {name: piece.view(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}
        if self._use_bf16:
            with torch.autocast(self._device.type, torch.bfloat16, cache_enabled=False):
                outputs = self._graph(planes, weights, training=True)
        else:
            outputs = self._graph(planes, weights, training=True)

        targets: Any = Targets(*target_tensors)
        move_pairs = None if self._pair_indices is None else self._pair_indices[targets.policy_indices.long()]
        means = loss_and_metrics(torch, gather, outputs, targets, self._settings, move_pairs)
        metrics = {name: mean.detach() for name, mean in means.items()}
        return means["loss"], metrics, [outputs[name] for name in self._graph.batch_norm_decays]

    def _compute_gradient(self, *batch: torch.Tensor) -> torch.Tensor:
        """Return the step vector: the gradient, then the batch's normalization statistics, then the metrics."""
        weight_vector = self._optimizer.weight_vector.detach().requires_grad_()
        loss, metrics, batch_statistics = self._run_forward(weight_vector, *batch)
        (gradient,) = torch.autograd.grad(loss, weight_vector)
        self._metric_names = [*metrics, *UpdateNorms._fields]
        metric_vector = torch.stack(list(metrics.values()))
        return torch.cat([gradient, *batch_statistics, metric_vector]).detach()

    def _apply_gradient(self, step_vector: torch.Tensor, schedule: torch.Tensor) -> torch.Tensor:
        """Update the weights and the running statistics, and return the values of all `_metric_names`."""
        gradient_end = len(self._optimizer.gradient_vector)
        statistics_end = gradient_end + len(self._running_statistics)
        gradient, batch_statistics, metric_vector = step_vector.tensor_split([gradient_end, statistics_end])
        learning_rate, momentum = schedule

        self._optimizer.gradient_vector.copy_(gradient)
        self._running_statistics.lerp_(batch_statistics, self._statistics_update_share)
        norms = self._optimizer.step(learning_rate, momentum)
        return torch.cat([metric_vector, torch.stack(tuple(norms))])

    def read_metrics(self) -> list[dict[str, float]]:
        if not self._unread_metrics:
            return []
        rows = torch.stack(self._unread_metrics).tolist()
        self._unread_metrics = []
        factors = self._settings.loss_factors
        return [metrics_of_step(dict(zip(self._metric_names, row, strict=True)), factors) for row in rows]

    def predict(self, inputs: Array) -> dict[str, Array]:
        outputs = self._graph(self._to_device(inputs), {})
        join_policy(outputs, self._pair_indices)
        return _copy_to_host(outputs)

    def gradients(self) -> Mapping[str, Array]:
        return _copy_to_host(self._optimizer.gradients)

    def state(self) -> dict[str, Array]:
        return _copy_to_host(self._state)

    def load_state(self, state: Mapping[str, Array]) -> None:
        check_state(self._state, state)
        for name, view in self._state.items():
            view.copy_(torch.tensor(state[name], dtype=view.dtype))


def gather(table: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    return table.gather(1, columns.long())


def _copy_to_host(tensors: Tensors) -> dict[str, Array]:
    return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in tensors.items()}
