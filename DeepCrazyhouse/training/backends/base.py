"""What the training loop needs from a framework."""

from collections.abc import Mapping
from typing import Any, Protocol

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.training.targets import Targets

# Every name in a back end's state starts with one of these.
WEIGHTS_PREFIX = "weights/"
OPTIMIZER_PREFIX = "optimizer/"


class Backend(Protocol):
    """Holds a network and its optimizer, and takes training steps."""

    output_widths: dict[str, int]  # The number of values for each position, by the output's name.
    steps_between_reads: int  # How many steps should pass between calls of `read_metrics`, which waits for the device.
    feeding_threads: int  # How many threads should prepare batches.

    def prepare(self, planes: Array, targets: Targets) -> Any:
        """Return a batch in the form that `step` takes. Several threads may call this at once."""

    def warm_up(self, batch: Any) -> None:
        """Do the work that only a first step would, such as compiling, without changing any state."""

    def step(self, batch: Any, learning_rate: float, momentum: float, step_number: int) -> None:
        """Learn from one batch. Dropout is seeded with `step_number`, so that a continued run repeats it exactly."""

    def read_metrics(self) -> list[dict[str, float]]:
        """Return the metrics of each step since the last call. They always include `loss` and `gradient_norm`."""

    def predict(self, planes: Array) -> dict[str, Array]:
        """Return the network's outputs in inference mode, by their names."""

    def gradients(self) -> Mapping[str, Array]:
        """Return the gradients of the last step, by the names of the weights."""

    def state(self) -> dict[str, Array]:
        """Return a copy of all that changes in training: the weights, running statistics and the optimizer's state."""

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Restore a state. Raises InputError if it belongs to another network."""


def weights_of(state: Mapping[str, Array]) -> dict[str, Array]:
    """Return the network's arrays from a back end's state, under their names in the graph."""
    return {key.removeprefix(WEIGHTS_PREFIX): array for key, array in state.items() if key.startswith(WEIGHTS_PREFIX)}


def check_state(current: Mapping[str, Any], loaded: Mapping[str, Array]) -> None:
    """Raise InputError unless a loaded state has the names and shapes of the current one."""
    current_shapes = {key: tuple(array.shape) for key, array in current.items()}
    loaded_shapes = {key: array.shape for key, array in loaded.items()}
    if current_shapes != loaded_shapes:
        raise InputError("The run's checkpoint belongs to another network. Choose another folder.")
