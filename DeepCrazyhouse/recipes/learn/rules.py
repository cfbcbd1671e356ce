"""What `learn` gives to each stage. docs/benchmarks.md has the matches behind these numbers."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crazyengine.cores import usable_cores
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.progress import log, only_errors
from DeepCrazyhouse.training.agent import TrainerAgent
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.presets import read_settings

MODEL_TYPE = "sparse"  # On a CPU it is the stronger kind for any amount of data, once self-play follows.

_MAX_CORE_MINUTES_OF_A_NARROW_NETWORK = 10
_MAX_TRAINING_SHARE = 0.5
_MAX_EPOCHS = 3  # More passes only learn the games by heart.
_SAMPLES_PER_SECOND = 70_000  # About what training manages. It only has to be right within a factor of two.
_MIN_POSITIONS = 20_000  # Self-play makes this many better ones in seconds.
_VALIDATIONS = 10
_PATIENCE = 3  # Validations.
_VAL_POSITIONS = 8192

_PROBE_STEPS = 40
_PROBE_SETTINGS: dict[str, Any] = {
    "width": 64,
    "batch_size": 256,
    "max_lr": 0.005,
    "shuffle_buffer": 20_000,
    "val_positions": 2048,
    "export_weights": False,
    "snapshots_per_doubling": 0,
    "log_metrics_to_tensorboard": False,
}
_MIN_PROBE_GAIN = 0.01  # The share of the policy loss.

# A generation's matches would take a sixth of a short job. The closing match says more than the anchor's.
_RL_SETTINGS = {"first_generation_games": 1000, "anchor_games": 0}
_WARMUP_STEPS_WITHOUT_A_POLICY = 50

_MATCH_SHARE = 0.03
_MIN_MATCH_SECONDS = 5
_MAX_MATCH_SECONDS = 60


def width(seconds: float) -> int:
    """Return the network's width. A short job cannot fill a wide one, which is also slower to train and to search."""
    return 128 if usable_cores() * seconds <= 60 * _MAX_CORE_MINUTES_OF_A_NARROW_NETWORK else 256


def match_seconds(seconds: float) -> float:
    """Return how much of the whole time is kept for the closing match."""
    return min(max(_MATCH_SHARE * seconds, _MIN_MATCH_SECONDS), _MAX_MATCH_SECONDS)


def max_training_minutes(minutes: float) -> float:
    return _MAX_TRAINING_SHARE * minutes


def useful_positions(seconds: float) -> int:
    """Return how many positions are worth converting: as many as training gets through on a fast machine."""
    return max(math.ceil(2 * _MAX_TRAINING_SHARE * seconds * _SAMPLES_PER_SECOND), 10 * _MIN_POSITIONS)


def train_settings(dataset: Dataset, seconds: float) -> dict[str, Any] | None:
    """Return the settings of `train` within a job of so many seconds, or None if self-play would do better."""
    positions = dataset.positions("train")
    if positions < _MIN_POSITIONS:
        log.info("%s positions are too few to train on, so self-play gets all the time.", f"{positions:,}")
        return None
    if not any(part.evals for part in dataset.parts("train")) and _has_random_moves(dataset):
        log.warning("The games' moves are no easier to predict than random ones, so self-play gets all the time.")
        return None
    training_seconds = _MAX_TRAINING_SHARE * seconds
    samples = min(_MAX_EPOCHS * positions, training_seconds * _SAMPLES_PER_SECOND)
    steps = samples / read_settings(MODEL_TYPE)["batch_size"]
    return {
        "minutes": training_seconds / 60,
        "max_epochs": _MAX_EPOCHS,
        "batch_steps": math.ceil(steps / _VALIDATIONS),
        "early_stopping": _PATIENCE,
        "val_positions": _VAL_POSITIONS,
        "snapshots_per_doubling": 1,
    }


def rl_settings(trained: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the settings of `rl`, after a training with this result."""
    if trained and not trained["policy_loss"]:
        # The data had no moves. The slow warm-up that protects a trained start would hold its policy back.
        return _RL_SETTINGS | {"warmup_steps": _WARMUP_STEPS_WITHOUT_A_POLICY}
    return _RL_SETTINGS


def _has_random_moves(dataset: Dataset) -> bool:
    """Return whether a tiny network, after a second's training, predicts held-out moves no better than before."""

    def policy_loss(steps: int) -> float:
        with tempfile.TemporaryDirectory() as folder, only_errors():
            config = TrainConfig(model_type=MODEL_TYPE, total_it=steps, export_dir=Path(folder), **_PROBE_SETTINGS)
            return TrainerAgent(None, dataset, config, warn_of_data=False).train().final.policy_loss

    return policy_loss(_PROBE_STEPS) > (1 - _MIN_PROBE_GAIN) * policy_loss(1)
