"""The settings of `rl`, in groups. Users give them as flat keys, and docs/rl.md lists them."""

import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationInfo, field_validator

from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.many_cores import settings_for_cores
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.training.config import NetworkSettings, TrainConfig
from DeepCrazyhouse.training.presets import read_settings

BYTES_PER_GB = 1e9
SPARSE_PRESET = "rl-sparse"
# Continuous training sees new games in lots of this size, or after this time if they come slowly or from a worker.
CONTINUOUS_LOT_GAMES = 128
CONTINUOUS_LOT_SECONDS = 5

_ONLY_FOR_CONTINUOUS_TRAINING = ("window_positions", "average_steps", "warmup_steps")
_ONLY_FOR_UPDATES = (
    *("window", "subsample", "shuffle_buffer", "export_grad_histograms"),
    *("early_stopping", "use_spike_recovery", "spike_thresh", "max_spikes"),
)

_START_GAMES = 1000
# A trained network warms up for this share of the samples that it has seen.
_WARMUP_SHARE_OF_EARLIER_TRAINING = 1 / 3

# The training settings that `rl` refuses, each with an explanation for a user who gives it.
_DECIDED_BY_THE_LOOP = {
    "total_it": "Set uses_per_position to say how much a generation trains",
    "nb_training_epochs": "Set uses_per_position to say how much a generation trains",
    "nb_parts": "A generation trains on all games of the last few generations, whose number is the setting window",
    "k_steps_initial": "Each generation counts on from the k steps of the previous one",
    "export_weights": "Every contender is exported, because it has to play",
    "snapshots_per_doubling": "A run keeps each generation's network in generations/ instead of snapshots",
}


def with_rl_preset(settings: Mapping[str, Any]) -> TrainConfig:
    """The settings for training on self-play games: those of the preset `rl`, with `settings` on top."""
    return TrainConfig(**{**read_settings("rl"), **settings})


class GenerationSettings(Settings):
    """How many generations a run has, and how large they are."""

    toml_table = "length"

    generations: PositiveInt | None = None  # The run ends after this generation. None sets no limit.
    games_per_generation: PositiveInt = 800  # the new self-play games that a generation needs
    # The first generation needs only so many, and each later one twice as many until games_per_generation is reached.
    first_generation_games: PositiveInt | None = None


class ReplaySettings(Settings):
    """Which games a generation trains on, and for how long."""

    toml_table = "replay"

    window: PositiveInt = 8  # the largest number of recent generations whose games are trained on
    uses_per_position: PositiveFloat = 2.0  # the samples trained for each new position
    supervised_data: Path | None = None  # a dataset that is mixed in, so that the network does not forget it
    supervised_share: float = Field(default=0.1, ge=0, le=0.9)  # the share of the samples that come from that dataset
    max_disk_gb: PositiveFloat = 10.0  # Above this size, the oldest games and networks are deleted.
    # Above 0, a position's evaluation is replaced by its lambda-return. The module `lambda_returns` explains it.
    td_lambda: float = Field(default=0.0, ge=0, le=1)
    continuous: bool = False  # whether training runs during self-play, with one optimizer for the whole run
    window_positions: PositiveInt = 2_000_000  # continuous: the most recent positions that are trained on
    average_steps: PositiveInt = 300  # continuous: the contender is the moving average of so many steps' weights
    warmup_steps: PositiveInt = 50  # continuous: the rate rises over so many steps, since Adam's first ones are large

    def unused_keys(self) -> dict[str, str]:
        if self.continuous:
            unused = dict.fromkeys(_ONLY_FOR_UPDATES, "with continuous=true")
        else:
            unused = dict.fromkeys(_ONLY_FOR_CONTINUOUS_TRAINING, "with continuous=false")
        if not self.supervised_data:
            unused["supervised_share"] = "without supervised_data"
        return super().unused_keys() | unused


class GateSettings(Settings):
    """The gate match against the best network, which decides whether a contender is promoted."""

    toml_table = "gate"

    gate: Literal["score", "sprt", "off"] = "score"  # the test to pass; "off" promotes every contender
    gate_score: float = Field(default=0.45, ge=0, le=1)  # the lowest share of the points that passes "score"
    sprt_elo0: float = 0.0  # the Elo gain of the hypothesis H0, which fails "sprt"
    sprt_elo1: float = 50.0  # the Elo gain of the hypothesis H1, which passes "sprt"
    arena_games: NonNegativeInt = 64  # the length of the match; 0 skips it, and needs gate=off
    arena_nodes: PositiveInt = 16  # the nodes for each move of a run's networks
    # The longest match against generation 0, which must show that a contender is no worse than that. 0 skips it.
    start_games: NonNegativeInt = 0

    def unused_keys(self) -> dict[str, str]:
        owners = {"gate_score": "score", "sprt_elo0": "sprt", "sprt_elo1": "sprt"}
        unused = {key: f"with gate={self.gate}" for key, gate in owners.items() if gate != self.gate}
        return super().unused_keys() | unused


