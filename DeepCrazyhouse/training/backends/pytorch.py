"""The PyTorch back end. A step is two functions that a GPU replays, with one exchange between them in a team."""

import contextlib
import importlib.util
import math
from collections.abc import Iterator, Mapping

import numpy as np
import onnx
import torch
from torch.nn import functional

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from crazyengine.inference import POLICY
from crazyengine.jit import Array
from crazyengine.rules.moves import MAX_MOVES
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.from_to_policy import PAIRS, split_policy
from DeepCrazyhouse.nets.pytorch.cuda_graphs import WARM_UP_CALLS, CudaGraph
from DeepCrazyhouse.nets.pytorch.graph import Tensors, TorchGraph
from DeepCrazyhouse.nets.pytorch.transfers import DeviceCopier
from DeepCrazyhouse.training.backends.base import OPTIMIZER, WEIGHTS, check_state
from DeepCrazyhouse.training.backends.pytorch_loss import loss_figures
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.distributed import DistributedContext
from DeepCrazyhouse.training.figures import of_step
from DeepCrazyhouse.training.optimizers import Optimizer
from DeepCrazyhouse.training.targets import NEVER, Targets, loss_factors

_MOST_FEEDING_THREADS = 6


@contextlib.contextmanager
def pytorch_set_up(device: str, threads: int) -> Iterator[None]:
    earlier, on_cuda = torch.get_num_threads(), device.startswith("cuda")
    torch.set_num_threads(threads)
    try:
        with (
            torch.cuda.device(device) if on_cuda else contextlib.nullcontext(),
            # Without TensorFloat-32, so that `predict` is exact enough to check an export against.
            torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
        ):
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError from error
    finally:
        torch.set_num_threads(earlier)


