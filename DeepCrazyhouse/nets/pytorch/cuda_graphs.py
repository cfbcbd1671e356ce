"""CUDA graphs: one launch in place of the hundreds of a small board's network."""

import gc
from collections.abc import Callable
from typing import Any

import torch

from DeepCrazyhouse.nets.pytorch.transfers import side_stream

WARM_UP_CALLS = 2  # in which libraries choose their kernels and compilers run


class CudaGraph:
    """A function of tensors whose shapes never change. On CUDA, what it returns is overwritten by the next call.

    It must not wait for the device, and all calls must come from one thread, for which cuDNN keeps its choices.
    """

    def __init__(self, function: Callable[..., Any], device: torch.device) -> None:
        self._function, self._calls = function, 0
        self._stream = side_stream(device, "capture")
        self._inputs: list[torch.Tensor] = []
        self._graph: Any = None
        self._result: Any = None

    def __call__(self, *inputs: torch.Tensor) -> Any:
        self._calls += 1
        if self._stream is None:
            return self._function(*inputs)
        if self._calls <= WARM_UP_CALLS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                result = self._function(*inputs)
            torch.cuda.current_stream().wait_stream(self._stream)
            return result
        if self._graph is None:
            gc.collect()  # frees the graphs of networks that are gone, which must not happen during a capture
            self._inputs, self._graph = [torch.empty_like(given) for given in inputs], torch.cuda.CUDAGraph()
            # Other threads go on pinning memory meanwhile, which the strictest mode forbids.
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._result = self._function(*self._inputs)
        for own, given in zip(self._inputs, inputs, strict=True):
            own.copy_(given)
        self._graph.replay()
        return self._result
