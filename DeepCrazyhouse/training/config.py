"""The settings of a training run, in groups. A setting has CrazyAra's name where CrazyAra has the same setting.

TrainConfig inherits from all the groups, so its keys are flat. docs/training.md describes them for users.
"""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import onnx
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.kinds import find_layout
from DeepCrazyhouse.backends.base import OwnLoss
from DeepCrazyhouse.data.loader.records import Batch
from DeepCrazyhouse.data.phases import phase_names
from DeepCrazyhouse.devices import DeviceName
from DeepCrazyhouse.kinds.table import Architecture, kind_of_layout
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.settings import Settings

OwnMetric = Callable[[Mapping[str, Array], Batch], ArrayLike]
"""Given a network's outputs by their names and the batch, it returns a number for each position."""

Schedule = Callable[[float], float]
"""A schedule maps an iteration to a learning rate or a momentum."""


class NetworkSettings(Architecture):
    """The network's architecture and the planes that it takes."""

    toml_table = "network"

    layout: str | None = None  # The input layout. None takes the dataset's, or else the variant's default.

    @property
    def layout_name(self) -> str | None:
        """The layout to look for. A kind with a family of its own takes that one, whatever the dataset's is."""
        return self.layout or self.kind.layout_family

    def of_model(self, model: onnx.ModelProto) -> dict[str, Any]:
        """Return a model's architecture and layout as settings. Raises InputError if one was given another value."""
        layout = models.layout_of(model)
        wanted = self.given()
        if self.layout == layout.family:
            del wanted["layout"]  # The name of a family of layouts stands for any of its versions.
        elif self.layout:
            named = find_layout(self.layout, layout.variant)
            wanted["layout"] = (named if named == layout else kind_of_layout(named).chosen_layout(self, named)).name
        if self.features and kind_of_layout(layout).chosen_layout(self, layout) != layout:
            raise InputError(f"The run's network has the layout {layout.name}, so its features cannot change.")

        actual: dict[str, Any] = json.loads(models.metadata(model).get("architecture", "{}")) | {"layout": layout.name}
        for key, value in actual.items():
            if wanted.get(key) not in (None, value):
                raise InputError(
                    f"The model to start from has {key} {value!r}, but the settings say {wanted[key]!r}. "
                    "A network of another shape can learn from it through `deepcrazyhouse distill`."
                )
        NetworkSettings.picked_from(wanted | actual).check_kind(layout)
        return actual


class DataSettings(Settings):
    """How training positions are drawn into batches."""

    toml_table = "data"

    batch_size: PositiveInt = 256  # The positions in one step, over all processes together.
    nb_parts: PositiveInt | None = None  # Train on only the first so many parts. None takes all.
    shuffle_buffer: PositiveInt = 500_000  # The number of positions that are shuffled together.
    subsample: float = Field(default=1.0, gt=0, le=1)  # The share of the positions that an epoch uses.
    mirror: bool = True  # Swap left and right in half of the positions in which nobody may castle.
    seed: NonNegativeInt = 42  # The seed of the first weights, the order of the data, and dropout.


class LengthSettings(Settings):
    """How long a run lasts. The first of the first three settings that is not None decides."""

    toml_table = "length"

    minutes: PositiveFloat | None = None  # The training time, which includes validations.
    total_it: PositiveInt | None = None  # The number of steps.
    nb_training_epochs: PositiveFloat = 7  # The number of passes over the training positions.
    max_epochs: PositiveFloat | None = None  # A timed run ends sooner if it gets through so many passes.


def _split_list(value: object) -> object:
    """Accept a list that comes from the command line as text, such as "1,1,2" or "[1, 1, 2]"."""
    return re.findall(r"[^\s,\[\]()'\"]+", value) if isinstance(value, str) else value


