"""Running an ONNX model with ONNX Runtime."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from crazyengine.encoding.layouts import Layout, find_layout
from crazyengine.errors import InputError, check_format
from crazyengine.jit import Array

MODEL_FORMAT_VERSION = 1
_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")
INPUT = "data"
VALUE, POLICY, AUXILIARY, WDL, PLIES = "value_out", "policy_out", "auxiliary_out", "wdl_out", "plys_to_end_out"


def layout_of_model(metadata: Mapping[str, str], name: object) -> Layout:
    if not metadata.get("format_version", "").isdecimal() or "layout" not in metadata:
        raise InputError(f"{name} was not written by DeepCrazyhouse: its metadata does not name an input layout.")
    check_format(name, int(metadata["format_version"]), MODEL_FORMAT_VERSION)
    return find_layout(metadata["layout"], metadata.get("variant"))


def model_file(path: Path) -> Path:
    """A model may be named by its file, or by the folder of the run that made it."""
    file = path / "model.onnx" if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{file} does not exist.")
    return file


def providers(gpu: bool) -> list[str]:
    installed = onnxruntime.get_available_providers()
    return [*(name for name in _GPU_PROVIDERS if gpu and name in installed), "CPUExecutionProvider"]


def in_batches(run: Callable[[Array], Mapping[str, Array]], planes: Array, size: int) -> dict[str, Array]:
    """The outputs for any number of positions, from a function that takes exactly `size`."""
    pieces = [run(batch) for batch in np.resize(planes, (-(-len(planes) // size), size, *planes.shape[1:]))]
    return {name: np.concatenate([piece[name] for piece in pieces])[: len(planes)] for name in pieces[0]}


class Session:
    """Any loaded model. `threads` of 0 lets ONNX Runtime choose. With `gpu`, it uses one if its build supports any."""

    def __init__(self, model: Path | bytes, threads: int = 0, gpu: bool = False) -> None:
        self._name = model_file(model) if isinstance(model, Path) else "The model"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        content = model_file(model).read_bytes() if isinstance(model, Path) else model
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=providers(gpu))
        except Exception as error:  # its errors share no narrower class
            raise InputError(f"{self._name} is not an ONNX model that can be run: {error}") from error
        self.provider: str = self._session.get_providers()[0]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._shapes = {output.name: output.shape for output in self._session.get_outputs()}
        self.outputs = list(self._shapes)
        rows = self._session.get_inputs()[0].shape[0]
        self.fixed_batch_size: int | None = rows if isinstance(rows, int) else None

    def __call__(self, planes: Array, outputs: Sequence[str] | None = None) -> dict[str, Array]:
        """Some or all outputs for any number of positions, even if the model's batch size is fixed."""
        names, size = list(outputs or self.outputs), self.fixed_batch_size
        if size is None or size == len(planes):
            return dict(zip(names, self._session.run(names, {INPUT: planes}), strict=True))
        return in_batches(lambda batch: self(batch, names), planes, size)


class Network(Session):
    """A model whose layout and policy order are known."""

    def __init__(self, model: Path | bytes, threads: int = 0, gpu: bool = False) -> None:
        super().__init__(model, threads, gpu)
        self.layout = layout_of_model(self.metadata, self._name)
        self.policy = self.layout.policy_of_size(self._shapes[POLICY][1])
