"""Checkpoints: weights, optimizer state and the run's progress in one safetensors file with a checksum."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import safetensors
import safetensors.numpy
from pydantic import BaseModel

from crazyengine.encoding.layouts import Layout, find_layout
from crazyengine.errors import InputError, check_format
from crazyengine.jit import Array
from DeepCrazyhouse.data.loader.stream import Cursor
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import write_file

FORMAT_VERSION = 1
_HEAD = 4096  # bytes


class Validation(BaseModel):
    step: int
    k_steps: int
    metrics: dict[str, float]  # with `loss`, the weighted sum that decides which is best


class Progress(BaseModel):
    """Everything besides the arrays that a run needs to go on as if it had never stopped."""

    step: int = 0
    seconds: float = 0.0
    cursor: Cursor = Cursor()
    validated_step: int = 0
    last: Validation | None = None
    best: Validation | None = None
    validations_since_best: int = 0
    spikes: int = 0


class Checkpoint(NamedTuple):
    arrays: dict[str, Array]
    progress: Progress


def _checksum(arrays: dict[str, Array], progress: str) -> str:
    digest = hashlib.sha256(progress.encode())
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()


def read_checkpoint(path: Path) -> Checkpoint:
    """Raises InputError if it is damaged or missing, but OSError or MemoryError if it merely cannot be read now."""
    if not path.exists():
        raise InputError(f"The checkpoint {path} is missing.")
    path.open("rb").close()  # The library reports a missing permission as a missing file.
    version = FORMAT_VERSION
    try:
        with safetensors.safe_open(path, "numpy") as file:
            entries, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version = int(entries["format_version"])
        intact = version > 0 and entries["checksum"] == _checksum(arrays, entries["progress"])
        find_layout(entries["layout"], entries["variant"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        intact = False
    check_format(path, version, FORMAT_VERSION)
    if not intact:
        raise InputError(f"The checkpoint {path} is damaged.")
    return Checkpoint(arrays, Progress.model_validate(json.loads(entries["progress"])))


def begins_like_a_checkpoint(path: Path) -> bool:
    """Whether a file is a checkpoint of ours, even one that was cut short or damaged further on."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD)
    return not head or (b'{"__metadata__":' in head and any(key in head for key in (b'"checksum"', b'"progress"')))


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self.best, self.latest, self.previous = (
            run / "checkpoints" / f"{name}.safetensors" for name in ("best", "latest", "previous")
        )
        self.files = (self.best, self.previous, self.latest)
        self._wrote_latest = False

    def can_continue(self) -> bool:
        return self.latest.exists() or self.previous.exists()

    def _rotate(self) -> None:
        """Only a sound checkpoint may take the place of the previous one, which could be the last that is left."""
        if not self.latest.exists():
            return
        try:
            if not self._wrote_latest:
                read_checkpoint(self.latest)
        except InputError:
            if not begins_like_a_checkpoint(self.latest):  # It might be someone's own file, so it is kept.
                kept = self.latest.rename(self.latest.with_suffix(f".{content_name(self.latest.read_bytes())}.damaged"))
                log.warning("What was %s is now %s.", self.latest, kept.name)
        else:
            self.latest.replace(self.previous)

    def save(self, checkpoint: Checkpoint, layout: Layout) -> None:
        """Write the latest checkpoint, and the best one if this is it."""
        arrays, progress = checkpoint
        text = json.dumps(progress.model_dump())
        entries = {"format_version": str(FORMAT_VERSION), "variant": layout.variant, "layout": layout.name}
        content = safetensors.numpy.save(arrays, entries | {"progress": text, "checksum": _checksum(arrays, text)})
        self._rotate()
        write_file(self.latest, content)
        self._wrote_latest = True
        # Second, so that the best is never ahead of the latest. A run saves again on resuming, which mends a gap.
        if (progress.best.step == progress.step) if progress.best else not self.best.exists():
            write_file(self.best, content)

    def discard(self) -> None:
        for path in self.files:
            path.unlink(missing_ok=True)

    def newest(self) -> Checkpoint | None:
        """None for a run that has not begun."""
        if not self.latest.exists():
            return read_checkpoint(self.previous) if self.previous.exists() else None
        try:
            return read_checkpoint(self.latest)
        except InputError as error:
            if not self.previous.exists():
                raise
            checkpoint = read_checkpoint(self.previous)
            log.warning("%s Using the one before it.", error)
            return checkpoint