class OptimizerSettings(Settings):
    """The optimizer, and the schedules of its learning rate and momentum."""

    toml_table = "optimizer"

    optimizer_name: Literal["muon", "adamw", "nag"] = "muon"  # "nag" is SGD with Nesterov momentum.
    wd: NonNegativeFloat | None = None  # The weight decay. None takes the optimizer's default.
    # A sparse network's decay falls with the square root of its samples, once they exceed this. None keeps it.
    wd_samples: PositiveInt | None = None
    max_grad_norm: NonNegativeFloat = 0.0  # The gradient is clipped to this norm. 0 turns clipping off.
    # The shape of the learning rate after the warm-up.
    schedule: Literal["one_cycle", "crazyara", "cosine", "step", "inverse_sqrt", "constant"] = "one_cycle"
    warmup_fraction: float = Field(default=1 / 30, ge=0, le=0.5)  # The share of the run that the warm-up takes.
    max_lr: PositiveFloat | None = None  # The peak learning rate. None takes the optimizer's default.
    min_lr: NonNegativeFloat = 1e-5  # The learning rate at both ends of the run.
    max_momentum: float = Field(default=0.95, ge=0, lt=1)  # The momentum, or Adam's first beta, at min_lr.
    min_momentum: float = Field(default=0.85, ge=0, lt=1)  # The momentum at max_lr.
    # The layers that stay as they are, by the beginnings of their names or by patterns with *.
    freeze: Annotated[tuple[str, ...], BeforeValidator(_split_list)] = ()


class LossSettings(Settings):
    """The training targets, and how much the loss of each head counts."""

    toml_table = "loss"

    policy_loss_factor: NonNegativeFloat = 1.0  # The weight of the policy's cross-entropy.
    val_loss_factor: NonNegativeFloat = 0.05  # The weight of the value's squared error. "val" is not validation.
    wdl_loss_factor: NonNegativeFloat = 0.05  # The weight of the win/draw/loss head's cross-entropy.
    plys_to_end_loss_factor: NonNegativeFloat = 0.01  # The weight of the squared error of the plies left.
    mask_illegal_moves: bool = True  # Take the policy's softmax over the legal moves only.
    sparse_policy_label: bool = False  # Keep only the likeliest move of a dense target, such as a search's.
    discount: float = Field(default=1.0, gt=0, le=1)  # The result is multiplied by this for each ply that is left.
    q_value_ratio: float = Field(default=0.5, ge=0, le=1)  # The share of a stored evaluation in the value target.
    phase_definition: str = "lichess"  # How a game is divided into phases: "lichess" or "movecountN".
    # One loss weight for the positions of each phase. Without any, all positions count alike.
    phase_weights: Annotated[tuple[NonNegativeFloat, ...], BeforeValidator(_split_list)] = ()

    def loss_factors(self) -> dict[str, float]:
        """Map the name of each head's loss to its weight in the total loss."""
        return {
            "policy_loss": self.policy_loss_factor,
            "value_loss": self.val_loss_factor,
            "wdl_loss": self.wdl_loss_factor,
            "plys_to_end_loss": self.plys_to_end_loss_factor,
        }

    def check_phases(self) -> None:
        """Raise InputError if the phase definition is unknown, or if the phase weights do not fit it."""
        names = phase_names(self.phase_definition)
        if self.phase_weights and len(self.phase_weights) != len(names):
            raise InputError(f"phase_weights needs one number for each of: {', '.join(names)}.")

    def check_loss(self) -> None:
        """Raise InputError if the loss would be zero for every network and all games."""
        if self.phase_weights and not any(self.phase_weights):
            raise InputError("Nothing would be trained: phase_weights is 0 for every phase.")
        if not any(self.loss_factors().values()):
            raise InputError(
                "Nothing would be trained: policy_loss_factor, val_loss_factor, wdl_loss_factor "
                "and plys_to_end_loss_factor are all 0."
            )


class ValidationSettings(Settings):
    """How often a run is validated, and what it does when the validation loss spikes or stops falling."""

    toml_table = "validation"

    # These names are CrazyAra's. `batch_steps` is the validation interval in steps, and a "k step" is one such
    # interval, whether or not it has a thousand steps.
    batch_steps: PositiveInt = 1000
    val_positions: PositiveInt = 16_384  # The number of positions that every validation uses.
    k_steps_initial: NonNegativeInt = 0  # This is added to the k steps that are reported.
    use_spike_recovery: bool = True  # Go back to the best checkpoint after a loss spike or a NaN.
    spike_thresh: float = Field(default=1.5, gt=1)  # A validation loss over this multiple of the last is a spike.
    max_spikes: PositiveInt = 20  # The run ends after this many spikes.
    early_stopping: NonNegativeInt = 0  # The run ends after this many validations without a new best. 0 is never.


