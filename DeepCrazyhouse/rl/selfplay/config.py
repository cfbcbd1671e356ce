"""The settings of self-play."""

import secrets
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from crazyengine.search.settings import SearchSettings
from DeepCrazyhouse.devices import CPU, DeviceName
from DeepCrazyhouse.nets.architectures import Architecture
from DeepCrazyhouse.nets.runtimes import Runtime, RuntimeName
from DeepCrazyhouse.settings import Settings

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
