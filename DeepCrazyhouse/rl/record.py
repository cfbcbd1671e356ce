"""The state of a run, which is stored in rl.json, and the names of the run's other files.

The fields of these records are a stored format, so their names cannot change.
"""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel

from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.storage import read_record

RL_FILE = "rl.json"
GAMES_FOLDER = "games"  # the dataset of all self-play games
GENERATIONS_FOLDER = "generations"  # the network of every generation
LOGS_FOLDER = "logs"  # TensorBoard's events
WORK_FOLDER = "work"  # the checkpoints of the contender that is being trained
# The copies of the best network, by precision. The int8 copy is written first, since workers wait for the other.
BEST_MODEL_FILES = {"int8": INT8_FILE, "float32": MODEL_FILE}

_SOURCE_PREFIX = "self-play for generation "

# "arena" is the stored name of the gate match.
Stage = Literal["selfplay", "train", "export", "arena", "anchor", "promote"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Match(BaseModel):
    """The result of a match, as seen by the generation's network."""

    opponent: str
    games: int
    wins: int
    draws: int
    losses: int
    elo: float
    elo_low: float  # the lower end of the confidence interval
    elo_high: float  # the upper end
    verdict: str | None = None  # the hypothesis that an SPRT accepted, "H0" or "H1"


class Generation(BaseModel):
    """What one generation has done so far. Each stage fills in its own fields."""

    number: int  # Generation 0 is the starting network, and is not listed in the record.
    stage: Stage | None = "selfplay"  # the stage to do next; None when the generation is finished
    seconds: dict[str, float] = {}  # the time spent, by stage
    # The seconds of that stage in which the learner did "store" and "train". The latter include those of "checkpoint".
    during_selfplay: dict[str, float] = {}
    selfplay: dict[str, int] = {}  # the counts of a SelfPlaySummary
    steps: int = 0  # training steps
    samples: int = 0  # training steps times the batch size
    k_steps: int = 0  # CrazyAra's count of validation intervals, summed over all generations so far
    metrics: dict[str, float] = {}  # the contender's validation metrics
    arena: Match | None = None  # the gate match, against the best network so far
    start: Match | None = None  # the match against a trained starting network
    anchor: Match | None = None  # the match against the fixed opponent
    link: Match | None = None  # a second, longer match against it, if this generation became the next anchor
    # The Elo over generation 0, added up along the anchors if these move, and otherwise along the promotions.
    chained_elo: float = 0.0
    chained_margin: float | None = None  # half the width of its 95% interval, if it is added up along the anchors
    promoted: bool = False
    deleted_games: int = 0  # those of its games that were deleted later, to keep within max_disk_gb

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds.values())

    @property
    def is_exported(self) -> bool:
        """Whether the generation's network has been written."""
        return self.stage not in ("selfplay", "train", "export")

    def finish_stage(self) -> None:
        following = STAGES[STAGES.index(self.stage) + 1 :]
        self.stage = following[0] if following else None

    def add_work_during_selfplay(self, kind: str, seconds: float) -> None:
        self.during_selfplay[kind] = self.during_selfplay.get(kind, 0) + seconds


class RLRecord(BaseModel):
    """The content of rl.json."""

    format_version: int = 1
    variant: str
    layout: str
    origin: str  # the fingerprint of the starting network
    settings: dict[str, Any]  # those that the commands gave, and the defaults that follow from the network
    defaulted: list[str] = []  # the keys of the latter
    finished: bool = False  # The run has reached the length that it was given, which tells its workers to stop.
    generations: list[Generation] = []

    @property
    def done(self) -> list[Generation]:
        """The generations that have been through every stage."""
        return [generation for generation in self.generations if generation.stage is None]

    @property
    def in_progress(self) -> Generation | None:
        """The latest generation, unless it is finished."""
        if self.generations and self.generations[-1].stage is not None:
            return self.generations[-1]
        return None

    @property
    def best(self) -> Generation:
        """The latest generation that was promoted, or else generation 0."""
        for generation in reversed(self.generations):
            if generation.promoted:
                return generation
        return Generation(number=0, stage=None)

    @property
    def latest_anchor(self) -> Generation:
        """The latest finished generation that became an anchor, or else generation 0."""
        for generation in reversed(self.done):
            if generation.link:
                return generation
        return Generation(number=0, stage=None)

    @property
    def seconds(self) -> float:
        return sum(generation.total_seconds for generation in self.generations)


def read_rl_record(run: Path) -> RLRecord:
    return read_record(run / RL_FILE, RLRecord)


def source_name(generation: int) -> str:
    """The name under which the run's dataset lists the games that were played for a generation."""
    return f"{_SOURCE_PREFIX}{generation}"


def generation_of(source: str) -> int | None:
    """The inverse of `source_name`. It returns None for any other name."""
    number = source.removeprefix(_SOURCE_PREFIX)
    if source.startswith(_SOURCE_PREFIX) and number.isdecimal():
        return int(number)
    return None


def model_path(run: Path, generation: int, precision: str = "float32") -> Path:
    suffix = "" if precision == "float32" else f"-{precision}"
    return run / GENERATIONS_FOLDER / f"{generation:04d}{suffix}.onnx"