class AnchorSettings(Settings):
    """The match against an opponent that never changes, which shows the run's true progress."""

    toml_table = "anchor"

    anchor: str | None = None  # a model file or uci:COMMAND; None is generation 0
    anchor_games: NonNegativeInt = 32  # the length of the match; 0 skips it
    anchor_nodes: PositiveInt | None = None  # the nodes for each move of the anchor; None takes arena_nodes
    # Without an `anchor`, a generation that leads by so many Elo becomes the next anchor. None keeps generation 0.
    anchor_lead: PositiveFloat | None = None

    def unused_keys(self) -> dict[str, str]:
        unused = {"anchor_lead": "with an anchor"} if self.anchor else {}
        if not self.anchor_games:
            unused |= dict.fromkeys(("anchor", "anchor_nodes", "anchor_lead"), "with anchor_games=0")
        return super().unused_keys() | unused


class RLConfig(AnchorSettings, GateSettings, ReplaySettings, GenerationSettings, SelfPlayConfig, TrainConfig):
    """All settings of a run.

    The training attributes, such as `max_lr`, are not the values in force: one that was not given shows TrainConfig's
    default, whereas training takes it from the preset `rl`. The method `training` returns the values in force.
    Here `minutes` is the length of the whole run, and `export_dir` is the run's folder.
    """

    length_keys = frozenset({"minutes", "generations"})

    @field_validator(*_DECIDED_BY_THE_LOOP)
    @classmethod
    def _refuse_what_the_loop_decides(cls, value: Any, info: ValidationInfo) -> Any:
        assert info.field_name
        if value != cls.model_fields[info.field_name].default:
            raise ValueError(f"the loop decides it. {_DECIDED_BY_THE_LOOP[info.field_name]}")
        return value

    def fill_in_sparse_defaults(self, playing_cores: int = 1) -> None:
        """Call this once the network is known to be sparse."""
        defaults = read_settings(SPARSE_PRESET, kind=RLConfig)
        trains_afterwards = "continuous" in self.model_fields_set and not self.continuous
        width = self.width or defaults["width"]
        fitted = {} if trains_afterwards else settings_for_cores(defaults, playing_cores, width)
        defaults |= fitted
        if chosen := [f"{key}={value}" for key, value in fitted.items() if key not in self.model_fields_set]:
            log.info("So that one learner keeps up with %d cores: %s.", playing_cores, ", ".join(chosen))
        if "games_per_generation" in self.model_fields_set:
            del defaults["first_generation_games"]  # The user expects every generation to have that size.
        if self.gate != "off" and "gate" in self.model_fields_set:
            del defaults["arena_games"]
        if self.anchor_nodes:
            del defaults["anchor_lead"]  # A handicap would be added to the Elo again at every new anchor.
        self.fill_in(defaults)
        self.fit_machine_to(self.kind)

    def fill_in_trained_start_defaults(self, samples_learnt: int, given: Collection[str]) -> None:
        """Take the defaults that protect a trained starting network. `given` are the keys that the user has set."""
        if "gate" not in given and "gate_score" not in given:
            self.fill_in({"start_games": _START_GAMES})
        if self.continuous:
            # At the full rate, a network forgets more of a long training than the first few thousand games teach it.
            steps = round(_WARMUP_SHARE_OF_EARLIER_TRAINING * samples_learnt / self.batch_size)
            self.fill_in({"warmup_steps": max(steps, self.warmup_steps)})

    def lot_seconds(self) -> float:
        """A lot changes the weights that play, so in a run that must be repeatable the clock may not cut one short."""
        is_repeatable = "seed" in self.model_fields_set and self.cpu_count == 1
        return math.inf if is_repeatable else CONTINUOUS_LOT_SECONDS

    def training(self, **overrides: Any) -> TrainConfig:
        """The settings for training one contender: the preset `rl`, then those given here, then `overrides`."""
        # A contender has the network of the model that it starts from, and its length is given in steps.
        training_keys = TrainConfig.model_fields.keys() - NetworkSettings.model_fields.keys() - {"minutes"}
        if self.is_sparse:
            training_keys.add("model_type")  # It decides the machine.
        given = self.model_dump(include=training_keys, exclude_unset=True)
        return with_rl_preset(given | overrides)
