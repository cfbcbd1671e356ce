"""Brings another tool's ONNX model, such as CrazyAra's, into the form of our own."""

import contextlib
import copy

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from crazyengine.errors import InputError
from crazyengine.inference import OnnxModel
from crazyengine.interfaces import INPUT, VALUE
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import OPSET, PROBE_BATCH_SIZE, rename_tensors
from DeepCrazyhouse.nets.importing.detect_layout import OUTPUT_NAMES, name_outputs
from DeepCrazyhouse.nets.importing.simplify import simplify

_MIN_IR_VERSION = 4  # Earlier versions require that every weight is also listed as an input.
_LOG_ONLY_FATAL_ERRORS = 4
_TOLERANCE = 1e-3


def import_onnx(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the model with our names for its input and outputs. The argument may be changed on the way.

    A float32 model is also simplified where possible, so that it takes any batch size and can be trained.
    Raises InputError if the model cannot be run, or has no planes as its input or no value and policy as its outputs.
    """
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset != OPSET:
        with contextlib.suppress(RuntimeError, onnx.version_converter.ConvertError):
            model = onnx.version_converter.convert_version(model, OPSET)
    model.ir_version = max(model.ir_version, _MIN_IR_VERSION)
    del model.metadata_props[:]  # Another tool may use our keys with other meanings.

    _standardize_input(model)
    planes = _random_input(model)
    _standardize_outputs(model, planes)
    if detect_precision(model) != "float32":
        return model
    return _simplify_if_equivalent(model, planes)


def detect_precision(model: onnx.ModelProto) -> str:
    """Tell a model's precision from the types of its stored arrays."""
    data_types = {tensor.data_type for tensor in model.graph.initializer}
    if onnx.TensorProto.INT8 in data_types or onnx.TensorProto.UINT8 in data_types:
        return "int8"
    if onnx.TensorProto.FLOAT16 in data_types:
        return "float16"
    return "float32"


def _standardize_input(model: onnx.ModelProto) -> None:
    """Give the input our name, and stop listing weights as inputs."""
    graph = model.graph
    stored = models.array_names(model)
    inputs = [port for port in graph.input if port.name not in stored]
    if len(inputs) != 1 or not _takes_planes(inputs[0]):
        raise InputError("it must have one float32 input of [batch, planes, ranks, files].")
    port = inputs[0]
    if port.name != INPUT:
        # Any other tensor that is called like our input has to give up that name.
        rename_tensors(graph.node, {INPUT: f"{INPUT}.old", port.name: INPUT})
    del graph.input[:]
    del graph.value_info[:]
    graph.input.append(helper.make_value_info(INPUT, port.type))


def _takes_planes(port: onnx.ValueInfoProto) -> bool:
    tensor_type = port.type.tensor_type
    sizes = [axis.dim_value for axis in tensor_type.shape.dim]
    return tensor_type.elem_type == onnx.TensorProto.FLOAT and len(sizes) == 4 and all(sizes[1:])


def _random_input(model: onnx.ModelProto) -> Array:
    batch_size = models.fixed_batch_size(model) or PROBE_BATCH_SIZE
    return np.random.default_rng(0).random((batch_size, *models.input_shape(model)), np.float32)


def _standardize_outputs(model: onnx.ModelProto, planes: Array) -> None:
    """Give the outputs our names and one row for each position. A final softmax is left out, since we want logits."""
    graph = model.graph
    tensors = _compute_all_tensors(model, planes)
    softmax_inputs = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Softmax"}
    heads = [softmax_inputs.get(port.name, port.name) for port in graph.output]
    # The first single number is taken as the value, so a head that has the value's usual name goes first.
    heads.sort(key=lambda head: head != VALUE)
    widths = {head: tensors[head].size // len(planes) for head in heads}
    outputs = name_outputs(widths)

    # The new outputs need our names, so any tensor that has one of them gives it up.
    renamed = {name: f"{name}.old" for name in OUTPUT_NAMES}
    rename_tensors(graph.node, renamed)
    batch_size = models.fixed_batch_size(model)
    del graph.output[:]
    for name, head in outputs.items():
        graph.node.append(helper.make_node("Flatten", [renamed.get(head, head)], [name], name=f"{name}.flat"))
        graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [batch_size, widths[head]]))


def _simplify_if_equivalent(model: onnx.ModelProto, planes: Array) -> onnx.ModelProto:
    """Return the simplified model if it computes the same outputs, and otherwise the model itself."""
    tensors = _compute_all_tensors(model, planes)
    # One more position shows whether the result really takes another batch size than the one it was traced with.
    larger_batch = np.concatenate([planes, planes[:1]])
    with contextlib.suppress(Exception):  # ONNX Runtime's errors share no narrower class.
        simplified = simplify(model, tensors)
        outputs = OnnxModel(simplified.SerializeToString(), threads=1)(larger_batch)
        if all(np.allclose(outputs[name][:-1], tensors[name], rtol=_TOLERANCE, atol=_TOLERANCE) for name in outputs):
            return simplified
    return model


def _compute_all_tensors(model: onnx.ModelProto, planes: Array) -> dict[str, Array]:
    """Run the model once, and return the value of every tensor in its graph."""
    names = [name for node in model.graph.node for name in node.output if name]
    probe = copy.deepcopy(model)
    del probe.graph.output[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
    try:
        session = onnxruntime.InferenceSession(probe.SerializeToString(), options, providers=["CPUExecutionProvider"])
        computed = session.run(names, {INPUT: planes})
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        raise InputError(f"it cannot be run: {error}") from error
    return models.arrays(model) | {INPUT: planes} | dict(zip(names, computed, strict=True))
