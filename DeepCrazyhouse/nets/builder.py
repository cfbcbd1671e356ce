"""Writing an ONNX graph layer by layer, with freshly initialised weights."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from crazyengine.inference import INPUT
from crazyengine.jit import Array

OPSET = 17
PRODUCER = "DeepCrazyhouse"
BATCH_AXIS = "batch_size"
PROBE_ROWS = 7  # stands for the batch size where shapes are worked out


class Tensor(NamedTuple):
    name: str
    width: int  # channels or features


class GraphBuilder:
    """Each method adds a layer. Its name is that of the node, of its output, and the prefix of its weights."""

    def __init__(self, channels: int, seed: int = 0, board: Sequence[int] = (8, 8)) -> None:
        self.input, self._input_shape = Tensor(INPUT, channels), [channels, *board]
        self.squares = math.prod(board)
        self._types = {INPUT: helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [PROBE_ROWS, *self._input_shape])}
        self._rng = np.random.default_rng(seed)
        self._nodes: list[onnx.NodeProto] = []
        self._arrays: dict[str, onnx.TensorProto] = {}

    def array(self, name: str, values: Array) -> str:
        tensor = numpy_helper.from_array(values.astype(np.float32) if values.dtype.kind == "f" else values, name)
        self._arrays[name], self._types[name] = tensor, helper.make_tensor_type_proto(tensor.data_type, values.shape)
        return name

    def stored(self, name: str) -> Array:
        if name not in self._arrays:
            raise ValueError(f"{name} is not a stored array")
        return numpy_helper.to_array(self._arrays[name])

    def shape(self, x: Tensor) -> tuple[int, ...]:
        """For a batch of PROBE_ROWS. Raises ValueError if a layer does not fit its inputs."""
        for node in self._nodes:
            if node.output[0] not in self._types:
                types = {name: self._types[name] for name in node.input if name}
                known = {name: self._arrays[name] for name in types if name in self._arrays}
                try:
                    schema = onnx.defs.get_schema(node.op_type, OPSET)
                    self._types |= onnx.shape_inference.infer_node_outputs(schema, node, types, known)
                except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
                    raise ValueError(str(error)) from error
        return tuple(axis.dim_value for axis in self._types[x.name].tensor_type.shape.dim)

    def op(self, kind: str, name: str, x: Tensor, *others: str, width: int | None = None, **attributes: Any) -> Tensor:
        self._nodes.append(helper.make_node(kind, [x.name, *others], [name], name=name, **attributes))
        return Tensor(name, width or x.width)

    def _weights(self, name: str, shape: tuple[int, ...], bias: bool, gain: float) -> list[str]:
        values = self._rng.normal(0, gain / np.sqrt(np.prod(shape[1:])), shape)
        return [
            self.array(f"{name}.weight", values),
            *([self.array(f"{name}.bias", np.zeros(shape[0]))] if bias else []),
        ]

    def conv(
        self, name: str, x: Tensor, width: int, size: int, groups: int = 1, bias: bool = False, gain: float = 1.0
    ) -> Tensor:
        weights = self._weights(name, (width, x.width // groups, size, size), bias, gain)
        return self.op(
            "Conv", name, x, *weights, width=width, kernel_shape=[size] * 2, pads=[size // 2] * 4, group=groups
        )

    def linear(self, name: str, x: Tensor, width: int, bias: bool = True, gain: float = 1.0) -> Tensor:
        return self.op("Gemm", name, x, *self._weights(name, (width, x.width), bias, gain), width=width, transB=1)

    def norm(self, name: str, x: Tensor, scale: float = 1.0) -> Tensor:
        starts = {"scale": scale, "bias": 0.0, "mean": 0.0, "variance": 1.0}
        arrays = [self.array(f"{name}.{key}", np.full(x.width, start, float)) for key, start in starts.items()]
        return self.op("BatchNormalization", name, x, *arrays, epsilon=1e-5, momentum=0.9)

    def relu(self, x: Tensor) -> Tensor:
        return self.op("Relu", f"{x.name}.relu", x)

    def conv_norm_relu(self, name: str, x: Tensor, width: int, size: int, groups: int = 1) -> Tensor:
        return self.relu(self.norm(f"{name}.norm", self.conv(name, x, width, size, groups)))

    def flatten(self, name: str, x: Tensor, width: int) -> Tensor:
        return self.op("Flatten", name, x, width=width)

    def reshape(self, name: str, x: Tensor, *shape: int) -> Tensor:
        """`shape` leaves out the batch axis."""
        return self.op("Reshape", name, x, self.array(f"{name}.shape", np.array([0, *shape], np.int64)))

    def pick_columns(self, name: str, x: Tensor, places: Array) -> Tensor:
        """x[:, places], as ONNX Runtime does it several times faster than by Gather."""
        row = Tensor(self.array(f"{name}.places", places.reshape(1, -1).astype(np.int32)), places.size)
        rows, columns = self.op("Shape", f"{name}.rows", x, end=1), self.array(f"{name}.columns", np.array([row.width]))
        each = self.op("Expand", f"{name}.each", row, self.op("Concat", f"{name}.shape", rows, columns, axis=0).name)
        self._types[each.name] = helper.make_tensor_type_proto(onnx.TensorProto.INT32, [PROBE_ROWS, row.width])
        return self.op("GatherElements", name, x, each.name, axis=1, width=row.width)

    def finish(self, outputs: dict[str, Tensor]) -> onnx.ModelProto:
        def port(name: str, *shape: int) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [BATCH_AXIS, *shape])

        renamed = {tensor.name: name for name, tensor in outputs.items()}
        for node in self._nodes:
            node.input[:] = [renamed.get(name, name) for name in node.input]
            node.output[:] = [renamed.get(name, name) for name in node.output]
        inputs = [port(INPUT, *self._input_shape)]
        ports = [port(name, tensor.width) for name, tensor in outputs.items()]
        used = {name for node in self._nodes for name in node.input}
        arrays = [tensor for name, tensor in self._arrays.items() if name in used]
        graph = helper.make_graph(self._nodes, "network", inputs, ports, arrays)
        return helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], producer_name=PRODUCER
        )
