"""The trials of a sweep: which settings each one has, and how one is trained."""

import itertools
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.kinds.table import read_float32_model
from DeepCrazyhouse.nets.models import fingerprint
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.recipes.train import train_and_export
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.metrics import MAIN_METRICS
from DeepCrazyhouse.training.presets import read_settings

_NAME_DIGITS = 8

# A trial's metrics and speeds by their columns in the sweep's table, or its `error`.
TrialOutcome = dict[str, int | float | str | None]


@dataclass(frozen=True)
class Trial:
    name: str  # of its folder, with a hash of everything that the result depends on
    varied: dict[str, str | float]  # its value on each axis, and its alpha
    settings: dict[str, Any]  # the arguments of TrainConfig, which are checked only when the trial runs
    alpha: float | None


def scaled_shape(config: TrainConfig, alpha: float) -> dict[str, int]:
    """Return the blocks and channels that trade depth against width by `alpha`.

    The trunk's cost is blocks times channels squared. For every alpha it is twice that of `config`.
    """
    config.kind.require(Capability.DEPTH)
    shape = config.kind.full_shape(config)
    blocks = shape["blocks"] * alpha
    channels = shape["channels"] * math.sqrt(2 / alpha)
    return {"blocks": max(round(blocks), 1), "channels": max(round(channels), 1)}


def list_trials(
    data: Path,
    preset: str | None,
    overrides: Sequence[str],
    axes: Mapping[str, Sequence[str]],
    alphas: Sequence[float],
    init: Path | None,
) -> list[Trial]:
    """Return one trial for each combination of the axes' values and the alphas."""
    base_config = TrainConfig(**read_settings(preset, overrides))
    data_fingerprints = [Dataset(data).fingerprint(split) for split in ("train", "val")]
    init_fingerprint = fingerprint(read_float32_model(init, base_config.layout)) if init else None
    distinct_alphas: list[float | None] = list(dict.fromkeys(alphas))
    trials = []
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        assignments = [f"{key}={value}" for key, value in chosen.items()]
        settings = read_settings(preset, [*overrides, *assignments])
        named = read_settings(preset or "default", [*overrides, *assignments])
        for alpha in distinct_alphas or [None]:
            # Stored sweeps are continued by these names, so the form of this text must not change.
            identity = json.dumps([named, alpha, [data_fingerprints, init_fingerprint]], sort_keys=True, default=str)
            digest = content_name(identity.encode())[:_NAME_DIGITS]
            varied: dict[str, str | float] = dict(chosen)
            if alpha:
                varied["alpha"] = alpha
            trials.append(Trial(name=f"trial-{digest}", varied=varied, settings=settings, alpha=alpha))
    return trials


def run_trial(
    trial: Trial, data: Path, init: Path | None, folder: Path, known_warnings: Collection[str]
) -> TrialOutcome:
    """Train and export the trial's network. This runs in a child process, whose log leaves out `known_warnings`."""
    log.addFilter(lambda record: record.getMessage() not in known_warnings)
    settings: dict[str, Any] = {**trial.settings, "export_dir": folder, "export_weights": True}
    shape = scaled_shape(TrainConfig(**settings), trial.alpha) if trial.alpha else {}
    settings.update(shape)
    result: Mapping[str, Any] = train_and_export(data, TrainConfig(**settings), init)
    outcome: TrialOutcome = dict(shape)
    for name in (*MAIN_METRICS, "steps", "samples_per_second"):
        outcome[name] = result[name]
    for precision in ("float32", "int8"):
        outcome[f"{precision}_positions_per_second"] = result["quantized"][precision]["positions_per_second"]
    return outcome
