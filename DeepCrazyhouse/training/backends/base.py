"""What the training loop needs from a framework."""

from collections.abc import Mapping
from typing import Any, Protocol

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.training.targets import Targets

WEIGHTS, OPTIMIZER = "weights/", "optimizer/"


class Backend(Protocol):
    output_widths: dict[str, int]
    steps_per_reading: int  # how seldom `figures` should be called, since it waits for the device
    feeding_threads: int

    def prepare(self, planes: Array, targets: Targets) -> Any:
        """A batch in the form that `step` takes. Several threads call this at once."""

    def warm_up(self, batch: Any) -> None:
        """Do what only a first step would, such as compiling. It changes no state."""

    def step(self, batch: Any, rate: float, momentum: float, number: int) -> None:
        """Learn from one batch. Any randomness depends on `number`."""

    def read_metrics(self) -> list[dict[str, float]]:
        """Of each step since the last call: at least `loss` and `gradient_norm`."""

    def predict(self, planes: Array) -> dict[str, Array]: ...

    def gradients(self) -> Mapping[str, Array]:
        """Those of the last step."""

    def state(self) -> dict[str, Array]:
        """A copy of all that changes in training, by WEIGHTS or OPTIMIZER and a name."""

    def load_state(self, state: Mapping[str, Array]) -> None: ...


def weights_of(state: Mapping[str, Array]) -> dict[str, Array]:
    return {key.removeprefix(WEIGHTS): array for key, array in state.items() if key.startswith(WEIGHTS)}


def check_state(own: Mapping[str, Any], given: Mapping[str, Array]) -> None:
    if {key: tuple(array.shape) for key, array in own.items()} != {key: array.shape for key, array in given.items()}:
        raise InputError("The run's checkpoint belongs to another network. Choose another folder.")
