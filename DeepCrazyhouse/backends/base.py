"""What a back end is given, and what it does with that."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.backends.distributed import DistributedContext

# Every name in a back end's state starts with one of these.
WEIGHTS_PREFIX = "weights/"
OPTIMIZER_PREFIX = "optimizer/"

MASKED_LOGIT = -1e4  # A logit this low gets no probability from a softmax.

OwnLoss = Callable[[Any, Mapping[str, Any], Any], Any]
"""Given the framework's module, the outputs and the Targets, it returns a tensor whose mean is added to the loss."""


class Targets(NamedTuple):
    """The targets of a batch. All arrays but `policy_indices` are float32.

    Each position counts with the weight of its phase. The cross-entropies get that weight through their targets, whose
    rows sum to it. The squared errors are multiplied by a weight array.
    """

    policy_indices: Array  # [rows, width]: the policy indices of each position's moves, padded to one width.
    padding: Array  # [rows, width]: 0 for a move, and MASKED_LOGIT for padding. It is added to the logits.
    policy: Array  # [rows, width]: the probability of each move, times the phase's weight. All 0 without a move.
    value: Array  # [rows, 1]
    wdl: Array  # [rows, 3]: loss, draw and win, times the phase's weight. A game without a result has only zeros.
    plies: Array  # [rows, 1]: the plies left, as a share of MAX_PLIES_LEFT.
    result_weight: Array  # [rows, 1]: the phase's weight, or 0 for a game without a result.
    plies_weight: Array  # [rows, 1]: the same, but also 0 where the plies left are unknown.
    value_weight: Array  # [rows, 1]: the phase's weight, or 0 where there is neither a result nor an evaluation.
    inverse_phase_weight: Array  # [rows, 1]: takes the weight out of a loss for the log. It is 0 for a weight of 0.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Machine:
    """What a run trains on, with every "auto" of the settings resolved."""

    framework: str
    device: str
    threads: int
    distributed: DistributedContext = dataclasses.field(default_factory=DistributedContext)

    def __str__(self) -> str:
        text = f"{self.framework} on {self.device} with {self.threads} thread(s)"
        if self.distributed.world_size > 1:
            text += f" in each of {self.distributed.world_size} processes"
        return text


@dataclasses.dataclass(frozen=True, kw_only=True)
class BackendSettings:
    """The settings that decide what a step computes. `training.config` describes them."""

    optimizer_name: str
    wd: float | None
    wd_samples: int | None
    max_grad_norm: float
    freeze: Sequence[str]
    loss_factors: Mapping[str, float]
    mask_illegal_moves: bool
    own_loss: OwnLoss | None
    seed: int
    use_bf16: bool | None
    use_compile: bool | None


class Backend(Protocol):
    """Holds a network and its optimizer, and takes training steps. The defaults suit one on the CPU."""

    output_widths: dict[str, int]  # The number of values for each position, by the output's name.
    steps_between_reads: int = 1  # The steps between calls of `read_metrics`, which waits for the device.
    feeding_threads: int = 1  # How many threads should prepare batches.

    def prepare(self, inputs: Array, targets: Targets) -> Any:
        """Return a batch in the form that `step` takes. Several threads may call this at once."""
        return inputs, targets

    def warm_up(self, batch: Any) -> None:
        """Do the work that only a first step would, such as compiling, without changing any state."""

    def step(self, batch: Any, learning_rate: float, momentum: float, step_number: int) -> None:
        """Learn from one batch. Dropout is seeded with `step_number`, so that a continued run repeats it exactly."""

    def read_metrics(self) -> list[dict[str, float]]:
        """Return the metrics of each step since the last call. They always include `loss` and `gradient_norm`."""

    def predict(self, inputs: Array) -> dict[str, Array]:
        """Return the network's outputs in inference mode, by their names."""

    def weights(self) -> Mapping[str, Array]:
        """Return the network's arrays, which the next step may change."""
        return weights_of(self.state())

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
