"""The convolutional kind of network. It has every capability."""

import contextlib
from collections.abc import Iterator
from typing import Any

from crazyengine.convolutional.layout import PlaneLayout
from DeepCrazyhouse.backends.base import Backend, BackendSettings, Machine
from DeepCrazyhouse.kinds.base import TrainingKind
from DeepCrazyhouse.kinds.convolutional import graph, int8
from DeepCrazyhouse.nets.mxnet.library import mxnet_threads


@contextlib.contextmanager
def _open_backend(net: Any, layout: PlaneLayout, settings: BackendSettings, machine: Machine) -> Iterator[Backend]:
    """Yield a back end for an ONNX model or a Gluon block. Only the chosen framework is imported."""
    if machine.framework == "gluon":
        from DeepCrazyhouse.kinds.convolutional.gluon import GluonBackend

        with mxnet_threads(machine.threads):
            yield GluonBackend(net, layout, settings)
    else:
        from DeepCrazyhouse.kinds.convolutional.pytorch import PyTorchBackend
        from DeepCrazyhouse.nets.pytorch.library import pytorch_set_up

        with pytorch_set_up(machine.device, machine.threads):
            yield PyTorchBackend(net, layout, settings, machine)


CONVOLUTIONAL = TrainingKind(
    name="convolutional",
    model_types=tuple(graph.FAMILIES),
    shape_settings=graph.ConvolutionalShape,
    size_words="blocks and channels",
    unused_settings={"wd_samples": "on a convolutional network"},
    full_shape=graph.full_shape,
    build_graph=graph.build_graph,
    count_flops=graph.count_flops,
    open_backend=_open_backend,
    quantize=int8.quantize,
)
