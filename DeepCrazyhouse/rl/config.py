"""The settings of self-play and of the loop around it. docs/rl.md describes each."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from DeepCrazyhouse.nets.architectures import Architecture
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.presets import read_settings

NETWORK_KEYS = frozenset({*Architecture.model_fields, "layout"})
MACHINE_KEYS = frozenset({"context", "device_id", "runtime", "cpu_count"})  # a worker chooses these for itself


class RLConfig(SelfPlayConfig, TrainConfig):
    """Training settings that are not given come from the `rl` preset. `minutes` is the length of the whole run."""

    generations: PositiveInt | None = None
    games_per_generation: PositiveInt = 800
    # Replay
    window: PositiveInt = 8
    uses_per_position: PositiveFloat = 2.0
    supervised_data: Path | None = None
    supervised_share: float = Field(default=0.1, ge=0, le=0.9)
    max_disk_gb: PositiveFloat = 10.0
    # Gate and rating
    gate: Literal["score", "sprt", "off"] = "score"
    gate_score: float = Field(default=0.45, ge=0, le=1)
    sprt_elo0: float = 0.0
    sprt_elo1: float = 50.0
    arena_games: NonNegativeInt = 64
    arena_nodes: PositiveInt = 16
    anchor: str | None = None
    anchor_games: NonNegativeInt = 32
    anchor_nodes: PositiveInt | None = None

    @field_validator(
        "total_it", "nb_training_epochs", "nb_parts", "k_steps_initial", "export_weights", "snapshots_per_doubling"
    )
    @classmethod
    def _refuse(cls, value: Any, field: Any) -> Any:
        if value != cls.model_fields[field.field_name].default:
            raise ValueError("the loop decides it. uses_per_position and window say how much it trains")
        return value

    def training(self, **settings: Any) -> TrainConfig:
        """Those for one update: the preset, then what was set here, then `settings`."""
        keys = self.model_fields_set & set(TrainConfig.model_fields) - NETWORK_KEYS - {"minutes"}
        return TrainConfig(**read_settings("rl") | self.model_dump(include=keys) | settings)
