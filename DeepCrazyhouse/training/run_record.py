"""run.json, which records what a run was started with, so that only the same run continues in its folder."""

from pathlib import Path
from typing import Any, TypedDict

import onnx
from pydantic import BaseModel

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.models import layout_of
from DeepCrazyhouse.ownership import NameTakenError, is_record
from DeepCrazyhouse.storage import read_record, write_record
from DeepCrazyhouse.training.checkpoints import Checkpoints, Validation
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


class ProgressDescription(TypedDict, total=False):
    """How far a run has come. A run without a checkpoint has none of these keys."""

    steps: int
    samples: int
    seconds: float
    spikes: int
    best: ValidationDescription | None


class RunDescription(ProgressDescription):
    """What `info` shows of a run."""

    kind: str
    format_version: int
    variant: str
    layout: str
    data: str
    models: list[str]  # The names of the model files that exist.
    settings: dict[str, Any]


class OtherRunError(InputError):
    """A folder holds a run with other settings or games."""


def begin_run(folder: Path, record: RunRecord) -> None:
    """Write the record of a new or continued run, whose file names the caller has claimed.

    Raises OtherRunError if the run in the folder cannot continue with these settings and games.
    """
    if _has_begun(folder):
        changes = describe_changes(read_record(folder / RUN_FILE, RunRecord), record)
        if changes:
            raise OtherRunError(
                f"{folder} holds a run that cannot go on like this: {changes}. "
                "Repeat its command, or choose another folder; --init starts there from this run's model."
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


def earlier_network(folder: Path, variant: str) -> onnx.ModelProto | None:
    """Return the network that the folder's run began with, if there is a readable one for this variant.

    A continued run uses this network, because a later release may build another from the same settings.
    """
    if not _has_begun(folder):
        return None
    try:
        model = read_model(folder / NETWORK_FILE)
    except InputError:
        return None
    return model if layout_of(model).variant == variant else None


def earlier_settings(folder: Path) -> dict[str, Any]:
    """Return the settings of the run that has begun in the folder, or none."""
    record = _earlier_record(folder)
    return record.settings if record else {}


def earlier_origin(folder: Path) -> str | None:
    """Return what the run that has begun in the folder started from, if there is such a run."""
    record = _earlier_record(folder)
    return record.fingerprints.get(ORIGIN) if record else None


def _earlier_record(folder: Path) -> RunRecord | None:
    if _has_begun(folder) and is_record(folder / RUN_FILE, RunRecord):
        return read_record(folder / RUN_FILE, RunRecord)
    return None


def _has_begun(folder: Path) -> bool:
    return (folder / RUN_FILE).exists() and Checkpoints(folder).can_continue()


def describe_run(folder: Path) -> RunDescription:
    record = read_record(folder / RUN_FILE, RunRecord)
    return {
        "kind": "run",
        "format_version": record.format_version,
        "variant": record.variant,
        "layout": record.layout,
        "data": record.data,
        **_describe_progress(folder, record),
        "models": [name for name in (MODEL_FILE, INT8_FILE) if (folder / name).exists()],
        "settings": record.settings,
    }


def _describe_progress(folder: Path, record: RunRecord) -> ProgressDescription:
    checkpoint = Checkpoints(folder).newest()
    if checkpoint is None:
        return {}
    progress = checkpoint.progress
    return {
        "steps": progress.step,
        "samples": progress.step * record.settings["batch_size"],
        "seconds": progress.seconds,
        "spikes": progress.spikes,
        "best": _describe_validation(progress.best) if progress.best else None,
    }


def _describe_validation(validation: Validation) -> ValidationDescription:
    return {"step": validation.step, "k_steps": validation.k_steps, "metrics": nested(validation.metrics)}
