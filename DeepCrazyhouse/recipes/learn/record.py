"""learn.json, from which the same command continues, and the folders beside it."""

from pathlib import Path
from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.arena.strength import Strength
from DeepCrazyhouse.rl.record import RL_FILE, read_rl_record
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.run_record import RUN_FILE

LEARN_FILE = "learn.json"
DATA_FOLDER = "data"
TRAIN_FOLDER = "train"
RL_FOLDER = "rl"


class LearnRecord(BaseModel):
    """The content of learn.json. It is written before anything else, so the folders beside it are the job's own."""

    format_version: int = 1
    variant: str
    inputs: list[str]  # The fingerprints of the files, or of the dataset.
    width: int = 0  # It is 0 until the games are converted, and the rest is decided.
    data: str | None = None  # The dataset's folder, relative to the record's. None if there are no games.
    games: int = 0
    positions: int = 0
    train_settings: dict[str, Any] | None = None  # None if nothing is learnt from games.
    trained: dict[str, Any] | None = None  # The result of `train`, once that has ended.
    other_seconds: float = 0  # The time that neither `train` nor `rl` has counted.
    minutes: float = 0  # The length that was last reached.
    strength: Strength | None = None  # None while the model may still change.
    generation: int = 0  # The one of `rl` that the strength belongs to.

    def current_strength(self, folder: Path) -> Strength | None:
        """Return the verdict, unless `rl` has since been run by itself, and has found a better network."""
        if self.strength and read_rl_record(folder / RL_FOLDER).best.number == self.generation:
            return self.strength
        return None


class LearnDescription(TypedDict):
    """What `info` shows of the folder."""

    kind: Literal["learn"]
    format_version: int
    variant: str
    games: int
    positions: int
    minutes: float
    strength: Strength | None
    runs: list[str]
    models: list[str]


def begun_runs(folder: Path) -> list[Path]:
    """Return the folders of `train` and `rl`, in that order, as far as they have begun."""
    records = (folder / TRAIN_FOLDER / RUN_FILE, folder / RL_FOLDER / RL_FILE)
    return [record.parent for record in records if record.is_file()]


def describe_learning(folder: Path) -> LearnDescription:
    record = read_record(folder / LEARN_FILE, LearnRecord)
    return LearnDescription(
        kind="learn",
        format_version=record.format_version,
        variant=record.variant,
        games=record.games,
        positions=record.positions,
        minutes=record.minutes,
        strength=record.strength,
        runs=[run.name for run in begun_runs(folder)],
        models=[name for name in (MODEL_FILE, INT8_FILE) if (folder / name).exists()],
    )
