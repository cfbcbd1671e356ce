"""Turns an ONNX graph into a PyTorch function. It has no side effects, so that it can be compiled and replayed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import onnx
import torch
from torch.nn import functional

from crazyengine.errors import InputError
from crazyengine.interfaces import INPUT
from DeepCrazyhouse.nets.onnx_nodes import OnnxNode, nodes_of
from DeepCrazyhouse.nets.pytorch.operators import OPERATORS, TorchFunction

Tensors = dict[str, torch.Tensor]


class _TorchLayer(NamedTuple):
    """The function for one node, with the names of its arguments and results."""

    function: TorchFunction  # It returns a tuple if it has several outputs.
    inputs: list[str]
    outputs: list[str]


class TorchGraph:
    """A model's forward pass. Creating one raises InputError if the model has an operator that is not supported."""

    def __init__(self, model: onnx.ModelProto, device: torch.device) -> None:
        nodes = nodes_of(model)
        self.outputs = [port.name for port in model.graph.output]
        # These are all the stored arrays, by name and on the device.
        self.arrays = {
            node.inputs[i]: torch.tensor(values, device=device)
            for node in nodes
            for i, values in node.stored_inputs.items()
        }
        # For each running statistic, this gives the share of its old value that a training step keeps.
        self.batch_norm_decays = {
            name: node.attribute("momentum") for node in nodes for name in node.running_statistics()
        }
        self.is_random = any(node.op_type == "Dropout" for node in nodes)
        self.memory_format = torch.contiguous_format if device.type == "mps" else torch.channels_last
        self._inference_layers = [_layer(node, training=False) for node in nodes]
        self._training_layers = [_layer(node, training=True) for node in nodes]
        self._unneeded_after = _unneeded_after_each_node(nodes, self.outputs)

    def __call__(self, inputs: torch.Tensor, arrays: Mapping[str, torch.Tensor], training: bool = False) -> Tensors:
        """Return the outputs in float32. `arrays` take the place of the stored arrays of the same names.

        In training, the result also holds the batch's means and variances, under the names of the running statistics.
        """
        if inputs.dim() == 4:  # Dense layers alone take a matrix.
            inputs = inputs.contiguous(memory_format=self.memory_format)
        tensors = {**self.arrays, **arrays, INPUT: inputs}
        layers = self._training_layers if training else self._inference_layers
        for i, layer in enumerate(layers):
            result = layer.function(*[tensors[name] for name in layer.inputs])
            # Tensors are freed as early as possible, or a CUDA graph would hold every layer's output for good.
            for name in self._unneeded_after[i]:
                del tensors[name]
            results = result if len(layer.outputs) > 1 else [result]
            tensors.update(zip(layer.outputs, results, strict=True))

        outputs = {name: tensors[name].float().reshape(len(inputs), -1) for name in self.outputs}
        if training:
            # A frozen layer has a momentum of 1, and passes its running statistics on as those of the batch.
            outputs.update({name: tensors[name] for name in self.batch_norm_decays})
        return outputs


def _unneeded_after_each_node(nodes: Sequence[OnnxNode], graph_outputs: Sequence[str]) -> list[list[str]]:
    """List, for each node, the intermediate tensors that it is the last to read."""
    last_reader = {name: i for i, node in enumerate(nodes) for name in node.inputs}
    unneeded: list[list[str]] = [[] for _ in nodes]
    for node in nodes:
        if node.output not in graph_outputs:
            unneeded[last_reader[node.output]].append(node.output)
    return unneeded


def _layer(node: OnnxNode, *, training: bool) -> _TorchLayer:
    """Translate a node. Only batch normalization and dropout differ between training and inference."""
    if node.op_type == "BatchNormalization":
        is_frozen = node.attribute("momentum") == 1
        return _training_batch_norm(node) if training and not is_frozen else _inference_batch_norm(node)
    if node.op_type == "Dropout":
        rate = float(node.stored_inputs.get(1, 0.5))
        return _TorchLayer(lambda x: functional.dropout(x, rate, training), node.inputs[:1], outputs=[node.output])
    if node.op_type not in OPERATORS or not _has_supported_attributes(node):
        raise InputError(
            f"The operator {node.op_type} (node {node.output!r}) has no counterpart in the PyTorch back end. "
            "ONNX Runtime can still play the model, with --device cpu."
        )
    inputs = [name for name in node.inputs if name]  # An omitted optional input has an empty name.
    return _TorchLayer(OPERATORS[node.op_type](node), inputs, outputs=[node.output])


def _has_supported_attributes(node: OnnxNode) -> bool:
    """Tell whether a Gemm is a plain linear layer and whether a Slice has a step of 1, as `OPERATORS` assumes."""
    if node.op_type == "Gemm":
        linear_layer = {"alpha": 1, "beta": 1, "transA": 0, "transB": 1}
        return all(node.attribute(name) == value for name, value in linear_layer.items())
    if node.op_type == "Slice":
        steps = node.stored_inputs.get(4)
        return steps is None or steps.tolist() == [1]
    return True


def _aligned(*vectors: torch.Tensor) -> list[torch.Tensor]:
    """Copy vectors to addresses that divide by 16, as cuDNN wants. The trainer's weights are views at any offset."""
    return [vector.clone() for vector in vectors]


def _inference_batch_norm(node: OnnxNode) -> _TorchLayer:
    epsilon = node.attribute("epsilon")

    def normalize(
        x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor, mean: torch.Tensor, variance: torch.Tensor
    ) -> torch.Tensor:
        return functional.batch_norm(x, *_aligned(mean, variance, scale, bias), eps=epsilon)

    return _TorchLayer(normalize, node.inputs, outputs=[node.output])


def _training_batch_norm(node: OnnxNode) -> _TorchLayer:
    """Return a layer that also outputs the batch's mean and variance, and leaves the running ones as they are."""
    epsilon = node.attribute("epsilon")

    def normalize(
        x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor, mean: torch.Tensor, variance: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        # With a momentum of 1, PyTorch overwrites these two tensors with the statistics of the batch.
        batch_mean = torch.zeros_like(mean)
        batch_variance = torch.zeros_like(variance)
        scale, bias = _aligned(scale, bias)
        y = functional.batch_norm(x, batch_mean, batch_variance, scale, bias, training=True, momentum=1.0, eps=epsilon)
        # PyTorch gives the unbiased variance, but ONNX and MXNet keep the biased one.
        channels = x.shape[1]
        return y, batch_mean, batch_variance * (1 - channels / x.numel())

    return _TorchLayer(normalize, node.inputs, outputs=[node.output, *node.running_statistics()])