class PyTorchBackend:
    steps_per_reading = 25

    def __init__(
        self,
        model: onnx.ModelProto,
        layout: Layout,
        config: TrainConfig,
        device: str,
        threads: int,
        team: DistributedContext,
    ) -> None:
        self._device, self._team, self._seed = torch.device(device), team, config.seed
        self._factors = loss_factors(config)
        self._masked = config.mask_illegal_moves
        self.feeding_threads = min(threads, _MOST_FEEDING_THREADS)
        model, places = split_policy(model) if config.mask_illegal_moves else (model, None)
        self._places = None if places is None else self._put(places.astype(np.int64))
        self._graph, self._transfers = TorchGraph(model, self._device), DeviceCopier(self._device)
        arrays = models.arrays(model)
        learned = {name: arrays[name] for name in models.learned_names(model) if name in self._graph.arrays}
        self._optimizer = Optimizer(config.optimizer_name, learned, config.wd, config.max_grad_norm, self._put)
        # The running statistics lie in one vector too.
        momenta, sizes = self._graph.momenta, [arrays[name].size for name in self._graph.momenta]
        self._statistics = self._put(np.concatenate([np.zeros(0, np.float32), *(arrays[name] for name in momenta)]))
        self._renewal = self._put(1 - np.repeat(np.array([*momenta.values()], np.float32), sizes))
        self._graph.arrays |= self._optimizer.weights | dict(zip(momenta, self._statistics.split(sizes), strict=False))
        self._changing = {WEIGHTS + name: self._graph.arrays[name] for name in (*learned, *momenta)}
        self._changing |= {OPTIMIZER + name: view for name, view in self._optimizer.state().items()}

        capability = torch.cuda.get_device_capability(device)[0] if self._device.type == "cuda" else 0
        self._bf16 = capability >= 8 if config.use_bf16 is None else config.use_bf16
        can_compile = capability >= 8 and importlib.util.find_spec("triton") is not None
        self._compiles = can_compile if config.use_compile is None else config.use_compile
        self._forward = torch.compile(self._loss, dynamic=False) if self._compiles else self._loss
        self._findings, self._update = CudaGraph(self._find, self._device), CudaGraph(self._apply, self._device)
        self._names: list[str] = []
        self._figures: list[torch.Tensor] = []
        probe = self._graph(self._put(np.zeros((2, *layout.shape), np.float32)), {})
        self.output_widths = {name: values.shape[1] for name, values in probe.items()}

    def _put(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, device=self._device)

    def _loss(self, weights: torch.Tensor, planes: torch.Tensor, *targets: torch.Tensor) -> tuple[Tensors, Tensors]:
        shapes = self._optimizer.shapes
        pieces = weights.split([math.prod(shape) for shape in shapes.values()])
        arrays = {name: piece.view(shape) for (name, shape), piece in zip(shapes.items(), pieces, strict=True)}
        kind = self._device.type
        with torch.autocast(kind, torch.bfloat16, cache_enabled=False) if self._bf16 else contextlib.nullcontext():
            out = self._graph(planes, arrays, training=True)
        statistics = {name: out[name] for name in self._graph.momenta}
        return loss_figures(out, Targets(*targets), self._places, self._factors, self._masked), statistics

    def _find(self, *batch: torch.Tensor) -> torch.Tensor:
        """One vector of what a batch teaches: the gradient, its statistics, and the figures for the log."""
        weights = self._optimizer.weight_vector.detach().requires_grad_()
        figures, statistics = self._forward(weights, *batch)
        (gradient,) = torch.autograd.grad(figures["loss"], weights)
        self._names = [*figures, "gradient_norm", "update_ratio"]
        return torch.cat([gradient, *statistics.values(), torch.stack([*figures.values()])]).detach()

    def _apply(self, findings: torch.Tensor, schedule: torch.Tensor) -> torch.Tensor:
        sizes = [len(self._optimizer.gradient_vector), len(self._statistics)]
        gradient, statistics, figures = findings.tensor_split([sizes[0], sum(sizes)])
        self._optimizer.gradient_vector.copy_(gradient)
        self._statistics.lerp_(statistics, self._renewal)
        return torch.cat([figures, torch.stack(self._optimizer.step(schedule[0], schedule[1]))])

    def prepare(self, planes: Array, targets: Targets) -> list[torch.Tensor]:
        return [self._transfers.pinned(array) for array in (planes, *targets)]

    def on_device(self, batch: list[torch.Tensor]) -> list[torch.Tensor]:
        """Compiled and replayed code gets all batches in one shape."""
        planes, moves, padding, policy, *others = self._transfers.upload(batch)
        if self._compiles or self._device.type == "cuda":
            room = (0, MAX_MOVES - moves.shape[1])
            moves, padding, policy = (
                functional.pad(table, room, value=filler)
                for table, filler in ((moves, 0), (padding, NEVER), (policy, 0))
            )
        return [planes, moves, padding, policy, *others]

    def warm_up(self, batch: list[torch.Tensor]) -> None:
        try:
            for _ in range(WARM_UP_CALLS + 1 if self._device.type == "cuda" else self._compiles):
                self._findings(*self.on_device(batch))
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"PyTorch cannot compile the network ({cause}). Set use_compile=false.") from error

    def step(self, batch: list[torch.Tensor], rate: float, momentum: float, number: int) -> None:
        if self._graph.is_random:
            torch.manual_seed(np.random.default_rng([self._seed, number, self._team.rank]).integers(2**31))
        (schedule,) = self._transfers.upload([self._transfers.pinned(np.array([rate, momentum], np.float32))])
        self.learn(self.on_device(batch), schedule)

    def learn(self, batch: list[torch.Tensor], schedule: torch.Tensor) -> None:
        """The part of a step that the device does."""
        findings = self._findings(*batch)
        self._team.average(findings)
        self._figures.append(self._update(findings, schedule).clone())

    def read_metrics(self) -> list[dict[str, float]]:
        rows, self._figures = torch.stack(self._figures).tolist() if self._figures else [], []
        return [of_step(dict(zip(self._names, row, strict=True)), self._factors) for row in rows]

    def predict(self, planes: Array) -> dict[str, Array]:
        outputs = self._graph(self._put(planes), {})
        if self._places is not None:
            outputs[POLICY] = outputs[POLICY] + outputs.pop(PAIRS)[:, self._places]
        return _on_host(outputs)

    def gradients(self) -> Mapping[str, Array]:
        return _on_host(self._optimizer.gradients)

    def state(self) -> dict[str, Array]:
        return _on_host(self._changing)

    def load_state(self, state: Mapping[str, Array]) -> None:
        check_state(self._changing, state)
        for name, view in self._changing.items():
            view.copy_(torch.tensor(state[name], dtype=view.dtype))


def _on_host(tensors: Tensors) -> dict[str, Array]:
    return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in tensors.items()}
