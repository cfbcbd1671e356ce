"""What an architecture of sparse networks provides for training. `shared_trunk` has one, and `network` lists them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import onnx

from crazyengine.jit import Array
from crazyengine.sparse.architecture import SparseWeights
from crazyengine.sparse.layout import FeatureLayout
from DeepCrazyhouse.backends.base import Targets
from DeepCrazyhouse.backends.optimizers import Optimizer


class DenseLayers(Protocol):
    """An ONNX graph of dense layers in a framework. It reads an optimizer's weights, and writes its gradients."""

    def forward(self, hidden: Array) -> Sequence[Array]:
        """Return the graph's outputs, in their order."""

    def backward(self, *output_gradients: Array) -> Array:
        """Write the layers' gradients for the last `forward`, and return that of its input."""


OpenDenseLayers = Callable[[onnx.ModelProto, Optimizer], DenseLayers]


class PositionResults(NamedTuple):
    """How a network did on a batch. Each array has the shape [rows, 1]."""

    losses: dict[str, Array]  # By the names of the loss factors. They include the weight of the position's phase.
    is_right: Array  # Whether the likeliest move is the target's.


Gradient = Callable[[Array, Targets, Mapping[str, float]], PositionResults]
"""Given inputs, targets and the loss factors, it adds the loss's gradient to an optimizer's, which start at zero."""


@dataclass(frozen=True, kw_only=True)
class TrainableArchitecture:
    weights: type[SparseWeights]  # The same architecture in the engine.
    scales_of_table: Mapping[str, str]  # The names of its tables, each with that of its scales in int8.
    new_arrays: Callable[[FeatureLayout, int, int], dict[str, Array]]  # From a layout, a width and a seed.
    graph: Callable[[Mapping[str, Array]], onnx.ModelProto]  # From float32 or int8 arrays.
    count_flops: Callable[[Mapping[str, Array]], int]
    open_gradient: Callable[[Optimizer, OpenDenseLayers], Gradient]
