"""The settings of a training run. docs/training.md describes each; the names are CrazyAra's where it has one."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import onnx
from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from crazyengine.encoding.layouts import find_layout
from crazyengine.errors import InputError
from DeepCrazyhouse.data.phases import phase_names
from DeepCrazyhouse.devices import DeviceName
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.architectures import Architecture
from DeepCrazyhouse.training.schedules import Schedule

_NOT_NEEDED = {
    "tar_file": "start from a model with --init, or pass it to TrainerAgent",
    "use_custom_architecture": "set blocks and channels",
    "div_factor": "set batch_size, max_lr and batch_steps themselves",
    "normalize": "planes are always normalized",
    "is_policy_from_plane_data": "a policy's order is known from its size",
}


def _listed(value: object) -> object:
    return re.findall(r"[^\s,\[\]()]+", value) if isinstance(value, str) else value


class TrainConfig(Architecture):
    """The defaults are the `default` preset. An unknown key or a bad value raises InputError."""

    # Data
    layout: str | None = None
    batch_size: PositiveInt = 256
    nb_parts: PositiveInt | None = None
    shuffle_buffer: PositiveInt = 500_000
    subsample: float = Field(default=1.0, gt=0, le=1)
    mirror: bool = True
    seed: NonNegativeInt = 42
    # Length: minutes, else total_it, else the epochs
    minutes: PositiveFloat | None = None
    total_it: PositiveInt | None = None
    nb_training_epochs: PositiveFloat = 7
    # Optimizer
    optimizer_name: Literal["muon", "adamw", "nag"] = "muon"
    wd: NonNegativeFloat | None = None
    max_grad_norm: NonNegativeFloat = 0.0
    schedule: Literal["one_cycle", "crazyara", "cosine", "step", "inverse_sqrt", "constant"] = "one_cycle"
    warmup_fraction: float = Field(default=1 / 30, ge=0, le=0.5)
    max_lr: PositiveFloat | None = None
    min_lr: NonNegativeFloat = 1e-5
    max_momentum: float = Field(default=0.95, ge=0, lt=1)
    min_momentum: float = Field(default=0.85, ge=0, lt=1)
    # Loss
    policy_loss_factor: NonNegativeFloat = 1.0
    val_loss_factor: NonNegativeFloat = 0.05
    wdl_loss_factor: NonNegativeFloat = 0.05
    plys_to_end_loss_factor: NonNegativeFloat = 0.01
    mask_illegal_moves: bool = True
    sparse_policy_label: bool = False
    discount: float = Field(default=1.0, gt=0, le=1)
    q_value_ratio: float = Field(default=0.5, ge=0, le=1)
    phase_definition: str = "lichess"
    phase_weights: Annotated[tuple[NonNegativeFloat, ...], BeforeValidator(_listed)] = ()
    # Validation and recovery
    batch_steps: PositiveInt = 1000
    val_positions: PositiveInt = 16_384
    k_steps_initial: NonNegativeInt = 0
    use_spike_recovery: bool = True
    spike_thresh: float = Field(default=1.5, gt=1)
    max_spikes: PositiveInt = 20
    early_stopping: NonNegativeInt = 0
    # Machine and output
    framework: Literal["auto", "gluon", "pytorch"] = "auto"
    context: DeviceName = "auto"
    device_id: NonNegativeInt = 0
    use_bf16: bool | None = None
    use_compile: bool | None = None
    cpu_count: PositiveInt | None = None
    export_dir: Path = Path("run")
    export_weights: bool = True
    checkpoint_seconds: PositiveFloat = 30
    snapshots_per_doubling: int = Field(default=4, ge=0, le=64)
    name_initials: str = "XX"
    log_metrics_to_tensorboard: bool = True
    export_grad_histograms: bool = False

    def check_phases(self) -> None:
        names = phase_names(self.phase_definition)
        if len(self.phase_weights) not in (0, len(names)):
            raise InputError(f"phase_weights needs one number for each of: {', '.join(names)}.")

    def check_loss(self) -> None:
        """Raises InputError if the loss is zero for any network and any games."""
        if self.phase_weights and not any(self.phase_weights):
            raise InputError("Nothing would be trained: phase_weights is 0 for every phase.")
        if not (
            self.policy_loss_factor or self.val_loss_factor or self.wdl_loss_factor or self.plys_to_end_loss_factor
        ):
            raise InputError(
                "Nothing would be trained: policy_loss_factor, val_loss_factor, wdl_loss_factor "
                "and plys_to_end_loss_factor are all 0."
            )

    def adopt(self, model: onnx.ModelProto) -> None:
        """Take the architecture and layout of a model. Raises InputError if they were set to something else."""
        layout = models.layout_of(model)
        if self.layout:  # a family's name is no contradiction to one of its versions
            is_family = self.layout == layout.family
            self.layout = layout.name if is_family else find_layout(self.layout, layout.variant).name
        for key, has in (
            json.loads(models.metadata(model).get("architecture", "{}")) | {"layout": layout.name}
        ).items():
            if key in self.model_fields_set and (wanted := getattr(self, key)) not in (None, has):
                raise InputError(f"The model to start from has {key} {has!r}, but the settings say {wanted!r}.")
            setattr(self, key, has)

    @classmethod
    def unknown_key(cls, key: str) -> InputError:
        if key in _NOT_NEEDED:
            return InputError(f"CrazyAra's setting {key!r} is not used here: {_NOT_NEEDED[key]}.")
        return super().unknown_key(key)


ADJUSTABLE = frozenset(
    {
        *("minutes", "total_it", "nb_training_epochs", "early_stopping", "max_spikes"),
        *("framework", "context", "device_id", "use_bf16", "use_compile", "cpu_count"),
        *("export_dir", "export_weights", "checkpoint_seconds", "log_metrics_to_tensorboard", "export_grad_histograms"),
        *("snapshots_per_doubling", "name_initials"),
    }
)
"""The settings that may differ when a run is continued."""


@dataclass(slots=True)
class TrainObjects:
    """Schedules of your own, in place of those that TrainConfig describes.

    `metrics` names metrics that must be reported. All built-in ones always are, and any other name is refused.
    So are those of each variant in a dataset of all, which `variant_metrics` may name.
    `phase_weights` maps a phase's number to its weight, in place of TrainConfig's.
    """

    lr_schedule: Schedule | None = None
    momentum_schedule: Schedule | None = None
    metrics: Collection[str] | None = None
    variant_metrics: Collection[str] | None = None
    phase_weights: Mapping[int, float] | None = None
