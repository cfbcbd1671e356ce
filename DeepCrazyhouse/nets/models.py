"""Inspects and changes an `onnx.ModelProto`: its metadata, its weights, its outputs and its batch size.

A function here whose name starts with `with_` returns a changed copy. The others that change a model do so in place.
A port is an input or an output of the graph.
"""

import copy
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence

import onnx
from onnx import numpy_helper

from crazyengine.encoding.policy import PolicyOrder
from crazyengine.inference import MODEL_FORMAT_VERSION, layout_of_model, policy_of_ports
from crazyengine.interfaces import INPUT, Layout
from crazyengine.jit import Array
from DeepCrazyhouse.nets.builder import BATCH_AXIS

EARLIER_SAMPLES = "earlier_samples"  # In the metadata: those that the starting network of an `rl` run had seen.
TRAINING_METADATA = ("steps", "samples", "flops", "seconds", "generation", "validation", EARLIER_SAMPLES)

# The second and third inputs of these operators are a weight and a bias. Any further ones are running statistics.
_LAYER_OPERATORS = ("Conv", "Gemm", "BatchNormalization")
_WEIGHT_AND_BIAS = slice(1, 3)


def metadata(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def set_metadata(model: onnx.ModelProto, **entries: str) -> None:
    """Add or replace these entries, and keep the others."""
    onnx.helper.set_model_props(model, metadata(model) | entries)


def remove_metadata(model: onnx.ModelProto, *keys: str) -> None:
    onnx.helper.set_model_props(model, {key: value for key, value in metadata(model).items() if key not in keys})


def set_required_metadata(model: onnx.ModelProto, layout: Layout, precision: str = "float32") -> None:
    """Give a new or imported model the metadata that every model of ours carries."""
    set_metadata(
        model,
        format_version=str(MODEL_FORMAT_VERSION),
        variant=layout.variant,
        layout=layout.name,
        precision=precision,
        parameters=str(count_parameters(model)),
    )


def layout_of(model: onnx.ModelProto) -> Layout:
    """Return the input layout that the metadata names. Raises InputError if it names none."""
    return layout_of_model(metadata(model), "The model")


def is_trained(model: onnx.ModelProto) -> bool:
    """Return whether a model has learnt anything. A model from another tool is assumed to have."""
    known = metadata(model)
    is_later_generation = known.get("generation", "0") != "0"
    return "architecture" not in known or "steps" in known or EARLIER_SAMPLES in known or is_later_generation


def count_in_metadata(model: onnx.ModelProto, key: str) -> int:
    """Return the number under a key, or 0 if there is none."""
    count = metadata(model).get(key, "")
    return int(count) if count.isdecimal() else 0


def samples_learnt(model: onnx.ModelProto) -> int:
    """Return the training samples that a model has seen, as far as its metadata tells."""
    return count_in_metadata(model, "samples") + count_in_metadata(model, EARLIER_SAMPLES)


def fingerprint(model: onnx.ModelProto) -> str:
    """Return a short hash of the graph, the weights and the metadata."""
    return hashlib.sha256(model.SerializeToString()).hexdigest()[:16]


def arrays(model: onnx.ModelProto) -> dict[str, Array]:
    """Return all stored arrays by name: the weights, the running statistics and the constants."""
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def array_names(model: onnx.ModelProto) -> set[str]:
    return {tensor.name for tensor in model.graph.initializer}


def _layers(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for node in model.graph.node if node.op_type in _LAYER_OPERATORS]


def learned_names(model: onnx.ModelProto) -> list[str]:
    """Return the names of the arrays that gradients change. The others are constants and running statistics."""
    in_layers = [name for node in _layers(model) for name in node.input[_WEIGHT_AND_BIAS]]
    outside_layers = json.loads(metadata(model).get("also_learned", "[]"))
    stored = array_names(model)
    return [name for name in dict.fromkeys(in_layers + outside_layers) if name in stored]


def declare_learned(model: onnx.ModelProto, names: Iterable[str]) -> None:
    """Note in the metadata that these arrays are learned. An array outside any layer otherwise counts as a constant."""
    in_layers = {name for node in _layers(model) for name in node.input}
    outside_layers = array_names(model).intersection(names) - in_layers
    if outside_layers:
        set_metadata(model, also_learned=json.dumps(sorted(outside_layers)))


def count_parameters(model: onnx.ModelProto) -> int:
    stored = arrays(model)
    return sum(stored[name].size for name in learned_names(model))


def port_shapes(model: onnx.ModelProto) -> dict[str, list[int | str]]:
    """Return the shapes of the input and the outputs. An axis of variable size is given by its name."""
    return {
        port.name: [axis.dim_param or axis.dim_value for axis in port.type.tensor_type.shape.dim]
        for port in (*model.graph.input, *model.graph.output)
    }


def policy_of(model: onnx.ModelProto) -> PolicyOrder:
    return policy_of_ports(port_shapes(model), layout_of(model), "The model")


def input_shape(model: onnx.ModelProto) -> list[int]:
    """Return the shape of one position's planes."""
    return [int(size) for size in port_shapes(model)[INPUT][1:]]


def fixed_batch_size(model: onnx.ModelProto) -> int | None:
    """Return the only batch size that the model takes, or None if it takes any."""
    batch_axis = model.graph.input[0].type.tensor_type.shape.dim[0]
    return int(batch_axis.dim_value) or None


def with_weights(model: onnx.ModelProto, weights: Mapping[str, Array]) -> onnx.ModelProto:
    """Return a copy in which `weights` replace the stored arrays of the same names."""
    model = copy.deepcopy(model)
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    return model


def with_outputs(model: onnx.ModelProto, names: Sequence[str]) -> onnx.ModelProto:
    """Return a copy with only these outputs, in this order, and only the nodes and arrays that they need."""
    model = copy.deepcopy(model)
    graph = model.graph
    needed = set(names)
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)

    kept_nodes = [node for node in graph.node if needed.intersection(node.output)]
    del graph.node[:]
    graph.node.extend(kept_nodes)

    kept_arrays = [tensor for tensor in graph.initializer if tensor.name in needed]
    del graph.initializer[:]
    graph.initializer.extend(kept_arrays)

    ports = {port.name: port for port in graph.output}
    del graph.output[:]
    graph.output.extend(ports[name] for name in names)
    return model


def with_batch_size(model: onnx.ModelProto, batch_size: int | None) -> onnx.ModelProto:
    """Return a copy that takes exactly `batch_size` positions at a time, or any number if that is None."""
    model = copy.deepcopy(model)
    del model.graph.value_info[:]  # The shapes of the inner tensors hold the old batch size.
    for port in (*model.graph.input, *model.graph.output):
        batch_axis = port.type.tensor_type.shape.dim[0]
        if batch_size:
            batch_axis.dim_value = batch_size
        else:
            batch_axis.dim_param = BATCH_AXIS
    return model
