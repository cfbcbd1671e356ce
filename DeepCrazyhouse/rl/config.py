"""The settings of `rl`, in groups. Users give them as flat keys, and docs/rl.md lists them."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationInfo, field_validator

from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.training.config import TrainConfig

BYTES_PER_GB = 1e9

_ONLY_FOR_CONTINUOUS_TRAINING = ("window_positions", "average_steps", "warmup_steps")
_ONLY_FOR_UPDATES = (
    *("window", "subsample", "shuffle_buffer", "export_grad_histograms"),
    *("early_stopping", "use_spike_recovery", "spike_thresh", "max_spikes"),
)

# The training settings that `rl` refuses, each with an explanation for a user who gives it.
_DECIDED_BY_THE_LOOP = {
    "total_it": "Set uses_per_position to say how much a generation trains",
    "nb_training_epochs": "Set uses_per_position to say how much a generation trains",
    "nb_parts": "A generation trains on all games of the last few generations, whose number is the setting window",
    "k_steps_initial": "Each generation counts on from the k steps of the previous one",
    "export_weights": "Every contender is exported, because it has to play",
    "snapshots_per_doubling": "A run keeps each generation's network in generations/ instead of snapshots",
}


class GenerationSettings(Settings):
    """How many generations a run has, and how large they are."""

    toml_table = "length"

    generations: PositiveInt | None = None  # The run ends after this generation. None sets no limit.
    minutes: PositiveFloat | None = None  # The length of the whole run.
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
    win_discount: float = Field(default=1.0, gt=0, le=1)  # Below 1, those returns are higher for a win that is near.
    continuous: bool = False  # whether training runs during self-play, with one optimizer for the whole run
    window_positions: PositiveInt = 2_000_000  # continuous: the most recent positions that are trained on
    average_steps: PositiveInt = 300  # continuous: the contender is the moving average of so many steps' weights
    warmup_steps: PositiveInt = 50  # continuous: the rate rises over so many steps, since Adam's first ones are large

    def unused_keys(self) -> dict[str, str]:
        if self.continuous:
            unused = dict.fromkeys(_ONLY_FOR_UPDATES, "with continuous=true")
        else:
            unused = dict.fromkeys(_ONLY_FOR_CONTINUOUS_TRAINING, "with continuous=false")
        if not self.td_lambda:
            unused["win_discount"] = "with td_lambda=0"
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


class LoopSettings(AnchorSettings, GateSettings, ReplaySettings, GenerationSettings):
    """The settings of the loop over generations."""

    model_config = ConfigDict(frozen=True)


class RLConfig(LoopSettings, SelfPlayConfig, TrainConfig):
    """What a user sets for a run, as flat keys. The module `resolution` turns that into the settings in force."""

    model_config = ConfigDict(frozen=True)

    @field_validator(*_DECIDED_BY_THE_LOOP)
    @classmethod
    def _refuse_what_the_loop_decides(cls, value: Any, info: ValidationInfo) -> Any:
        assert info.field_name
        if value != cls.model_fields[info.field_name].default:
            raise ValueError(f"the loop decides it. {_DECIDED_BY_THE_LOOP[info.field_name]}")
        return value
