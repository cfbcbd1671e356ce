"""Choosing what evaluates a model in self-play, matches and scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

import onnx

from crazyengine.errors import InputError
from crazyengine.inference import Network
from crazyengine.jit import Array
from crazyengine.search.forest import Evaluator
from DeepCrazyhouse.devices import CPU, find_device, import_torch
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model

RuntimeName = Literal["auto", "onnxruntime", "pytorch"]

GAMES_PER_THREAD = {False: 32, True: 512}  # by whether there is a GPU
THREADS_PER_GPU = 8


class LoadedModel(Evaluator, Protocol):
    @property
    def metadata(self) -> Mapping[str, str]: ...
    def __call__(self, planes: Array, outputs: Sequence[str] | None = None, /) -> Mapping[str, Array]: ...


@dataclass(frozen=True)
class Runtime:
    """By default PyTorch runs float32 models on a GPU, and ONNX Runtime all others."""

    context: str = "auto"
    name: RuntimeName = "auto"
    device_id: int = 0

    @cached_property
    def device(self) -> str:
        return find_device(self.context, self.device_id)

    @property
    def uses_pytorch(self) -> bool:
        return self.name == "pytorch" or (self.name == "auto" and self.device != CPU)

    @property
    def games_per_thread(self) -> int:
        """Which is also the size of a batch."""
        return GAMES_PER_THREAD[self.device != CPU]

    def threads(self, cores: int) -> int:
        return cores if self.device == CPU else min(cores, THREADS_PER_GPU)

    def load(self, model: Path | onnx.ModelProto, threads: int = 1, layout: str | None = None) -> LoadedModel:
        """Several threads may call the result at once. `threads` are ONNX Runtime's for each call."""
        graph = read_model(model, layout=layout) if isinstance(model, Path) else model
        precision = models.metadata(graph)["precision"]
        if self.uses_pytorch and precision == "float32":
            import_torch()
            from DeepCrazyhouse.nets.pytorch.evaluator import PyTorchEvaluator

            return PyTorchEvaluator(graph, self.device)
        if self.name == "pytorch" or (self.uses_pytorch and self.context != "auto"):
            raise InputError(f"PyTorch runs only float32 models, and one of these is {precision}.")
        return Network(graph.SerializeToString(), threads, gpu=self.context != CPU)
