"""Writing an ONNX graph layer by layer, with freshly initialised weights."""

from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from crazyengine.inference import INPUT
from crazyengine.jit import Array

OPSET = 17
BATCH_AXIS = "batch_size"


class Tensor(NamedTuple):
    name: str
    width: int  # channels or features


class GraphBuilder:
    """Each method adds a layer. Its name is that of the node, of its output, and the prefix of its weights."""

    def __init__(self, channels: int, seed: int) -> None:
        self.input = Tensor(INPUT, channels)
        self._rng = np.random.default_rng(seed)
        self._nodes: list[onnx.NodeProto] = []
        self._arrays: list[onnx.TensorProto] = []

    def array(self, name: str, values: Array) -> str:
        self._arrays.append(
            numpy_helper.from_array(values.astype(np.float32) if values.dtype.kind == "f" else values, name)
        )
        return name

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

    def finish(self, outputs: dict[str, Tensor]) -> onnx.ModelProto:
        def port(name: str, *shape: int) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [BATCH_AXIS, *shape])

        renamed = {tensor.name: name for name, tensor in outputs.items()}
        for node in self._nodes:
            node.input[:] = [renamed.get(name, name) for name in node.input]
            node.output[:] = [renamed.get(name, name) for name in node.output]
        inputs = [port(INPUT, self.input.width, 8, 8)]
        ports = [port(name, tensor.width) for name, tensor in outputs.items()]
        graph = helper.make_graph(self._nodes, "network", inputs, ports, self._arrays)
        return helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="DeepCrazyhouse"
        )
