"""From the settings that a user gave `train` to those in force."""

from collections.abc import Mapping
from typing import Any

import onnx

from crazyengine.errors import InputError
from crazyengine.model_paths import short_name
from crazyengine.rules.variants import XIANGQI, is_designed
from DeepCrazyhouse.data.phases import phase_names
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.training.config import TrainConfig, TrainingSettings
from DeepCrazyhouse.training.presets import read_settings
from DeepCrazyhouse.training.run_record import earlier_record
from DeepCrazyhouse.training.training_data import TrainingData

_POSITIONS_OF_LITTLE_DATA = 500_000
_LENGTH_KEYS = {"minutes", "total_it", "nb_training_epochs"}


def resolve_training(
    request: TrainConfig,
    start: onnx.ModelProto | None,
    data: TrainingData,
    *,
    phase_weights: Mapping[int, float] | None = None,
    is_update: bool = False,
) -> TrainingSettings:
    """Return the settings in force for a run from the model `start`, or from a new network.

    The user's values come first. The rest are those of the run that is continued, or else the presets that suit the
    network and the data. An update never continues with other settings, so it takes none from its folder.
    """
    given = request.given() | (request.of_model(start) if start else {})
    if is_designed(data.variant) and given.setdefault("model_type", "sparse") != "sparse":
        raise InputError(f"Only model_type=sparse can learn {short_name(data.variant)}.")
    stored = None if is_update else earlier_record(request.export_dir)
    if stored:
        values = _still_in_force(stored.settings, given) | given
    elif start and models.is_trained(start) and not is_update:
        values = _fine_tuning_defaults(request, data) | given
    else:
        values = given

    kind = TrainConfig(**values).kind
    if kind.train_preset and not stored:
        values = _preset_of(kind.train_preset, values) | values
    if values.get("optimizer_name") == "muon" and not kind.has(Capability.MUON):
        log.warning("%s", kind.refusals[Capability.MUON])
        values["optimizer_name"] = "adamw"
    if phase_weights:
        values["phase_weights"] = _weight_of_each_phase(phase_weights, TrainConfig(**values).phase_definition)
    if data.variant == XIANGQI:
        # Xiangqi's legal moves come from pyffish, which is far too slow to ask for every training batch.
        values["mask_illegal_moves"] = False
    return TrainingSettings(**values)


def _still_in_force(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a run's stored settings that differ from the defaults. A length that is given replaces the stored one."""
    defaults = TrainConfig().model_dump(mode="json")
    replaced = {"export_dir", "minutes", "total_it"} if _LENGTH_KEYS & given.keys() else {"export_dir"}
    return {key: stored[key] for key in defaults.keys() & stored.keys() - replaced if stored[key] != defaults[key]}


def _fine_tuning_defaults(request: TrainConfig, data: TrainingData) -> dict[str, Any]:
    """Return the preset `finetune` if there is little data and the user has not chosen a rate."""
    positions = sum(part.positions for part in data.parts("train"))
    defaults = read_settings("finetune")
    has_own_rate = request.max_lr or request.optimizer_name == "nag" or request.min_lr > defaults["max_lr"]
    if has_own_rate or positions >= _POSITIONS_OF_LITTLE_DATA:
        return {}
    log.info(
        "There are only %s positions, so the preset finetune applies. Set max_lr to overrule it.", f"{positions:,}"
    )
    return defaults


def _preset_of(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a kind's preset. Its rate and decay are left out for NAG, which needs others."""
    preset = read_settings(name)
    if values.get("optimizer_name") == "nag":
        del preset["max_lr"], preset["wd"]
    return preset


def _weight_of_each_phase(weights: Mapping[int, float], phase_definition: str) -> tuple[float, ...]:
    """Turn the weights of TrainObjects into the setting. A phase that is not named gets the weight 1."""
    if min(weights) < 0:
        raise InputError(f"phase_weights names the phase {min(weights)}, but phases count from 0.")
    # A phase beyond the last is kept here, so that `check_phases` refuses it.
    phase_count = max(len(phase_names(phase_definition)), max(weights) + 1)
    return tuple(weights.get(phase, 1.0) for phase in range(phase_count))
