"""A sparse network's dense layers in PyTorch."""

import onnx
import torch

from crazyengine.jit import Array
from DeepCrazyhouse.backends.optimizers import Optimizer
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.pytorch.graph import Tensors, TorchGraph


class PyTorchDenseLayers:
    """Implements DenseLayers. Its tensors share their memory with the optimizer's weights."""

    def __init__(self, graph: onnx.ModelProto, optimizer: Optimizer) -> None:
        self._graph = TorchGraph(graph, torch.device("cpu"))
        names = models.learned_names(graph)
        self._weights = {name: torch.from_numpy(optimizer.weights[name]).requires_grad_() for name in names}
        self._gradients = optimizer.gradients
        self._hidden = torch.zeros(0)
        self._outputs: Tensors = {}

    def forward(self, hidden: Array) -> list[Array]:
        self._hidden = torch.from_numpy(hidden).requires_grad_()
        self._outputs = self._graph(self._hidden, self._weights, training=True)
        return [output.detach().numpy() for output in self._outputs.values()]

    def backward(self, *output_gradients: Array) -> Array:
        hidden_gradient, *weight_gradients = torch.autograd.grad(
            outputs=list(self._outputs.values()),
            inputs=[self._hidden, *self._weights.values()],
            grad_outputs=[torch.from_numpy(gradient) for gradient in output_gradients],
        )
        for name, gradient in zip(self._weights, weight_gradients, strict=True):
            self._gradients[name][...] = gradient.numpy()
        as_array: Array = hidden_gradient.contiguous().numpy()
        return as_array
