"""From the flat keys that a user gave `rl` to the frozen records that training, self-play and the loop get."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import onnx

from crazyengine.errors import InputError
from DeepCrazyhouse.arena.engines import ENGINE_PREFIX
from DeepCrazyhouse.kinds.base import TrainingKind
from DeepCrazyhouse.kinds.table import kind_of_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.config import LoopSettings, RLConfig
from DeepCrazyhouse.rl.many_cores import settings_for_cores
from DeepCrazyhouse.rl.record import RLRecord
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.training.config import NetworkSettings, TrainingSettings
from DeepCrazyhouse.training.presets import read_settings

Values = dict[str, Any]

_LENGTH_KEYS = {"minutes", "generations"}
_START_GAMES = 1000
_WARMUP_SHARE_OF_EARLIER_TRAINING = 1 / 3  # A trained network warms up for this share of the samples that it has seen.
_MAX_WARMUP_STEPS = 5000  # More would take up the part of a long run in which the rate should be highest.


@dataclass(frozen=True)
class RunSettings:
    """The settings in force in a run of `rl`."""

    training: TrainingSettings
    selfplay: SelfPlayConfig
    loop: LoopSettings

    @classmethod
    def of(cls, values: Mapping[str, Any], folder: Path) -> Self:
        """Split the flat values that `resolve` has returned, or that a run's record has stored."""
        # A contender has the network of the model that it starts from, and its length is given in steps.
        of_the_run = NetworkSettings.model_fields.keys() - {"model_type"} | {"minutes"}
        training = {key: value for key, value in values.items() if key not in of_the_run}
        return cls(
            training=TrainingSettings.picked_from(read_settings("rl") | training | {"export_dir": folder}),
            selfplay=SelfPlayConfig.picked_from(values),
            loop=LoopSettings.picked_from(values),
        )

    @property
    def folder(self) -> Path:
        return self.training.export_dir

    def flat(self) -> Values:
        """Return every setting under its flat key, as JSON has it."""
        records = (self.training, self.selfplay, self.loop)
        return {key: value for record in records for key, value in record.model_dump(mode="json").items()}


def with_stored_settings(request: RLConfig, record: RLRecord) -> RLConfig:
    """Return a request that also has each setting that earlier commands gave the run, and this one leaves out."""
    given = request.given()
    stored = {key: value for key, value in record.settings.items() if key not in record.defaulted}
    was_continuous = record.settings.get("continuous", False)
    if given.get("continuous", was_continuous) != was_continuous:
        raise InputError(
            f"{request.export_dir} began with continuous={str(was_continuous).lower()}, which cannot change. "
            "Begin another run from its model with --init."
        )
    replaced = set(NetworkSettings.model_fields)  # The run's network has them.
    if _LENGTH_KEYS & given.keys():
        replaced |= _LENGTH_KEYS
    if given.get("gate", "off") != "off" and stored.get("arena_games") == 0:
        replaced.add("arena_games")  # The gate that is now asked for needs its match.
    return RLConfig(**{key: value for key, value in stored.items() if key not in replaced} | given)


def resolve(
    request: RLConfig, start: onnx.ModelProto, playing_cores: int = 1, continued: RLRecord | None = None
) -> Values:
    """Return the settings of a run from the network `start`, as its record stores them. Plain defaults are left out.

    Each layer overrules those before it: the preset of the network's kind, its fit to the cores, the defaults of a
    trained start, and the user's values. A run that is `continued` keeps the defaults that it began with.
    """
    given = request.given() | request.of_model(start) | _full_paths(request)
    kind = kind_of_model(start)
    if continued:
        defaults = {key: continued.settings[key] for key in continued.defaulted}
    else:
        defaults = preset_of(kind)
        defaults |= _fitted_to_cores(defaults, given, playing_cores)
        if models.is_trained(start):
            defaults |= _for_trained_start(RLConfig(**defaults | given), models.samples_learnt(start))
    config = RLConfig(**_without_overruled(defaults, given) | given | machine_of(request, kind))
    config.warn_of_unused(request.given())
    return config.model_dump(mode="json", exclude_unset=True, exclude={"export_dir"})


def preset_of(kind: TrainingKind) -> Values:
    """Return the defaults that a kind of network has in self-play."""
    return read_settings(kind.rl_preset, kind=RLConfig)


def machine_of(request: SelfPlayConfig, kind: TrainingKind) -> Values:
    """Return the settings that put a kind on the CPU if it plays only there. Raises InputError for other wishes."""
    context = Runtime(context=request.context, name=request.runtime).suited_to(kind).context
    return {} if context == request.context else {"context": context}


def _full_paths(request: RLConfig) -> Values:
    """Return the paths in full, since workers and later commands may be started in another folder."""
    paths = {"book": request.book, "supervised_data": request.supervised_data}
    if request.anchor and not request.anchor.startswith(ENGINE_PREFIX) and Path(request.anchor).exists():
        paths["anchor"] = Path(request.anchor)
    return {key: str(path.expanduser().resolve()) for key, path in paths.items() if path}


def _without_overruled(defaults: Values, given: Values) -> Values:
    """Return the defaults without those that would undo one of the user's."""
    is_overruled = {
        "first_generation_games": "games_per_generation" in given,  # The user expects every generation of that size.
        "arena_games": given.get("gate", "off") != "off",
        "anchor_lead": bool(given.get("anchor_nodes")),  # A handicap would be added again at every new anchor.
        "start_games": "gate" in given or "gate_score" in given,  # The user's own gate decides alone.
    }
    return {key: value for key, value in defaults.items() if not is_overruled.get(key)}


def _fitted_to_cores(preset: Values, given: Values, playing_cores: int) -> Values:
    """Return the changes to a preset of continuous training that let one learner keep up with the playing cores."""
    if not (preset.get("continuous") and given.get("continuous", True)):
        return {}
    fitted = settings_for_cores(preset, playing_cores, given.get("width") or preset["width"])
    if chosen := [f"{key}={value}" for key, value in fitted.items() if key not in given]:
        log.info("So that one learner keeps up with %d cores: %s.", playing_cores, ", ".join(chosen))
    return fitted


def _for_trained_start(config: RLConfig, samples_learnt: int) -> Values:
    """Return the defaults that protect a trained starting network."""
    defaults = {"start_games": _START_GAMES}
    if config.continuous:
        # At the full rate, a network forgets more of a long training than the first few thousand games teach it.
        steps = round(_WARMUP_SHARE_OF_EARLIER_TRAINING * samples_learnt / config.batch_size)
        defaults["warmup_steps"] = max(min(steps, _MAX_WARMUP_STEPS), config.warmup_steps)
    return defaults
