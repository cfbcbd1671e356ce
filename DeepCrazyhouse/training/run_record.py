"""A run's folder: what it was started with, so that it is continued only as the same run."""

from pathlib import Path
from typing import Any

import onnx
from pydantic import BaseModel

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.models import layout_of
from DeepCrazyhouse.ownership import NameTakenError
from DeepCrazyhouse.storage import read_record, write_record
from DeepCrazyhouse.training.checkpoints import Checkpoints
from DeepCrazyhouse.training.config import ADJUSTABLE
from DeepCrazyhouse.training.metrics import nested

RUN_FILE = "run.json"
NETWORK_FILE = "network.onnx"  # the graph with its starting weights
LOGS_FOLDER = "logs"


class RunRecord(BaseModel):
    format_version: int = 1
    variant: str
    layout: str
    data: str
    settings: dict[str, Any]
    fingerprints: dict[str, str]  # by what they stand for, in the words of a message


class OtherRunError(InputError):
    """A folder holds a run with other settings or games."""


def check_unused(folder: Path) -> None:
    """A new run must not replace the model of another kind of run."""
    if (folder / MODEL_FILE).exists():
        raise NameTakenError(
            f"This run would replace {folder / MODEL_FILE}, which is not its own. Choose another folder."
        )


def changes_of(earlier: RunRecord, record: RunRecord) -> str:
    """What makes two runs differ, in words; empty if nothing does."""
    changes = [
        f"{key} was {earlier.settings[key]!r} and is now {value!r}"
        for key, value in record.settings.items()
        if key not in ADJUSTABLE and earlier.settings.get(key, value) != value
    ] or [f"{what} changed" for what, mark in record.fingerprints.items() if earlier.fingerprints.get(what) != mark]
    return "; ".join(changes)


def _has_begun(folder: Path) -> bool:
    return (folder / RUN_FILE).exists() and Checkpoints(folder).can_continue()


def earlier_network(folder: Path, variant: str) -> onnx.ModelProto | None:
    """The one that a run of this variant began with. The same settings may build another in a later release."""
    try:
        model = read_model(folder / NETWORK_FILE) if _has_begun(folder) else None
    except InputError:
        return None
    return model if model and layout_of(model).variant == variant else None


def begin_run(folder: Path, record: RunRecord) -> None:
    """Record a new run, or check that an earlier one can go on with these settings. Its names must be claimed."""
    if _has_begun(folder) and (changes := changes_of(read_record(folder / RUN_FILE, RunRecord), record)):
        raise OtherRunError(
            f"{folder} holds a run that cannot go on like this: {changes}. "
            "Repeat its command, or choose another folder; --init starts there from this run's model."
        )
    write_record(folder / RUN_FILE, record)


def describe_run(folder: Path) -> dict[str, Any]:
    record, checkpoint = read_record(folder / RUN_FILE, RunRecord), Checkpoints(folder).newest()
    facts = {"kind": "run", **record.model_dump(exclude={"fingerprints", "settings"})}
    if checkpoint:
        progress = checkpoint.progress
        facts |= {"steps": progress.step, "samples": progress.step * record.settings["batch_size"]}
        facts |= progress.model_dump(include={"seconds", "spikes"})
        facts["best"] = progress.best and progress.best.model_dump() | {"metrics": nested(progress.best.metrics)}
    models = [name for name in (MODEL_FILE, INT8_FILE) if (folder / name).exists()]
    return facts | {"models": models, "settings": record.settings}
