"""rl.json: where a run stands, and what each generation did."""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel

RL_FILE = "rl.json"
# Folders within a run's
GAMES = "games"
LOGS = "logs"
WORK = "work"
REPLAY = f"{WORK}/replay"

_SOURCE_PREFIX = "self-play for generation "

Stage = Literal["selfplay", "train", "export", "arena", "anchor", "promote"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Match(BaseModel):
    """For the generation's network."""

    opponent: str
    games: int
    wins: int
    draws: int
    losses: int
    elo: float
    elo_low: float
    elo_high: float
    verdict: str | None = None  # of an SPRT


class Generation(BaseModel):
    number: int
    stage: Stage | None = "selfplay"  # the one to do next; None when it is finished
    seconds: dict[str, float] = {}  # by stage
    selfplay: dict[str, int] = {}
    steps: int = 0
    samples: int = 0
    k_steps: int = 0
    metrics: dict[str, float] = {}
    arena: Match | None = None  # against the best network so far
    anchor: Match | None = None
    chained_elo: float = 0.0  # the sum of the arena's results along the promoted networks
    promoted: bool = False


class RLRecord(BaseModel):
    format_version: int = 1
    variant: str
    layout: str
    origin: str  # the fingerprint of the starting network
    settings: dict[str, Any]
    finished: bool = False  # the learner has reached the length it was given
    generations: list[Generation] = []

    @property
    def done(self) -> list[Generation]:
        return [generation for generation in self.generations if generation.stage is None]

    @property
    def best(self) -> Generation:
        return next((g for g in reversed(self.generations) if g.promoted), Generation(number=0, stage=None))

    @property
    def seconds(self) -> float:
        return sum(sum(generation.seconds.values()) for generation in self.generations)


def source_name(generation: int) -> str:
    """Of the games that a generation learnt from, in the run's dataset."""
    return f"{_SOURCE_PREFIX}{generation}"


def generation_of(source: str) -> int | None:
    """None for a source that no run has named."""
    number = source.removeprefix(_SOURCE_PREFIX)
    return int(number) if source.startswith(_SOURCE_PREFIX) and number.isdecimal() else None


def model_path(run: Path, generation: int, precision: str = "float32") -> Path:
    return run / "generations" / f"{generation:04d}{'' if precision == 'float32' else f'-{precision}'}.onnx"
