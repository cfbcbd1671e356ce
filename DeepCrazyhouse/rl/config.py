"""The settings of self-play and of the loop around it. docs/rl.md describes each."""

import secrets
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from crazyengine.search.settings import SearchSettings
from DeepCrazyhouse.devices import CPU, DeviceName
from DeepCrazyhouse.nets.architectures import Architecture
from DeepCrazyhouse.nets.runtimes import Runtime, RuntimeName
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.presets import read_settings

NETWORK_KEYS = frozenset({*Architecture.model_fields, "layout"})
MACHINE_KEYS = frozenset({"context", "device_id", "runtime", "cpu_count"})  # a worker chooses these for itself


class SelfPlayConfig(Settings):
    # Search
    search: Literal["gumbel", "puct"] = "gumbel"
    simulations: int = Field(default=32, ge=2, le=100_000)
    considered_moves: int = Field(default=8, ge=2)
    gumbel_value_scale: PositiveFloat = 0.2
    policy_temperature: PositiveFloat = 1.2
    dirichlet_alpha: PositiveFloat = 0.2
    dirichlet_epsilon: float = Field(default=0.25, ge=0, le=1)
    temperature: float = Field(default=0.8, ge=0)
    temperature_plies: NonNegativeInt = 20
    fast_share: float = Field(default=0.0, ge=0, lt=1)
    fast_simulations: int = Field(default=8, ge=2, le=100_000)
    # Games
    opening_plies: NonNegativeInt = 8
    book: Path | None = None
    chess960: bool = False
    max_plies: int = Field(default=400, ge=1, le=10_000)
    resign_value: float = Field(default=-0.9, ge=-1, lt=0)
    play_out_share: float = Field(default=0.2, gt=0, le=1)
    max_false_resignations: float = Field(default=0.05, ge=0, le=1)
    val_share: float = Field(default=0.03, ge=0, lt=1)
    # Machine
    context: DeviceName = "auto"
    device_id: NonNegativeInt = 0
    runtime: RuntimeName = "auto"
    parallel_games: PositiveInt | None = None
    games_per_part: PositiveInt = 100
    precision: Literal["int8", "float32"] | None = None
    cpu_count: PositiveInt | None = None
    seed: NonNegativeInt = 42

    def chance(self) -> list[int]:
        """What to add to a seed: unless `seed` was given, a random number, so that two folders get different games."""
        return [] if "seed" in self.model_fields_set else [secrets.randbits(64)]

    def chosen_runtime(self) -> Runtime:
        return Runtime(CPU if self.precision == "int8" else self.context, self.runtime, self.device_id)

    def chosen_precision(self) -> str:
        """Which of a generation's two files plays."""
        return self.precision or ("float32" if self.chosen_runtime().uses_pytorch else "int8")

    def search_settings(self) -> SearchSettings:
        return SearchSettings(
            policy_temperature=self.policy_temperature,
            check_prior_floor=0,  # it would pass into the targets, and the policy could never learn that a check is bad
            dirichlet_epsilon=self.dirichlet_epsilon,
            gumbel_value_scale=self.gumbel_value_scale,
        )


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
