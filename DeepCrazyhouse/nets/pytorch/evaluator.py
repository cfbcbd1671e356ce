"""Evaluates the search's positions with PyTorch."""

import collections
import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import onnx
import torch

from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.pytorch.cuda_graphs import CudaGraph
from DeepCrazyhouse.nets.pytorch.graph import Tensors, TorchGraph
from DeepCrazyhouse.nets.pytorch.transfers import DeviceCopier

_MIN_BATCH_SIZE = 16


@functools.cache
def _launch_thread(device: torch.device) -> ThreadPoolExecutor:
    """Return the one thread that starts work on a device for all networks, as `CudaGraph` requires."""
    select_device = functools.partial(torch.cuda.set_device, device) if device.type == "cuda" else None
    return ThreadPoolExecutor(max_workers=1, thread_name_prefix="device", initializer=select_device)


def padded_size(batch_size: int) -> int:
    """Round a batch size up to one of four sizes for each doubling, since every size needs its own CUDA graph."""
    next_power_of_two = 1 << batch_size.bit_length()
    step = max(next_power_of_two // 8, _MIN_BATCH_SIZE)
    return math.ceil(batch_size / step) * step


class PyTorchEvaluator:
    """A network that several threads may call at once. While one waits for the device, the others walk their trees."""

    def __init__(self, model: onnx.ModelProto, device: str) -> None:
        self.metadata = models.metadata(model)
        self.layout = models.layout_of(model)
        self.policy = models.policy_of(model)
        self.device = torch.device(device)
        self._graph = TorchGraph(model, self.device)
        self.outputs = self._graph.outputs
        self._copier = DeviceCopier(self.device)
        self._forward_by_batch_size: dict[int, CudaGraph] = collections.defaultdict(
            lambda: CudaGraph(self.forward, self.device)
        )

    def __call__(self, planes: Array, outputs: Sequence[str] | None = None) -> dict[str, Array]:
        """Return the named outputs, or by default all of them, for any number of positions."""
        names = outputs or self.outputs
        padded_planes = self._copier.pinned(planes, padded_size(len(planes)))
        try:
            launched = _launch_thread(self.device).submit(self._launch, padded_planes, len(planes), names)
            wait_for_outputs = launched.result()
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError from error
        return dict(zip(names, wait_for_outputs(), strict=True))

    def forward(self, planes: torch.Tensor) -> Tensors:
        """Run the network on planes that are on the device. On CUDA it computes in float16."""
        # PyTorch 2.2 refuses an autocast on MPS even if it is disabled.
        is_cuda = self.device.type == "cuda"
        precision = torch.autocast("cuda", torch.float16, cache_enabled=False) if is_cuda else contextlib.nullcontext()
        with torch.no_grad(), precision:
            return self._graph(planes, {})

    def _launch(self, padded_planes: torch.Tensor, batch_size: int, names: Sequence[str]) -> Callable[[], list[Array]]:
        """Start the upload, the forward pass and the download. Returns a function that waits for the outputs."""
        (on_device,) = self._copier.upload([padded_planes])
        outputs = self._forward_by_batch_size[len(padded_planes)](on_device)
        return self._copier.download([outputs[name][:batch_size] for name in names])
