"""What the training loop needs from a framework."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from crazyengine.encoding.layouts import Layout
from crazyengine.jit import Array
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.targets import Targets

WEIGHTS, OPTIMIZER = "weights/", "optimizer/"


class Backend(Protocol):
    name: str
    output_widths: dict[str, int]

    def step(self, planes: Array, targets: Targets, rate: float, momentum: float, number: int) -> dict[str, float]:
        """Learn from one batch. Returns at least `loss` and `gradient_norm`. Any randomness depends on `number`."""

    def predict(self, planes: Array) -> dict[str, Array]: ...

    def gradients(self) -> Mapping[str, Array]:
        """Those of the last step."""

    def state(self) -> dict[str, Array]:
        """A copy of all that changes in training, by WEIGHTS or OPTIMIZER and a name."""

    def load_state(self, state: Mapping[str, Array]) -> None: ...


def weights_of(state: Mapping[str, Array]) -> dict[str, Array]:
    return {key.removeprefix(WEIGHTS): array for key, array in state.items() if key.startswith(WEIGHTS)}


@contextlib.contextmanager
def open_backend(net: Any, layout: Layout, config: TrainConfig, threads: int) -> Iterator[Backend]:
    """A back end for an ONNX model or a framework's own network, with its threads set while it is open."""
    from DeepCrazyhouse.training.backends.gluon import GluonBackend
    from DeepCrazyhouse.training.backends.mxnet_setup import mxnet_threads

    with mxnet_threads(threads):
        yield GluonBackend(net, layout, config)
