"""Moving arrays to and from a device while it computes."""

import contextlib
import functools
from collections.abc import Callable, Sequence

import torch

from crazyengine.jit import Array


@functools.cache
def side_stream(device: torch.device, purpose: str) -> torch.cuda.Stream | None:
    """One for each purpose. PyTorch deals out a few streams in turn, so many new ones would overlap."""
    return torch.cuda.Stream(device) if device.type == "cuda" else None


class DeviceCopier:
    """On CUDA each direction has its own stream, and the host never waits unless it asks to."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._is_cuda = device, device.type == "cuda"
        self._up, self._down = side_stream(device, "up"), side_stream(device, "down")

    def pinned(self, array: Array, rows: int | None = None) -> torch.Tensor:
        """A copy that the device can fetch by itself, filled up to `rows` with zeros. Any thread may call this."""
        shape, kind = (rows or len(array), *array.shape[1:]), getattr(torch, array.dtype.name)
        with torch.cuda.device(self._device) if self._is_cuda else contextlib.nullcontext():
            tensor = torch.empty(shape, dtype=kind, pin_memory=self._is_cuda)
        view = tensor.numpy()
        view[: len(array)], view[len(array) :] = array, 0
        return tensor

    def upload(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        if not self._is_cuda:
            return [tensor.to(self._device) for tensor in tensors]
        with torch.cuda.stream(self._up):
            copies = [tensor.to(self._device, non_blocking=True) for tensor in tensors]
        computing = torch.cuda.current_stream(self._device)
        computing.wait_stream(self._up)
        for copy in copies:
            copy.record_stream(computing)
        return copies

    def download(self, tensors: Sequence[torch.Tensor]) -> Callable[[], list[Array]]:
        """Start fetching the values that the tensors have now. Any thread may call the result to wait for them."""
        snapshots = [tensor.clone() for tensor in tensors]
        if not self._down:
            arrays = [snapshot.cpu().numpy() for snapshot in snapshots]
            return lambda: arrays
        self._down.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._down):
            copies = [snapshot.to("cpu", non_blocking=True) for snapshot in snapshots]
        for snapshot in snapshots:
            snapshot.record_stream(self._down)
        done = self._down.record_event(torch.cuda.Event(blocking=True))

        def wait() -> list[Array]:
            done.synchronize()
            return [copy.numpy() for copy in copies]

        return wait
