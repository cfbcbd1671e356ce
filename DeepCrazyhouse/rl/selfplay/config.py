"""The settings of self-play, in groups. Users give them as flat keys, and docs/rl.md lists them.

A dataset names its self-play games after these settings, in the order of the fields. Keep that order, or a stored
dataset will no longer recognise its own games when it is continued.
"""

import secrets
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from crazyengine.tunables import TUNABLES, SearchSettings
from DeepCrazyhouse.devices import CPU, DeviceName
from DeepCrazyhouse.runtimes import Runtime, RuntimeName
from DeepCrazyhouse.settings import Settings

Precision = Literal["int8", "float32"]

_ONLY_FOR_GUMBEL = ("considered_moves", "gumbel_value_scale", "gumbel_min_q_range")
_ONLY_FOR_PUCT = ("dirichlet_alpha", "dirichlet_epsilon", "temperature", "temperature_plies")


def _search_constant(name: str) -> float:
    """Return a field with the default and the range that the engine's table has for a constant."""
    default: float = SearchSettings._field_defaults[name]
    return Field(default=default, ge=TUNABLES[name].lowest, le=TUNABLES[name].highest)


class SelfPlaySearchSettings(Settings):
    """How each move is searched and chosen."""

    toml_table = "search"

    search: Literal["gumbel", "puct"] = "gumbel"  # The policy target is Gumbel's improved policy, or PUCT's visits.
    simulations: int = Field(default=32, ge=2, le=100_000)  # for each move
    considered_moves: int = Field(default=8, ge=2)  # Gumbel: the root moves that sequential halving starts with
    gumbel_value_scale: PositiveFloat = 0.2  # Gumbel: how far the values move the target away from the priors
    policy_temperature: PositiveFloat = 1.2  # Flatter priors keep the policy from collapsing.
    dirichlet_alpha: PositiveFloat = 0.2  # PUCT: the concentration of the noise at the root
    dirichlet_epsilon: float = Field(default=0.25, ge=0, le=1)  # PUCT: the share of noise in the root's priors
    temperature: float = Field(default=0.8, ge=0)  # PUCT: the temperature at which moves are drawn from the visits
    temperature_plies: NonNegativeInt = 20  # PUCT: the plies after the opening that are drawn in that way
    # Playout-cap randomisation, as in KataGo: this share of moves gets a small search, and is not learnt from at all.
    fast_share: float = Field(default=0.0, ge=0, lt=1)
    fast_simulations: int = Field(default=8, ge=2, le=100_000)  # for each of those moves
    # Gumbel: the moves' Q is divided by its range, but by no less than this. At 2, Q always counts the same.
    gumbel_min_q_range: float = Field(default=1e-6, gt=0, le=2)
    # Only so many of a policy target's likeliest moves are stored. Training spreads the rest over the other moves.
    target_moves: PositiveInt | None = None
    cpuct: float = _search_constant("cpuct")  # how much PUCT explores, which it does below the root in both searches
    fpu_reduction: float = _search_constant("fpu_reduction")  # how much worse an unvisited move is taken to be
    history_weight: float = _search_constant("history_weight")  # These three serve only a sparse network.
    bias_weight: float = _search_constant("bias_weight")
    transpositions: bool = False
    defence_factor: int = Field(default=1, ge=1, le=16)  # The defender of an ending gets so many times the simulations.

    def unused_keys(self) -> dict[str, str]:
        of_the_other_search = _ONLY_FOR_PUCT if self.search == "gumbel" else _ONLY_FOR_GUMBEL
        unused = dict.fromkeys(of_the_other_search, f"with search={self.search}")
        if not self.fast_share:
            unused["fast_simulations"] = "with fast_share=0"
        return super().unused_keys() | unused

    def search_settings(self) -> SearchSettings:
        """Return the engine's settings for these searches. Each key that names one of its constants sets that."""
        constants = {name: getattr(self, name) for name in SearchSettings._fields if name in type(self).model_fields}
        # A floor would pass into the targets, and the policy could never learn that a check is bad.
        return SearchSettings(**constants, check_prior_floor=0)


class SelfPlayGameSettings(Settings):
    """How games start, and how long they may last."""

    toml_table = "games"

    opening_plies: NonNegativeInt = 8  # Up to this many first moves are drawn from the tempered priors.
    book: Path | None = None  # the file of opening positions to start from
    chess960: bool = False  # whether games start from Chess960's positions
    max_plies: int = Field(default=400, ge=1, le=10_000)  # A game of this length is a draw.
    opening_temperature: PositiveFloat = 1.0  # Above 1, it flattens the priors of the opening further.
    ending_share: float = Field(default=0.0, ge=0, le=0.9)  # the share of games that start from `endings`


class ResignationSettings(Settings):
    """When a player gives up. The module `resignation` explains how the threshold is found."""

    toml_table = "resignation"

    resign_value: float = Field(default=-0.9, ge=-1, lt=0)  # the highest threshold that may be chosen
    play_out_share: float = Field(default=0.2, gt=0, le=1)  # the share of games in which nobody resigns
    max_false_resignations: float = Field(default=0.05, ge=0, le=1)  # the share of resignations that may be wrong


class SelfPlayStorageSettings(Settings):
    """How finished games go into a dataset."""

    toml_table = "storage"

    val_share: float = Field(default=0.03, ge=0, lt=1)  # the share of games that are held out for validation
    games_per_part: PositiveInt = 100  # Games are stored as soon as this many have ended.


class SelfPlayMachineSettings(Settings):
    """What the games are played on."""

    toml_table = "machine"

    context: DeviceName = "auto"  # the kind of device
    device_id: NonNegativeInt = 0  # which of several GPUs
    runtime: RuntimeName = "auto"  # the library that evaluates the network
    parallel_games: PositiveInt | None = None  # games on each thread, which is the batch size; None suits the device
    precision: Precision | None = None  # which of a generation's two model files plays; None suits the runtime
    cpu_count: PositiveInt | None = None  # the number of threads; None uses every core

    def chosen_runtime(self) -> Runtime:
        """The runtime that evaluates the network. An int8 model always runs on the CPU."""
        context = CPU if self.precision == "int8" else self.context
        return Runtime(context=context, name=self.runtime, device_id=self.device_id)

    def chosen_precision(self) -> Precision:
        """Which of a generation's two model files plays."""
        if self.precision:
            return self.precision
        return "float32" if self.chosen_runtime().uses_pytorch else "int8"


# Pydantic puts the fields of the last base class first.
class SelfPlayConfig(
    SelfPlayMachineSettings, SelfPlayStorageSettings, ResignationSettings, SelfPlayGameSettings, SelfPlaySearchSettings
):
    """All settings of self-play. An unknown key or a bad value raises InputError."""

    model_config = ConfigDict(frozen=True)

    seed: NonNegativeInt = 42  # Games repeat only if this is given; see `extra_entropy`.

    @property
    def is_seeded(self) -> bool:
        return "seed" in self.model_fields_set

    def extra_entropy(self) -> list[int]:
        """Numbers to append to the games' seed, so that two folders get different games unless `seed` was given."""
        return [] if self.is_seeded else [secrets.randbits(64)]


# These settings describe one computer, so a worker does not take them from its run. It does take `precision` and
# `parallel_games`, if the run sets them.
HARDWARE_KEYS = frozenset({"context", "device_id", "runtime", "cpu_count"})
