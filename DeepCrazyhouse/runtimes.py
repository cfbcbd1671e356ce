"""Chooses the library and the device that evaluate a model in self-play, matches and scoring."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import onnx

from crazyengine.errors import InputError
from crazyengine.evaluation.loading import open_network
from crazyengine.interfaces import Evaluator
from DeepCrazyhouse.devices import CPU, find_device, import_torch
from DeepCrazyhouse.kinds.base import Capability, TrainingKind
from DeepCrazyhouse.kinds.table import kind_of_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model

RuntimeName = Literal["auto", "onnxruntime", "pytorch"]

# The number of games that one thread plays at once, by whether it uses a GPU. Each game adds one position to a batch.
GAMES_PER_THREAD = {False: 32, True: 512}
THREADS_PER_GPU = 8


@dataclass(frozen=True)
class Runtime:
    """Where and by which library models are run.

    By default, PyTorch runs a convolutional float32 model on a GPU if there is one. Otherwise ONNX Runtime runs it.
    """

    context: str = "auto"  # the device as the user named it, such as "cpu" or "cuda:1"
    name: RuntimeName = "auto"
    device_id: int = 0  # the GPU to use if `context` gives no number

    @cached_property
    def device(self) -> str:
        return find_device(self.context, self.device_id)

    @property
    def uses_pytorch(self) -> bool:
        return self.name == "pytorch" or (self.name == "auto" and self.device != CPU)

    @property
    def games_per_thread(self) -> int:
        on_gpu = self.device != CPU
        return GAMES_PER_THREAD[on_gpu]

    def threads(self, cores: int) -> int:
        """Return how many threads should play games on a machine with this many cores."""
        return cores if self.device == CPU else min(cores, THREADS_PER_GPU)

    def suited_to(self, kind: TrainingKind) -> "Runtime":
        """Return the runtime for a kind of network. Raises InputError if the kind cannot use what was asked for."""
        if self.name != "auto" or self.context not in ("auto", CPU):
            kind.require(Capability.RUNTIMES)
        return self if kind.has(Capability.RUNTIMES) else replace(self, context=CPU)

    def load(self, model: Path | onnx.ModelProto, threads: int = 1, layout: str | None = None) -> Evaluator:
        """Load a model, which several threads may then call at once. ONNX Runtime uses `threads` for each call."""
        if isinstance(model, Path):
            model = read_model(model, layout=layout)
        runtime = self.suited_to(kind_of_model(model))
        precision = models.metadata(model)["precision"]
        if runtime.uses_pytorch and precision == "float32":
            import_torch()
            from DeepCrazyhouse.nets.pytorch.evaluator import PyTorchEvaluator

            return PyTorchEvaluator(model, runtime.device)

        # Other precisions fall back to ONNX Runtime, unless the user asked for PyTorch or for its GPU by name.
        if runtime.name == "pytorch" or (runtime.uses_pytorch and runtime.context != "auto"):
            raise InputError(f"PyTorch runs only float32 models, and one of these is {precision}.")
        return open_network(model.SerializeToString(), threads, gpu=runtime.context != CPU)
