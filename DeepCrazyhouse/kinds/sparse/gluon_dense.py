"""A sparse network's dense layers in Gluon."""

from typing import Any

import onnx

from crazyengine.jit import Array
from DeepCrazyhouse.backends.optimizers import Optimizer
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.gluon_blocks import block_from_graph
from DeepCrazyhouse.nets.mxnet.library import import_mxnet, zero_copy

mx = import_mxnet()


class GluonDenseLayers:
    """Implements DenseLayers."""

    def __init__(self, graph: onnx.ModelProto, optimizer: Optimizer) -> None:
        self._block = block_from_graph(graph)
        self._block.hybridize(static_alloc=True, static_shape=True)
        self._parameters = {name: self._block.collect_params()[name] for name in models.learned_names(graph)}
        self._weights = {name: zero_copy(optimizer.weights[name]) for name in self._parameters}
        self._gradients = optimizer.gradients
        self._hidden: Any = None
        self._outputs: list[Any] = []

    def forward(self, hidden: Array) -> list[Array]:
        for name, parameter in self._parameters.items():
            self._weights[name].copyto(parameter.data())
        self._hidden = zero_copy(hidden)
        self._hidden.attach_grad()
        with mx.autograd.record():
            self._outputs = self._block(self._hidden)
        return [output.asnumpy() for output in self._outputs]

    def backward(self, *output_gradients: Array) -> Array:
        mx.autograd.backward(self._outputs, [zero_copy(gradient) for gradient in output_gradients])
        for name, parameter in self._parameters.items():
            self._gradients[name][...] = parameter.grad().asnumpy()
        hidden_gradient: Array = self._hidden.grad.asnumpy()
        return hidden_gradient