class MachineSettings(Settings):
    """The framework and the hardware that train."""

    toml_table = "machine"

    framework: Literal["auto", "gluon", "pytorch"] = "auto"  # "auto" is Gluon on a CPU where MXNet loads.
    context: DeviceName = "auto"  # The device. "auto" is a CUDA GPU if PyTorch sees one.
    device_id: NonNegativeInt = 0  # The number of the GPU.
    use_bf16: bool | None = None  # Use PyTorch's bfloat16 autocast. None turns it on for Ampere and later GPUs.
    use_compile: bool | None = None  # Use torch.compile. None turns it on for the same GPUs.
    cpu_count: PositiveInt | None = None  # The number of threads. None takes all cores.


class OutputSettings(Settings):
    """What a run writes, and where."""

    toml_table = "output"

    export_dir: Path = Path("run")  # The run's folder.
    export_weights: bool = True  # Write the model files at the end.
    checkpoint_seconds: PositiveFloat = 30  # The time between two checkpoints, and so the most that a crash loses.
    snapshots_per_doubling: int = Field(default=4, ge=0, le=64)  # The snapshots kept while the step count doubles.
    name_initials: str = "XX"  # The user's initials in the process's title, for TrainerAgent(use_rtpt=True).
    log_metrics_to_tensorboard: bool = True  # Write TensorBoard's event files.
    export_grad_histograms: bool = False  # Add a histogram of each gradient to them at every validation.


# Pydantic lists the fields of the last base class first, so the network's settings lead in run.json.
class TrainConfig(
    OutputSettings,
    MachineSettings,
    ValidationSettings,
    LossSettings,
    OptimizerSettings,
    LengthSettings,
    DataSettings,
    NetworkSettings,
):
    """What a user sets for a run. The defaults are the `default` preset. A bad key or value raises InputError."""

    def unused_keys(self) -> dict[str, str]:
        unused = {}
        if not self.use_wdl and "use_wdl" in self.kind.shape_settings.model_fields:
            unused["wdl_loss_factor"] = "without a win/draw/loss head"
        if not self.use_plys_to_end:
            unused["plys_to_end_loss_factor"] = "without a head for the plies left"
        return super().unused_keys() | unused | dict(self.kind.unused_settings)

    @classmethod
    def unknown_key(cls, key: str) -> InputError:
        if key in _UNUSED_CRAZYARA_SETTINGS:
            return InputError(f"CrazyAra's setting {key!r} is not used here: {_UNUSED_CRAZYARA_SETTINGS[key]}.")
        return super().unknown_key(key)


class TrainingSettings(TrainConfig):
    """The settings in force in a run, after presets and stored values have filled in what the user left out."""

    model_config = ConfigDict(frozen=True)


# The settings of CrazyAra that have no counterpart here, each with advice for a user who gives it.
_UNUSED_CRAZYARA_SETTINGS = {
    "tar_file": "start from a model with --init, or pass it to TrainerAgent",
    "use_custom_architecture": "set blocks and channels",
    "div_factor": "set batch_size, max_lr and batch_steps themselves",
    "normalize": "planes are always normalized",
    "is_policy_from_plane_data": "a policy's order is known from its size",
}

OF_ONE_PROCESS = frozenset({*MachineSettings.model_fields, *OutputSettings.model_fields})
"""The settings that may differ among the processes of one run."""

ADJUSTABLE = frozenset({*OF_ONE_PROCESS, *LengthSettings.model_fields, "early_stopping", "max_spikes"})
"""The settings that may differ when a run is continued."""


@dataclass(slots=True)
class TrainObjects:
    """What CrazyAra's trainer takes as Python objects rather than as settings.

    `lr_schedule` and `momentum_schedule` replace the schedules that TrainConfig describes.
    `metrics` maps names to metrics of one's own, which every validation then measures. The built-in metrics always
    are, so their names change nothing, and may also come as a list.
    `variant_metrics` names variants: a dataset of all variants always reports on each of them.
    `phase_weights` maps a phase's number to its weight, and replaces the setting of the same name.
    `loss` is a term of one's own, which is added to the loss of each step and logged as `own_loss`.
    """

    lr_schedule: Schedule | None = None
    momentum_schedule: Schedule | None = None
    metrics: Mapping[str, OwnMetric] | Collection[str] | None = None
    variant_metrics: Collection[str] | None = None
    phase_weights: Mapping[int, float] | None = None
    loss: OwnLoss | None = None
