"""Running an ONNX model with ONNX Runtime."""

import logging
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_inference_collection

from crazyengine.encoding.policy import PolicyOrder
from crazyengine.errors import InputError, WorkFailedError, check_format
from crazyengine.interfaces import INPUT, POLICY, VALUE, WIDTHS_OF_OPTIONAL_OUTPUTS, Layout, PortShapes
from crazyengine.jit import Array
from crazyengine.kinds import find_layout, layout_named
from crazyengine.model_paths import model_content, model_file

MODEL_FORMAT_VERSION = 1

_CPU_PROVIDER = "CPUExecutionProvider"
_CUDA_PROVIDER = "CUDAExecutionProvider"
_GPU_PROVIDERS = (_CUDA_PROVIDER, "MIGraphXExecutionProvider", "DmlExecutionProvider")
_MAX_FIXED_BATCH = 1 << 16
_LOG_ONLY_FATAL_ERRORS = 4

# Older Windows builds ignore the variable that this package sets, and a caller may have imported the library first.
onnxruntime.disable_telemetry_events()


def _print_to_standard_error(*words: object, **options: Any) -> None:
    print(*words, **{"file": sys.stderr, **options})


# These modules report a GPU's failures with `print`, but standard output belongs to UCI and to a command's result.
# Redirecting sys.stdout around their calls would also take it from the other threads.
vars(onnxruntime)["print"] = _print_to_standard_error
vars(onnxruntime_inference_collection)["print"] = _print_to_standard_error


def layout_of_model(metadata: Mapping[str, str], name: object) -> Layout:
    """The layout that a model's metadata states. `name` stands for the model in messages."""
    if not metadata.get("format_version", "").isdecimal() or "layout" not in metadata:
        raise InputError(f"{name} was not written by DeepCrazyhouse: its metadata does not name an input layout.")
    check_format(name, int(metadata["format_version"]), MODEL_FORMAT_VERSION)
    return find_layout(metadata["layout"], metadata.get("variant"))


def policy_of_ports(shapes: PortShapes, layout: Layout, name: object) -> PolicyOrder:
    """The order of a model's policy, told from the `shapes` of its input and outputs.

    Raises InputError unless these have the names and shapes that all other code relies on.
    """
    rows = next(iter(shapes.get(INPUT, ())), None)
    if isinstance(rows, int) and not 0 <= rows <= _MAX_FIXED_BATCH:
        raise InputError(f"{name} takes {rows} positions at a time, but the limit is {_MAX_FIXED_BATCH}.")
    return layout.policy_of_ports(shapes, name)


def providers(gpu: bool) -> list[str]:
    """ONNX Runtime's execution providers, in the order in which it should try them."""
    installed = onnxruntime.get_available_providers()
    gpu_providers = [name for name in _GPU_PROVIDERS if gpu and name in installed]
    return [*gpu_providers, _CPU_PROVIDER]


def _suits_a_gpu(metadata: Mapping[str, str]) -> bool:
    layout = layout_named(metadata.get("layout", ""))
    return metadata.get("precision") != "int8" and (layout is None or layout.kind.runs_on_gpu)


def in_batches(run: Callable[[Array], Mapping[str, Array]], inputs: Array, size: int) -> dict[str, Array]:
    """The outputs for any number of positions, from a function that takes exactly `size` at a time."""
    # Resizing fills the last batch by repeating the first positions.
    batches = np.resize(inputs, (math.ceil(len(inputs) / size), size, *inputs.shape[1:]))
    results = [run(batch) for batch in batches]
    return {name: np.concatenate([result[name] for result in results])[: len(inputs)] for name in results[0]}


class OnnxModel:
    """Any model, loaded into ONNX Runtime.

    With 0 `threads`, ONNX Runtime chooses their number. With `gpu`, it uses a GPU if its build supports one,
    except for a model that is faster on the CPU, such as an int8 one.
    """

    def __init__(self, model: Path | bytes, threads: int = 0, gpu: bool = False) -> None:
        if isinstance(model, Path):
            self.name = str(model_file(model))
            self.content = model_content(model_file(model))
        else:
            self.name = "The model"
            self.content = model
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
        try:
            self._session = onnxruntime.InferenceSession(self.content, options, providers=providers(gpu=False))
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            best_providers = providers(gpu and _suits_a_gpu(self.metadata))
            if best_providers != self._session.get_providers():
                self._move_to_gpu(best_providers)
            self.outputs: list[str] = [port.name for port in self._session.get_outputs()]
            self._shapes = {port.name: port.shape for port in self._session.get_inputs() + self._session.get_outputs()}
            rows = self._session.get_inputs()[0].shape[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            if isinstance(error, MemoryError) or "bad_alloc" in str(error):
                raise WorkFailedError(f"{self.name} cannot be loaded: out of memory.") from error
            raise InputError(f"{self.name} is not an ONNX model that can be run: {error}") from error
        self.provider: str = self._session.get_providers()[0]
        self.is_on_gpu = self.provider != _CPU_PROVIDER
        self.fixed_batch_size: int | None = rows if isinstance(rows, int) and rows else None

    @property
    def prefers_one_batch_size(self) -> bool:
        """Whether batches should be padded. ONNX Runtime plans a GPU's convolutions anew for each new shape."""
        return self.is_on_gpu and not self.fixed_batch_size

    def _move_to_gpu(self, gpu_providers: list[str]) -> None:
        """Restart the session with these providers. If they cannot start, warn and stay on the CPU."""
        if _CUDA_PROVIDER in gpu_providers:
            onnxruntime.preload_dlls()  # Without this, CUDA libraries that pip installed are not found.
        try:
            self._session.set_providers(gpu_providers)
        except Exception as error:
            logging.getLogger(__name__).warning("ONNX Runtime cannot use the GPU, so it uses the CPU: %s", error)
            self._session.set_providers(providers(gpu=False))

    def __call__(self, inputs: Array, outputs: Sequence[str] | None = None) -> dict[str, Array]:
        """Some or all outputs for any number of positions, even if the model's batch size is fixed."""
        names = list(outputs or self.outputs)
        if self.fixed_batch_size and self.fixed_batch_size != len(inputs):
            return in_batches(lambda batch: self(batch, names), inputs, self.fixed_batch_size)
        try:
            return dict(zip(names, self._session.run(names, {INPUT: inputs}), strict=True))
        except Exception as error:
            raise InputError(f"{self.name} cannot be run: {error}") from error


class Network(OnnxModel):
    """A model of ours, whose layout and policy order are known. The search can use it as its evaluator."""

    def __init__(self, model: Path | bytes, threads: int = 0, gpu: bool = False) -> None:
        super().__init__(model, threads, gpu)
        self.layout = layout_of_model(self.metadata, self.name)
        self.policy = policy_of_ports(self._shapes, self.layout, self.name)

        # A graph may compute other shapes than it declares, so it is run once.
        rows = self.fixed_batch_size or 2
        columns = self._shapes[POLICY][1]  # If it is not fixed, there is one for each move.
        widths = {VALUE: 1, POLICY: columns if isinstance(columns, int) else 1, **WIDTHS_OF_OPTIONAL_OUTPUTS}
        for name, values in self(self.layout.blank_inputs(rows)).items():
            if name in widths and values.shape != (rows, widths[name]):
                raise InputError(f"{self.name} is damaged: its {name} has the shape {values.shape}.")
