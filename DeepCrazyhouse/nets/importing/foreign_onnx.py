"""Other tools' ONNX models, such as CrazyAra's, in the form of our own."""

import contextlib
import copy

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from crazyengine.errors import InputError
from crazyengine.inference import AUXILIARY, INPUT, PLIES, POLICY, VALUE, WDL, OnnxModel
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import OPSET, PROBE_ROWS
from DeepCrazyhouse.nets.importing.detect_layout import name_outputs
from DeepCrazyhouse.nets.importing.simplify import simplified


def _every_tensor(model: onnx.ModelProto, planes: Array) -> dict[str, Array]:
    probe, options = copy.deepcopy(model), onnxruntime.SessionOptions()
    names = [name for node in probe.graph.node for name in node.output if name]
    del probe.graph.output[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    try:
        session = onnxruntime.InferenceSession(probe.SerializeToString(), options, providers=["CPUExecutionProvider"])
        made = session.run(names, {INPUT: planes})
    except Exception as error:  # its errors share no narrower class
        raise InputError(f"it cannot be run: {error}") from error
    return models.arrays(model) | {INPUT: planes} | dict(zip(names, made, strict=True))


def _rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    """Whatever has one of the new names already makes way."""
    names = {new: f"{new}.old" for new in names.values()} | names
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]


def _take_input(model: onnx.ModelProto) -> Array:
    """Give the input our name, and return planes that fit it."""
    stored = {tensor.name for tensor in model.graph.initializer}
    ports = [port for port in model.graph.input if port.name not in stored]
    sizes = [axis.dim_value for port in ports for axis in port.type.tensor_type.shape.dim]
    if (
        len(ports) != 1
        or len(sizes) != 4
        or not all(sizes[1:])
        or ports[0].type.tensor_type.elem_type != onnx.TensorProto.FLOAT
    ):
        raise InputError("it must have one float32 input of [batch, planes, ranks, files].")
    _rename(model.graph, {ports[0].name: INPUT})
    del model.graph.input[:], model.graph.value_info[:]
    model.graph.input.append(helper.make_value_info(INPUT, ports[0].type))
    return np.random.default_rng(0).random((sizes[0] or PROBE_ROWS, *sizes[1:]), np.float32)


def _take_outputs(model: onnx.ModelProto, planes: Array) -> None:
    """Give the outputs our names and two axes, and leave out a softmax on the policy."""
    graph, tensors = model.graph, _every_tensor(model, planes)
    softened = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Softmax"}
    # A value under its usual name goes ahead of any other single number.
    heads = sorted((softened.get(port.name, port.name) for port in graph.output), key=lambda name: name != VALUE)
    outputs = name_outputs({name: tensors[name].size // len(planes) for name in heads})
    rows = graph.input[0].type.tensor_type.shape.dim[0].dim_value or None
    del graph.output[:]
    _rename(graph, {name: f"{name}.old" for name in (VALUE, POLICY, AUXILIARY, WDL, PLIES)})
    for name, head in outputs.items():
        source = f"{head}.old" if head in (VALUE, POLICY, AUXILIARY, WDL, PLIES) else head
        graph.node.append(helper.make_node("Flatten", [source], [name], name=f"{name}.flat"))
        graph.output.append(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [rows, tensors[head].size // len(planes)])
        )


def precision_of(model: onnx.ModelProto) -> str:
    kinds = {tensor.data_type for tensor in model.graph.initializer}
    if kinds & {onnx.TensorProto.INT8, onnx.TensorProto.UINT8}:
        return "int8"
    return "float16" if onnx.TensorProto.FLOAT16 in kinds else "float32"


def adopted(model: onnx.ModelProto) -> onnx.ModelProto:
    """With our names, and if that computes the same, for any batch size and in the operators that back ends know."""
    if max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")) != OPSET:
        with contextlib.suppress(RuntimeError, onnx.version_converter.ConvertError):
            model = onnx.version_converter.convert_version(model, OPSET)
    model.ir_version = max(model.ir_version, 4)  # before that, weights had to be listed as inputs
    del model.metadata_props[:]  # its keys may mean other things than ours
    planes = _take_input(model)
    _take_outputs(model, planes)
    if precision_of(model) == "float32":
        tensors, one_more = _every_tensor(model, planes), np.r_[planes, planes[:1]]
        with contextlib.suppress(Exception):  # ONNX Runtime's errors share no narrower class
            simple = simplified(model, tensors)
            outputs = OnnxModel(simple.SerializeToString(), threads=1)(one_more)
            if all(np.allclose(values[:-1], tensors[name], 1e-3, 1e-3) for name, values in outputs.items()):
                return simple
    return model
