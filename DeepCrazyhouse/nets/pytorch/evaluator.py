"""A network for the search, run by PyTorch."""

import collections
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import onnx
import torch

from crazyengine.inference import POLICY
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.pytorch.cuda_graphs import CudaGraph
from DeepCrazyhouse.nets.pytorch.graph import Tensors, TorchGraph
from DeepCrazyhouse.nets.pytorch.transfers import DeviceCopier

_SMALLEST_BATCH = 16


@functools.cache
def _launcher(device: torch.device) -> ThreadPoolExecutor:
    """The one thread that gives a device its work, for all networks."""
    choose = functools.partial(torch.cuda.set_device, device) if device.type == "cuda" else None
    return ThreadPoolExecutor(1, "device", choose)


def padded_size(rows: int) -> int:
    """One of four sizes for each doubling, since every size needs its own CUDA graph."""
    unit = max(1 << rows.bit_length() >> 3, _SMALLEST_BATCH)
    return -(-rows // unit) * unit


class PyTorchEvaluator:
    """Threads may call it at once: while one waits for the device, the others walk their trees."""

    def __init__(self, model: onnx.ModelProto, device: str) -> None:
        self.metadata, self.layout = models.metadata(model), models.layout_of(model)
        self.policy = self.layout.policy_of_size(int(models.port_shapes(model)[POLICY][1]))
        self.device = torch.device(device)
        self._graph, self._transfers = TorchGraph(model, self.device), DeviceCopier(self.device)
        self.outputs = self._graph.outputs
        self._by_size: dict[int, CudaGraph] = collections.defaultdict(lambda: CudaGraph(self.forward, self.device))

    def forward(self, planes: torch.Tensor) -> Tensors:
        """In float16 on CUDA."""
        kind = self.device.type
        with torch.no_grad(), torch.autocast(kind, torch.float16, kind == "cuda", cache_enabled=False):
            return self._graph(planes, {})

    def _launch(self, planes: torch.Tensor, rows: int, names: Sequence[str]) -> Callable[[], list[Array]]:
        outputs = self._by_size[len(planes)](*self._transfers.upload([planes]))
        return self._transfers.download([outputs[name][:rows] for name in names])

    def __call__(self, planes: Array, outputs: Sequence[str] | None = None) -> dict[str, Array]:
        names, pinned = outputs or self.outputs, self._transfers.pinned(planes, padded_size(len(planes)))
        try:
            wait = _launcher(self.device).submit(self._launch, pinned, len(planes), names).result()
        except torch.OutOfMemoryError as error:
            raise MemoryError from error
        return dict(zip(names, wait(), strict=True))
