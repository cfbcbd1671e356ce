"""run.json, which records what a run was started with, so that only the same run continues in its folder."""

from pathlib import Path
from typing import Any, TypedDict

from pydantic import BaseModel

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.ownership import NameTakenError, is_record
from DeepCrazyhouse.storage import read_record, write_record
from DeepCrazyhouse.training.checkpoints import Checkpoints
from DeepCrazyhouse.training.config import ADJUSTABLE
from DeepCrazyhouse.training.metrics import NestedMetrics, nested

RUN_FILE = "run.json"
NETWORK_FILE = "network.onnx"  # The graph with its starting weights.
LOGS_FOLDER = "logs"  # TensorBoard's event files.
ORIGIN = "the network to start from"  # A key of the record's fingerprints.


class RunRecord(BaseModel):
    format_version: int = 1
    variant: str
    layout: str
    data: str  # The folder of the training games.
    settings: dict[str, Any]  # The flat keys of TrainConfig, as the release that wrote the file had them.
    fingerprints: dict[str, str]  # A key is the subject of a message, such as "the training games" (changed).
    is_update: bool | None = None  # Whether `rl` or `update_network` wrote the run.


class ValidationDescription(TypedDict):
    step: int
    k_steps: int
    metrics: NestedMetrics


class RunDescription(TypedDict, total=False):
    """What `info` shows of a run. One without a checkpoint lacks the keys from `steps` to `best`."""

    kind: str
    format_version: int
    variant: str
    layout: str
    data: str
    steps: int
    samples: int
    seconds: float
    spikes: int
    best: ValidationDescription | None
    models: list[str]  # The names of the model files that exist.
    settings: dict[str, Any]


class OtherRunError(InputError):
    """A folder holds a run with other settings or games."""


def begin_run(folder: Path, record: RunRecord) -> None:
    """Write the record of a new or continued run, whose file names the caller has claimed.

    Raises OtherRunError if the run in the folder cannot continue with these settings and games.
    """
    earlier = earlier_record(folder)
    if earlier and (changes := describe_changes(earlier, record)):
        # A bundled name may stand for a newer network than when the run began.
        has_other_start = earlier.fingerprints.get(ORIGIN) != record.fingerprints.get(ORIGIN)
        remedy = "Repeat its command without --init" if has_other_start else "Repeat its command"
        raise OtherRunError(
            f"{folder} holds a run that cannot go on like this: {changes}. "
            f"{remedy}, or choose another folder; --init starts there from this run's model."
        )
    write_record(folder / RUN_FILE, record)


def describe_changes(earlier: RunRecord, current: RunRecord, may_differ: frozenset[str] = ADJUSTABLE) -> str:
    """Say in words what makes two records those of different runs. The text is empty if nothing does."""
    changes = []
    for key, value in current.settings.items():
        # A run of an earlier release lacks the settings that were added since, and that is no change.
        if key not in may_differ and key in earlier.settings and earlier.settings[key] != value:
            changes.append(f"{key} was {earlier.settings[key]!r} and is now {value!r}")
    if not changes:
        for subject, fingerprint in current.fingerprints.items():
            if earlier.fingerprints.get(subject) != fingerprint:
                changes.append(f"{subject} changed")
    return "; ".join(changes)


def check_unused(folder: Path) -> None:
    """Raise NameTakenError if a new run in this folder would replace a model."""
    if (folder / MODEL_FILE).exists():
        raise NameTakenError(
            f"This run would replace {folder / MODEL_FILE}, which is not its own. Choose another folder."
        )


def earlier_record(folder: Path) -> RunRecord | None:
    """Return the record of the run that has begun in the folder, if there is one."""
    if Checkpoints(folder).can_continue() and is_record(folder / RUN_FILE, RunRecord):
        return read_record(folder / RUN_FILE, RunRecord)
    return None


def describe_run(folder: Path) -> RunDescription:
    record = read_record(folder / RUN_FILE, RunRecord)
    description = RunDescription(
        kind="run", format_version=record.format_version, variant=record.variant, layout=record.layout, data=record.data
    )
    checkpoint = Checkpoints(folder).newest()
    if checkpoint:
        progress = checkpoint.progress
        best = progress.best
        description["steps"] = progress.step
        description["samples"] = progress.step * record.settings["batch_size"]
        description["seconds"] = progress.seconds
        description["spikes"] = progress.spikes
        description["best"] = None
        if best:
            description["best"] = {"step": best.step, "k_steps": best.k_steps, "metrics": nested(best.metrics)}
    description["models"] = [name for name in (MODEL_FILE, INT8_FILE) if (folder / name).exists()]
    description["settings"] = record.settings
    return description
