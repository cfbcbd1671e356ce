"""Running an ONNX model with ONNX Runtime."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from crazyengine.encoding.layouts import Layout, find_layout
from crazyengine.encoding.policy import PolicyOrder
from crazyengine.errors import InputError, check_format
from crazyengine.jit import Array
from crazyengine.model_paths import model_file

MODEL_FORMAT_VERSION = 1
_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")
INPUT = "data"
VALUE, POLICY, AUXILIARY, WDL, PLIES = "value_out", "policy_out", "auxiliary_out", "wdl_out", "plys_to_end_out"
_EXTRAS = {AUXILIARY: 4, WDL: 3, PLIES: 1}
_MAX_BATCH = 1 << 16


def layout_of_model(metadata: Mapping[str, str], name: object) -> Layout:
    if not metadata.get("format_version", "").isdecimal() or "layout" not in metadata:
        raise InputError(f"{name} was not written by DeepCrazyhouse: its metadata does not name an input layout.")
    check_format(name, int(metadata["format_version"]), MODEL_FORMAT_VERSION)
    return find_layout(metadata["layout"], metadata.get("variant"))


def policy_of_ports(shapes: Mapping[str, Sequence[int | str]], layout: Layout, name: object) -> PolicyOrder:
    """Raises InputError unless the input and the outputs have the names and shapes that all code relies on."""
    wanted = {INPUT: layout.shape, VALUE: (1,), **{port: (width,) for port, width in _EXTRAS.items() if port in shapes}}
    for port, shape in wanted.items():
        if tuple(shapes.get(port, ()))[1:] != shape:
            raise InputError(f"{name} is damaged: in the layout {layout.name} it needs {port} of the shape {shape}.")
    if len(shapes.get(POLICY, ())) != 2 or not isinstance(size := shapes[POLICY][1], int):
        raise InputError(f"{name} is damaged: it needs {POLICY} with a fixed number of columns.")
    if isinstance(rows := shapes[INPUT][0], int) and not 0 <= rows <= _MAX_BATCH:
        raise InputError(f"{name} takes {rows} positions at a time, but the limit is {_MAX_BATCH}.")
    return layout.policy_of_size(size)


def providers(gpu: bool) -> list[str]:
    installed = onnxruntime.get_available_providers()
    return [*(name for name in _GPU_PROVIDERS if gpu and name in installed), "CPUExecutionProvider"]


def in_batches(run: Callable[[Array], Mapping[str, Array]], planes: Array, size: int) -> dict[str, Array]:
    """The outputs for any number of positions, from a function that takes exactly `size`."""
    pieces = [run(batch) for batch in np.resize(planes, (-(-len(planes) // size), size, *planes.shape[1:]))]
    return {name: np.concatenate([piece[name] for piece in pieces])[: len(planes)] for name in pieces[0]}


class OnnxModel:
    """Any loaded model. `threads` of 0 lets ONNX Runtime choose. With `gpu`, it uses one if its build supports any."""

    def __init__(self, model: Path | bytes, threads: int = 0, gpu: bool = False) -> None:
        self._name = model_file(model) if isinstance(model, Path) else "The model"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        content = model_file(model).read_bytes() if isinstance(model, Path) else model
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=providers(gpu))
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            self.outputs: list[str] = [port.name for port in self._session.get_outputs()]
            self._shapes = {port.name: port.shape for port in self._session.get_inputs() + self._session.get_outputs()}
            rows = self._session.get_inputs()[0].shape[0]
        except Exception as error:  # its errors share no narrower class
            if isinstance(error, MemoryError) or "bad_alloc" in str(error):
                raise InputError(f"{self._name} cannot be loaded: out of memory.") from error
            raise InputError(f"{self._name} is not an ONNX model that can be run: {error}") from error
        self.provider: str = self._session.get_providers()[0]
        self.fixed_batch_size: int | None = rows if isinstance(rows, int) and rows else None

    def __call__(self, planes: Array, outputs: Sequence[str] | None = None) -> dict[str, Array]:
        """Some or all outputs for any number of positions, even if the model's batch size is fixed."""
        names, size = list(outputs or self.outputs), self.fixed_batch_size
        if size and size != len(planes):
            return in_batches(lambda batch: self(batch, names), planes, size)
        try:
            return dict(zip(names, self._session.run(names, {INPUT: planes}), strict=True))
        except Exception as error:
            raise InputError(f"{self._name} cannot be run: {error}") from error


class Network(OnnxModel):
    """A model whose layout and policy order are known."""

    def __init__(self, model: Path | bytes, threads: int = 0, gpu: bool = False) -> None:
        super().__init__(model, threads, gpu)
        self.layout = layout_of_model(self.metadata, self._name)
        self.policy = policy_of_ports(self._shapes, self.layout, self._name)
        # A graph may compute other shapes than it declares.
        probe = np.zeros((self.fixed_batch_size or 2, *self.layout.shape), np.float32)
        for name, values in self(probe).items():
            if name in (VALUE, POLICY, *_EXTRAS) and values.shape != (len(probe), self._shapes[name][1]):
                raise InputError(f"{self._name} is damaged: its {name} has the shape {values.shape}.")
