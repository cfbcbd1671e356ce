"""Checkpoints: the weights, the optimizer's state and the run's progress in one safetensors file with a checksum."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import safetensors
import safetensors.numpy
from pydantic import BaseModel

from crazyengine.errors import InputError, check_format
from crazyengine.interfaces import Layout
from crazyengine.jit import Array
from crazyengine.kinds import find_layout
from DeepCrazyhouse.data.loader.stream import Cursor
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.ownership import OwnFiles
from DeepCrazyhouse.progress import log

FORMAT_VERSION = 1


class Validation(BaseModel):
    """The result of one validation."""

    step: int
    k_steps: int  # CrazyAra's count of training, in intervals between validations.
    metrics: dict[str, float]  # These include `loss`, the weighted sum that decides which validation is best.


class Progress(BaseModel):
    """Everything besides the arrays that a run needs to continue as if it had never stopped."""

    step: int = 0  # The number of steps taken.
    seconds: float = 0.0  # The training time so far.
    cursor: Cursor = Cursor()  # Where the next batch starts in the stream.
    validated_step: int = 0  # The step of the last validation or recovery, whatever its result.
    last: Validation | None = None  # The newest validation that was no spike, or the best after a recovery.
    best: Validation | None = None
    validations_since_best: int = 0
    spikes: int = 0  # How often the run went back to its best checkpoint.


class Checkpoint(NamedTuple):
    arrays: dict[str, Array]  # A back end's state.
    progress: Progress


def _checksum(arrays: dict[str, Array], progress_json: str) -> str:
    digest = hashlib.sha256(progress_json.encode())
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()


def _serialize(checkpoint: Checkpoint, layout: Layout) -> bytes:
    progress_json = json.dumps(checkpoint.progress.model_dump())
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "variant": layout.variant,
        "layout": layout.name,
        "progress": progress_json,
        "checksum": _checksum(checkpoint.arrays, progress_json),
    }
    return safetensors.numpy.save(checkpoint.arrays, metadata)


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint. Raises InputError if it is damaged or missing, but not if it only cannot be read now."""
    if not path.exists():
        raise InputError(f"The checkpoint {path} is missing.")
    path.open("rb").close()  # This raises PermissionError, which safetensors would report as a missing file.
    version = FORMAT_VERSION
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata()
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        version = int(metadata["format_version"])
        is_intact = version > 0 and metadata["checksum"] == _checksum(arrays, metadata["progress"])
        find_layout(metadata["layout"], metadata["variant"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        is_intact = False
    # A file of a newer format may look damaged to this release, so the version is checked first.
    check_format(path, version, FORMAT_VERSION)
    if not is_intact:
        raise InputError(f"The checkpoint {path} is damaged.")
    return Checkpoint(arrays=arrays, progress=Progress.model_validate(json.loads(metadata["progress"])))


def is_intact_checkpoint(path: Path) -> bool:
    try:
        read_checkpoint(path)
    except InputError:
        return False
    return True


class Checkpoints:
    """A run's three checkpoints: the latest, the previous one in case the latest is damaged, and the best."""

    def __init__(self, run: Path, *, keeps_best: bool = True) -> None:
        self.folder = run / "checkpoints"
        self.best = self.folder / "best.safetensors"
        self.previous = self.folder / "previous.safetensors"
        self.latest = self.folder / "latest.safetensors"
        self.files = (self.best, self.previous, self.latest)
        self._run = run
        self._keeps_best = keeps_best
        self._wrote_latest = False

    def can_continue(self) -> bool:
        return self.latest.exists() or self.previous.exists()

    def newest(self) -> Checkpoint | None:
        """Return the newest checkpoint that is intact, or None for a run that has not begun."""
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

    def save(self, checkpoint: Checkpoint, layout: Layout) -> None:
        """Write a checkpoint as the latest, and also as the best if its step has the best validation."""
        content = _serialize(checkpoint, layout)
        own_files = OwnFiles(self._run, "weights")
        self._retire_latest(own_files)
        own_files.write(self.latest, content)
        self._wrote_latest = True

        # The best is written second, so that it is never ahead of the latest. If a crash comes in between, the
        # continued run saves this step again.
        best = checkpoint.progress.best
        # Until a validation succeeds, the starting weights stand in as the best, for a recovery to go back to.
        is_best = best.step == checkpoint.progress.step if best else not self.best.exists()
        if is_best and self._keeps_best:
            own_files.write(self.best, content)

    def discard(self) -> None:
        for path in self.files:
            path.unlink(missing_ok=True)

    def _retire_latest(self, own_files: OwnFiles) -> None:
        """Make the latest checkpoint the previous one, unless it is damaged: the previous may be the only one left."""
        if not self.latest.exists():
            return
        if self._wrote_latest or is_intact_checkpoint(self.latest):
            own_files.rename(self.latest, self.previous)
        else:
            # The file may be someone else's, so it is moved aside rather than overwritten.
            new_path = self.latest.with_suffix(f".{content_name(self.latest.read_bytes())}.damaged")
            self.latest.rename(new_path)
            log.warning("What was %s is now %s.", self.latest, new_path.name)
