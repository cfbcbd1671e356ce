"""Looking into and changing ONNX models."""

import copy
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence

import onnx
from onnx import numpy_helper

from crazyengine.encoding.layouts import Layout
from crazyengine.inference import MODEL_FORMAT_VERSION, layout_of_model
from crazyengine.jit import Array
from DeepCrazyhouse.nets.builder import BATCH_AXIS

_LAYERS = ("Conv", "Gemm", "BatchNormalization")


def metadata(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def set_metadata(model: onnx.ModelProto, **entries: str) -> None:
    onnx.helper.set_model_props(model, metadata(model) | entries)


def layout_of(model: onnx.ModelProto) -> Layout:
    return layout_of_model(metadata(model), "The model")


def label(model: onnx.ModelProto, layout: Layout, precision: str = "float32") -> None:
    """Give a new model the metadata by which it is known."""
    entries = {"format_version": str(MODEL_FORMAT_VERSION), "variant": layout.variant, "layout": layout.name}
    set_metadata(model, **entries, precision=precision, parameters=str(count_parameters(model)))


def fingerprint(model: onnx.ModelProto) -> str:
    return hashlib.sha256(model.SerializeToString()).hexdigest()[:16]


def arrays(model: onnx.ModelProto) -> dict[str, Array]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def _layer_inputs(model: onnx.ModelProto, places: slice) -> list[str]:
    return [name for node in model.graph.node if node.op_type in _LAYERS for name in node.input[places]]


def learned_names(model: onnx.ModelProto) -> list[str]:
    """The arrays that gradients change. The others are constants and batch statistics."""
    stored = {tensor.name for tensor in model.graph.initializer}
    names = [*_layer_inputs(model, slice(1, 3)), *json.loads(metadata(model).get("also_learned", "[]"))]
    return [name for name in dict.fromkeys(names) if name in stored]


def declare_learned(model: onnx.ModelProto, names: Iterable[str]) -> None:
    """Arrays that belong to no layer count as constants, unless they are named here."""
    if others := sorted({*names} & set(arrays(model)) - {*_layer_inputs(model, slice(None))}):
        set_metadata(model, also_learned=json.dumps(others))


def with_weights(model: onnx.ModelProto, weights: Mapping[str, Array]) -> onnx.ModelProto:
    model = copy.deepcopy(model)
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    return model


def with_outputs(model: onnx.ModelProto, names: Sequence[str]) -> onnx.ModelProto:
    """A copy with only these outputs, and what they need."""
    model, needed = copy.deepcopy(model), set(names)
    graph, ports = model.graph, {port.name: port for port in model.graph.output}
    for node in reversed(graph.node):
        if needed & set(node.output):
            needed.update(node.input)
    kept = (
        [node for node in graph.node if needed & set(node.output)],
        [t for t in graph.initializer if t.name in needed],
    )
    del graph.node[:], graph.initializer[:], graph.output[:]
    graph.node.extend(kept[0])
    graph.initializer.extend(kept[1])
    graph.output.extend(ports[name] for name in names)
    return model


def port_shapes(model: onnx.ModelProto) -> dict[str, list[int | str]]:
    """Those of the input and the outputs."""
    ports = (*model.graph.input, *model.graph.output)
    return {port.name: [d.dim_param or d.dim_value for d in port.type.tensor_type.shape.dim] for port in ports}


def count_parameters(model: onnx.ModelProto) -> int:
    stored = arrays(model)
    return sum(stored[name].size for name in learned_names(model))


def with_batch_size(model: onnx.ModelProto, batch_size: int | None) -> onnx.ModelProto:
    """A copy that takes just this many positions at a time, or any number."""
    model = copy.deepcopy(model)
    del model.graph.value_info[:]
    for port in (*model.graph.input, *model.graph.output):
        axis = port.type.tensor_type.shape.dim[0]
        if batch_size:
            axis.dim_value = batch_size
        else:
            axis.dim_param = BATCH_AXIS
    return model
