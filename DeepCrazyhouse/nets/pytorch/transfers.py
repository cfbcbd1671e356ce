"""Copies arrays to and from a device while the device goes on computing."""

import contextlib
import functools
from collections.abc import Callable, Sequence

import torch

from crazyengine.jit import Array


@functools.cache
def side_stream(device: torch.device, purpose: str) -> torch.cuda.Stream | None:
    """Return a device's CUDA stream for one purpose, or None on other devices.

    The streams are cached because PyTorch hands out a small pool of them in turn. If we kept asking for new ones, two
    purposes would come to share a stream.
    """
    return torch.cuda.Stream(device) if device.type == "cuda" else None


class DeviceCopier:
    """Copies between the host and one device.

    On CUDA, each direction has its own stream, and the host waits only when it asks for the result of a download.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._is_cuda = device.type == "cuda"
        self._upload_stream = side_stream(device, "upload")
        self._download_stream = side_stream(device, "download")

    def pinned(self, array: Array, rows: int | None = None) -> torch.Tensor:
        """Copy an array to pinned memory, from where the device can fetch it. Any thread may call this.

        If `rows` is given, the copy is padded with zeros to that many rows.
        """
        shape = (rows or len(array), *array.shape[1:])
        dtype = getattr(torch, array.dtype.name)
        with torch.cuda.device(self._device) if self._is_cuda else contextlib.nullcontext():
            tensor = torch.empty(shape, dtype=dtype, pin_memory=self._is_cuda)
        view = tensor.numpy()
        view[: len(array)] = array
        view[len(array) :] = 0
        return tensor

    def upload(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Start copying tensors to the device. Work that is queued afterwards waits until they have arrived."""
        if not self._is_cuda:
            return [tensor.to(self._device) for tensor in tensors]
        with torch.cuda.stream(self._upload_stream):
            copies = [tensor.to(self._device, non_blocking=True) for tensor in tensors]
        compute_stream = torch.cuda.current_stream(self._device)
        compute_stream.wait_stream(self._upload_stream)
        for copy in copies:
            # PyTorch must not reuse the memory while the other stream still reads it.
            copy.record_stream(compute_stream)
        return copies

    def download(self, tensors: Sequence[torch.Tensor]) -> Callable[[], list[Array]]:
        """Start fetching the values that the tensors have now.

        Returns a function that waits for the arrays and returns them. Any thread may call that function.
        """
        # The next replay of a CUDA graph overwrites its outputs, so they are first cloned on the device.
        clones = [tensor.clone() for tensor in tensors]
        stream = self._download_stream
        if stream is None:
            arrays = [clone.cpu().numpy() for clone in clones]
            return lambda: arrays

        stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(stream):
            copies = [clone.to("cpu", non_blocking=True) for clone in clones]
        for clone in clones:
            clone.record_stream(stream)
        finished = stream.record_event(torch.cuda.Event(blocking=True))

        def wait() -> list[Array]:
            finished.synchronize()
            return [copy.numpy() for copy in copies]

        return wait
