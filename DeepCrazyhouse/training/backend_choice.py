"""Choosing the framework, the device and the number of threads, and opening a back end on them."""

import dataclasses
from contextlib import AbstractContextManager
from typing import Any

import onnx

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError
from crazyengine.interfaces import Layout
from DeepCrazyhouse.backends.base import Backend, BackendSettings, Machine, OwnLoss
from DeepCrazyhouse.backends.distributed import DistributedContext
from DeepCrazyhouse.backends.freezing import with_frozen_statistics
from DeepCrazyhouse.devices import CPU, find_device, import_torch
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.kinds.table import kind_of_layout
from DeepCrazyhouse.nets.mxnet.library import has_mxnet
from DeepCrazyhouse.training.config import MachineSettings, TrainConfig


def choose_machine(settings: TrainConfig, net: Any = None, distributed: DistributedContext | None = None) -> Machine:
    """Choose Gluon where MXNet loads and nothing needs PyTorch. Raises InputError if the settings cannot be met."""
    distributed = distributed or DistributedContext()
    is_block = not isinstance(net, onnx.ModelProto | None)
    if is_block and settings.framework == "pytorch":
        raise InputError(f"PyTorch trains a model file or an ONNX model, not {type(net).__name__}.")
    if settings.context not in ("auto", CPU) or settings.use_bf16 or settings.use_compile:
        settings.kind.require(Capability.GPU_TRAINING)
    context = settings.context if settings.kind.has(Capability.GPU_TRAINING) else CPU
    threads = settings.cpu_count or max(usable_cores() // distributed.local_world_size, 1)
    pytorch_feature = _feature_that_needs_pytorch(settings, distributed)

    if settings.framework == "gluon" or is_block:
        if pytorch_feature:
            raise InputError(f"Gluon cannot {pytorch_feature}. PyTorch can, with a built-in network or a model file.")
        return Machine(framework="gluon", device=CPU, threads=threads)

    distributed.check_device(context)
    device = find_device(context, settings.device_id + distributed.local_rank)
    if settings.framework == "auto" and device == CPU and not pytorch_feature and has_mxnet():
        return Machine(framework="gluon", device=CPU, threads=threads)

    import_torch()  # This raises if PyTorch is missing.
    distributed = dataclasses.replace(distributed, on_cuda=device.startswith("cuda"))
    return Machine(framework="pytorch", device=device, threads=threads, distributed=distributed)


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


def backend_settings(config: TrainConfig, own_loss: OwnLoss | None = None) -> BackendSettings:
    return BackendSettings(
        optimizer_name=config.optimizer_name,
        wd=config.wd,
        wd_samples=config.wd_samples,
        max_grad_norm=config.max_grad_norm,
        freeze=config.freeze,
        loss_factors=config.loss_factors(),
        mask_illegal_moves=config.mask_illegal_moves,
        own_loss=own_loss,
        seed=config.seed,
        use_bf16=config.use_bf16,
        use_compile=config.use_compile,
    )


def open_backend(
    net: Any, layout: Layout, config: TrainConfig, machine: Machine, own_loss: OwnLoss | None = None
) -> AbstractContextManager[Backend]:
    """Open a back end for an ONNX model or a Gluon block. The framework's global settings are restored afterwards."""
    if config.freeze:
        if not isinstance(net, onnx.ModelProto):
            raise InputError("freeze is for model files. In a block of your own, set a parameter's grad_req to 'null'.")
        net = with_frozen_statistics(net, config.freeze)
    kind = kind_of_layout(layout)
    if own_loss:
        kind.require(Capability.OWN_LOSS)
    if not config.mask_illegal_moves:
        kind.require(Capability.UNMASKED_POLICY)
    return kind.open_backend(net, layout, backend_settings(config, own_loss), machine)
