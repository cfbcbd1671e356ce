"""Choosing the framework, device and threads, and opening a back end on them."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import onnx

from crazyengine.cores import usable_cores
from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from DeepCrazyhouse.devices import CPU, find_device, import_torch
from DeepCrazyhouse.nets.mxnet.library import has_mxnet, mxnet_threads
from DeepCrazyhouse.training.backends.base import Backend
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.distributed import DistributedContext


@dataclasses.dataclass(frozen=True)
class Machine:
    framework: str
    device: str
    threads: int
    team: DistributedContext = dataclasses.field(default_factory=DistributedContext)

    def __str__(self) -> str:
        processes = f" in each of {self.team.size} processes" * (self.team.size > 1)
        return f"{self.framework} on {self.device} with {self.threads} thread(s){processes}"


def choose_machine(config: TrainConfig, net: Any = None, team: DistributedContext | None = None) -> Machine:
    """Gluon where it loads and nothing calls for PyTorch. Raises InputError for what cannot be had."""
    team, is_block = team or DistributedContext(), not isinstance(net, onnx.ModelProto | None)
    if is_block and config.framework == "pytorch":
        raise InputError(f"PyTorch trains a model file or an ONNX model, not {type(net).__name__}.")
    threads, gluon = config.cpu_count or max(usable_cores() // team.local_size, 1), config.framework == "gluon"
    calls_for_pytorch = {
        f"train on {config.context}": config.context not in ("auto", CPU),
        "train in several processes": team.size > 1,
        "use bfloat16": config.use_bf16,
        "compile": config.use_compile,
    }
    wish = next((wish for wish, wanted in calls_for_pytorch.items() if wanted), None)
    if gluon or is_block:
        if wish:
            raise InputError(f"Gluon cannot {wish}. PyTorch can, with a built-in network or a model file.")
        return Machine("gluon", CPU, threads)
    device = find_device(config.context, config.device_id + team.local_rank)
    if config.framework == "auto" and device == CPU and not wish and has_mxnet():
        return Machine("gluon", CPU, threads)
    import_torch()
    return Machine("pytorch", device, threads, dataclasses.replace(team, on_cuda=device.startswith("cuda")))


@contextlib.contextmanager
def open_backend(net: Any, layout: Layout, config: TrainConfig, machine: Machine) -> Iterator[Backend]:
    """A back end for an ONNX model or a Gluon block, with the framework set up while it is open."""
    if machine.framework == "gluon":
        from DeepCrazyhouse.training.backends.gluon import GluonBackend

        with mxnet_threads(machine.threads):
            yield GluonBackend(net, layout, config)
    else:
        from DeepCrazyhouse.training.backends.pytorch import PyTorchBackend, pytorch_set_up

        with pytorch_set_up(machine.device, machine.threads):
            yield PyTorchBackend(net, layout, config, machine.device, machine.threads, machine.team)
