"""Replays a function as a CUDA graph.

A network for so small a board consists of hundreds of short kernels. A CUDA graph records them once, and from then on
starts them all with a single launch.
"""

import gc
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from DeepCrazyhouse.nets.pytorch.transfers import side_stream

# This many calls run normally before the capture. In them, libraries choose their kernels and compilers run.
WARM_UP_CALLS = 2


class CudaGraph:
    """Wraps a function of tensors whose shapes never change. On any device but CUDA, the function is simply called.

    On CUDA, each call overwrites the tensors that the previous call returned. The function must never wait for the
    device. All calls must come from one thread, because cuDNN keeps its choice of kernels for each thread.
    """

    def __init__(self, function: Callable[..., Any], device: torch.device) -> None:
        self._function = function
        self._calls = 0
        self._device = device
        self._graph: Any = None
        # The captured graph always reads and writes these same tensors.
        self._static_inputs: list[torch.Tensor] = []
        self._static_result: Any = None

    def __call__(self, *inputs: torch.Tensor) -> Any:
        self._calls += 1
        # Any work on a capturing stream becomes part of the graph, so no two threads may share one.
        stream = side_stream(self._device, f"capture on {threading.current_thread().name}")
        if stream is None:
            return self._function(*inputs)
        if self._calls <= WARM_UP_CALLS:
            return self._warm_up(stream, inputs)
        if self._graph is None:
            self._capture(stream, inputs)
        for static_input, new_input in zip(self._static_inputs, inputs, strict=True):
            static_input.copy_(new_input)
        self._graph.replay()
        return self._static_result

    def _warm_up(self, stream: torch.cuda.Stream, inputs: Sequence[torch.Tensor]) -> Any:
        """Call the function on the stream that will capture it."""
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = self._function(*inputs)
        torch.cuda.current_stream().wait_stream(stream)
        return result

    def _capture(self, stream: torch.cuda.Stream, inputs: Sequence[torch.Tensor]) -> None:
        # The graphs of discarded networks are freed now, since that must not happen during a capture.
        gc.collect()
        self._static_inputs = [torch.empty_like(tensor) for tensor in inputs]
        self._graph = torch.cuda.CUDAGraph()
        # Other threads go on pinning memory during the capture, which the strictest error mode would forbid.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._static_result = self._function(*self._static_inputs)
