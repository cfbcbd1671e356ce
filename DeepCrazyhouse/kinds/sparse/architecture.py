"""What an architecture of sparse networks provides for training. `shared_trunk` has one, and `network` lists them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import onnx

from crazyengine.jit import Array
from crazyengine.jit.crew import Crew
from crazyengine.sparse.architecture import SparseWeights
from crazyengine.sparse.layout import EncodedRows, FeatureLayout
from DeepCrazyhouse.backends.base import Targets
from DeepCrazyhouse.backends.optimizers import Optimizer
from DeepCrazyhouse.kinds.sparse.kernels import FeatureIndex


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


class SparseBatch(NamedTuple):
    encoded: EncodedRows
    by_feature: FeatureIndex
    targets: Targets


class Workplace(NamedTuple):
    """What an architecture's gradient is computed with."""

    optimizer: Optimizer
    named_rows: Mapping[str, Array]  # For each table, the rows whose gradient is not zero. The gradient updates this.
    crew: Crew
    open_dense_layers: OpenDenseLayers


Gradient = Callable[[SparseBatch, Mapping[str, float]], PositionResults]
"""Given a batch and the loss factors, it writes the loss's gradient in place of an optimizer's last one."""


@dataclass(frozen=True, kw_only=True)
class TrainableArchitecture:
    weights: type[SparseWeights]  # The same architecture in the engine.
    scales_of_table: Mapping[str, str]  # The names of its tables, each with that of its scales in int8.
    # From a network's arrays to the same for the weights of its dense layers that int8 rounds.
    scales_of_layers: Callable[[Mapping[str, Array]], Mapping[str, str]]
    new_arrays: Callable[[FeatureLayout, int, int], dict[str, Array]]  # From a layout, a width and a seed.
    # From a network's arrays, its layout and another to the arrays of an up-to-date network that starts out alike.
    carried_over: Callable[[Mapping[str, Array], FeatureLayout, FeatureLayout], dict[str, Array]]
    graph: Callable[[Mapping[str, Array], FeatureLayout], onnx.ModelProto]  # From float32 or int8 arrays.
    count_flops: Callable[[Mapping[str, Array]], int]
    open_gradient: Callable[[Workplace], Gradient]
