"""Choosing the framework, the device and the number of threads, and opening a back end on them."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import onnx
import threadpoolctl

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError
from crazyengine.interfaces import Layout
from crazyengine.sparse.layout import FeatureLayout
from DeepCrazyhouse.devices import CPU, find_device, import_torch
from DeepCrazyhouse.nets.mxnet.library import has_mxnet, mxnet_threads
from DeepCrazyhouse.training.backends.base import Backend
from DeepCrazyhouse.training.backends.sparse import SparseBackend
from DeepCrazyhouse.training.config import MachineSettings, OwnLoss, TrainConfig
from DeepCrazyhouse.training.distributed import DistributedContext
from DeepCrazyhouse.training.freezing import with_frozen_statistics


@dataclasses.dataclass(frozen=True, kw_only=True)
class Machine:
    """What a run trains on, with every "auto" of the settings resolved."""

    framework: str
    device: str
    threads: int
    distributed: DistributedContext = dataclasses.field(default_factory=DistributedContext)

    def __str__(self) -> str:
        text = f"{self.framework} on {self.device} with {self.threads} thread(s)"
        if self.distributed.world_size > 1:
            text += f" in each of {self.distributed.world_size} processes"
        return text


def choose_machine(settings: TrainConfig, net: Any = None, distributed: DistributedContext | None = None) -> Machine:
    """Choose Gluon where MXNet loads and nothing needs PyTorch. Raises InputError if the settings cannot be met."""
    distributed = distributed or DistributedContext()
    is_block = not isinstance(net, onnx.ModelProto | None)
    if is_block and settings.framework == "pytorch":
        raise InputError(f"PyTorch trains a model file or an ONNX model, not {type(net).__name__}.")
    if settings.is_sparse:
        settings = _for_sparse_network(settings)
    threads = settings.cpu_count or max(usable_cores() // distributed.local_world_size, 1)
    pytorch_feature = _feature_that_needs_pytorch(settings, distributed)

    if settings.framework == "gluon" or is_block:
        if pytorch_feature:
            raise InputError(f"Gluon cannot {pytorch_feature}. PyTorch can, with a built-in network or a model file.")
        return Machine(framework="gluon", device=CPU, threads=threads)

    distributed.check_device(settings.context)
    device = find_device(settings.context, settings.device_id + distributed.local_rank)
    if settings.framework == "auto" and device == CPU and not pytorch_feature and has_mxnet():
        return Machine(framework="gluon", device=CPU, threads=threads)

    import_torch()  # This raises if PyTorch is missing.
    distributed = dataclasses.replace(distributed, on_cuda=device.startswith("cuda"))
    return Machine(framework="pytorch", device=device, threads=threads, distributed=distributed)


def _for_sparse_network(settings: TrainConfig) -> TrainConfig:
    if settings.context not in ("auto", CPU) or settings.use_bf16 or settings.use_compile:
        raise InputError("A sparse network trains on the CPU, in float32. Leave out the GPU, use_bf16 and use_compile.")
    return settings.model_copy(update={"context": CPU})


def _feature_that_needs_pytorch(settings: MachineSettings, distributed: DistributedContext) -> str | None:
    """Return the first thing asked for that Gluon cannot do, in words that follow "Gluon cannot"."""
    if settings.context not in ("auto", CPU):
        return f"train on {settings.context}"
    if distributed.world_size > 1:
        return "train in several processes"
    if settings.use_bf16:
        return "use bfloat16"
    if settings.use_compile:
        return "compile"
    return None


@contextlib.contextmanager
def open_backend(
    net: Any, layout: Layout, config: TrainConfig, machine: Machine, own_loss: OwnLoss | None = None
) -> Iterator[Backend]:
    """Yield a back end for an ONNX model or a Gluon block. The framework's global settings are restored afterwards."""
    if config.freeze:
        if not isinstance(net, onnx.ModelProto):
            raise InputError("freeze is for model files. In a block of your own, set a parameter's grad_req to 'null'.")
        net = with_frozen_statistics(net, config.freeze)
    if isinstance(layout, FeatureLayout):
        if own_loss:
            raise InputError("A sparse network's loss is computed in kernels, so it takes no term of your own.")
        with _sparse_backend(net, layout, config, machine) as backend:
            yield backend
    elif machine.framework == "gluon":
        from DeepCrazyhouse.training.backends.gluon import GluonBackend

        with mxnet_threads(machine.threads):
            yield GluonBackend(net, layout, config, own_loss)
    else:
        from DeepCrazyhouse.training.backends.pytorch import PyTorchBackend, pytorch_set_up

        with pytorch_set_up(machine.device, machine.threads):
            yield PyTorchBackend(net, layout, config, machine.device, machine.threads, machine.distributed, own_loss)


@contextlib.contextmanager
def _sparse_backend(
    model: onnx.ModelProto, layout: FeatureLayout, config: TrainConfig, machine: Machine
) -> Iterator[Backend]:
    """The dense layers are so small that a second thread would only spin."""
    if machine.framework == "gluon":
        from DeepCrazyhouse.training.backends.gluon_dense import GluonDenseLayers

        with mxnet_threads(1):
            yield SparseBackend(model, layout, config, machine.distributed, GluonDenseLayers)
    else:
        from DeepCrazyhouse.training.backends.pytorch import pytorch_set_up
        from DeepCrazyhouse.training.backends.pytorch_dense import PyTorchDenseLayers

        with threadpoolctl.threadpool_limits(1, "blas"), pytorch_set_up(CPU, threads=1):
            yield SparseBackend(model, layout, config, machine.distributed, PyTorchDenseLayers)
