"""An ONNX graph as a PyTorch function without side effects, which can be compiled and replayed."""

from collections.abc import Mapping

import onnx
import torch
from torch.nn import functional

from crazyengine.errors import InputError
from crazyengine.inference import INPUT
from DeepCrazyhouse.nets.onnx_nodes import OnnxNode, nodes_of
from DeepCrazyhouse.nets.pytorch.operators import OPERATORS, Layer

Tensors = dict[str, torch.Tensor]


def _normalization(n: OnnxNode, training: bool) -> Layer:
    """In training it also gives the batch's mean and variance."""
    epsilon = n.get("epsilon")
    if not training:
        return lambda x, scale, bias, *running: functional.batch_norm(x, *running, scale, bias, eps=epsilon)

    def normalize(x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor, *running: torch.Tensor) -> torch.Tensor:
        mean, variance = torch.zeros_like(running[0]), torch.zeros_like(running[1])
        y = functional.batch_norm(x, mean, variance, scale, bias, True, 1.0, epsilon)
        return y, mean, variance * (1 - x.shape[1] / x.numel())  # biased, as ONNX and MXNet keep it

    return normalize


def _is_plain(n: OnnxNode) -> bool:
    if n.kind == "Gemm":
        return [n.get(key) for key in ("alpha", "beta", "transA", "transB")] == [1, 1, 0, 1]
    return n.kind != "Slice" or 4 not in n.stored or n.stored[4].tolist() == [1]


def _layer(n: OnnxNode, training: bool) -> tuple[Layer, list[str], list[str]]:
    """A function with the names of its inputs and outputs."""
    if n.kind == "BatchNormalization":
        return _normalization(n, training), n.inputs, [n.output, *(n.inputs[3:] if training else [])]
    if n.kind == "Dropout":
        rate = float(n.stored.get(1, 0.5))
        return lambda x: functional.dropout(x, rate, training), n.inputs[:1], [n.output]
    if n.kind not in OPERATORS or not _is_plain(n):
        raise InputError(
            f"The operator {n.kind} (node {n.output!r}) has no counterpart in the PyTorch back end. "
            "ONNX Runtime can still play the model, with --device cpu."
        )
    return OPERATORS[n.kind](n), [name for name in n.inputs if name], [n.output]


class TorchGraph:
    def __init__(self, model: onnx.ModelProto, device: torch.device) -> None:
        nodes = nodes_of(model)
        self.outputs = [port.name for port in model.graph.output]
        self.arrays = {n.inputs[i]: torch.tensor(array, device=device) for n in nodes for i, array in n.stored.items()}
        # The running statistics, each with the share of it that a step keeps
        self.momenta = {
            name: n.get("momentum") for n in nodes if n.kind == "BatchNormalization" for name in n.inputs[3:]
        }
        self.is_random = any(n.kind == "Dropout" for n in nodes)
        self._layers = {training: [_layer(n, training) for n in nodes] for training in (False, True)}
        # A pass frees what it no longer needs, or a CUDA graph would hold every layer's output for good.
        last = {name: place for place, n in enumerate(nodes) for name in n.inputs}
        passing = [n.output for n in nodes if n.output not in self.outputs]
        self._last_used = [[name for name in passing if last[name] == place] for place in range(len(nodes))]
        self.memory_format = torch.contiguous_format if device.type == "mps" else torch.channels_last

    def __call__(self, planes: torch.Tensor, arrays: Mapping[str, torch.Tensor], training: bool = False) -> Tensors:
        """The outputs in float32, with `arrays` in place of its own. Training adds the batch's statistics."""
        known = {**self.arrays, **arrays, INPUT: planes.contiguous(memory_format=self.memory_format)}
        for place, (layer, inputs, outputs) in enumerate(self._layers[training]):
            made = layer(*[known[name] for name in inputs])
            for name in self._last_used[place]:
                del known[name]
            known.update(zip(outputs, made if len(outputs) > 1 else [made], strict=True))
        results = {name: known[name].float().reshape(len(planes), -1) for name in self.outputs}
        return results | {name: known[name] for name in (self.momenta if training else ())}
